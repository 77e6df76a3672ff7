package lookup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/dimload/dimload/dynlookup"
	"github.com/dimload/dimload/internal/engine/cast"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/source"
	"github.com/dimload/dimload/scd/source/mysql"
	"github.com/dimload/dimload/scd/source/postgres"
)

// opener reads a lookup's source for one input.
type opener struct {
	Lookup
	req  source.Request
	zone *time.Location
	// inputs has the type of each condition's input. It is empty for a database,
	// whose columns need not borrow one.
	inputs []row.Type
	// identity tells its source from all others.
	identity string
	server   *cast.Server
}

// cache is what dynlookup.New needs to know of a source.
type cache struct {
	layout  dynlookup.Layout
	types   map[string]row.Type
	rows    dynlookup.Cache
	session io.Closer
	// digest returns a text that changes with the rows that the cache answers from, or "" if that cannot be told.
	digest func() (string, error)
}

func (l Lookup) opener(ctx context.Context, req source.Request, input dynlookup.Layout) (*opener, error) {
	if err := l.Validate(); err != nil {
		return nil, err
	}
	o := &opener{Lookup: l, zone: input.Format.Zone}
	o.Source = l.source()
	var orderBy []string
	var typesURL string // the lookup's own database has its types, which the target may lack
	switch database := o.Source.(type) {
	case postgres.Source:
		orderBy, typesURL = database.OrderBy, database.URL
	case mysql.Source:
		orderBy = database.OrderBy
	default:
		o.inputs = inputTypes(l.Match, input)
	}
	if l.OrderedBy == nil && l.Cache != CacheDynamic {
		for _, term := range orderBy {
			o.OrderedBy = append(o.OrderedBy, source.ParseOrder(term).Column)
		}
	}
	used := o.Columns()
	o.req = source.Request{Target: req.Target, Connect: req.Connect, LockTimeout: req.LockTimeout}
	o.req.Skip = func(column string) bool { return !row.HasName(used, column) }
	for _, c := range l.Match {
		o.req.Key = append(o.req.Key, []string{c.Column})
	}
	o.server = cast.NewServer(runContext(ctx), typesURL, req)
	var err error
	o.identity, err = o.identify(ctx)
	return o, err
}

// key is the same for the lookups that can share a cache.
func (o *opener) key() string {
	key := o.identity + o.Fingerprint()
	if o.Cache == CachePersistent {
		key += fmt.Sprintf("%q%q%t", o.CacheDir, cmp.Or(o.CacheName, o.Name), o.Trust)
	}
	return key
}

// returns describes the columns that a lookup returns from a source.
func (o *opener) returns(source dynlookup.Layout, columns []row.Column) dynlookup.Layout {
	source.Columns, source.Printed, source.Format.Zone = columns, true, o.zone
	return source
}

// read opens the source and hands its rows to use. It adds the line to an error about one of them.
func (o *opener) read(ctx context.Context, use func(dynlookup.Layout, dynlookup.Rows) error) error {
	reader, err := o.Source.Open(ctx, o.req)
	if err != nil {
		return fmt.Errorf("lookup %s: %w", o.Name, err)
	}
	defer func() { _ = reader.Close() }()
	started, atRow := false, false
	layout := layoutOf(reader.Info(), o.zone)
	layout.Cast = o.server.Cast
	err = use(layout, func(yield func(row.Row, error) bool) {
		started = true
		for {
			values, err := reader.Next()
			if source.Ended(err) {
				return
			}
			if !yield(values, err) {
				_, bad := errors.AsType[*source.BadRow](err)
				atRow = err == nil || bad
				return
			}
		}
	})
	switch {
	case err == nil:
		return nil
	case atRow && !pg.Retryable(err):
		// Not wrapped: to a load, this is no bad row that it could set aside.
		return fmt.Errorf("lookup %s: %s, line %d: %s", o.Name, reader.Info().Name, reader.Line(), err.Error())
	case !started:
		return o.wrong(err)
	}
	return fmt.Errorf("lookup %s: %w", o.Name, err)
}

// static describes the source now, and builds the cache when it is first needed.
func (o *opener) static(ctx context.Context) (cache, error) {
	c, err := o.describe(ctx)
	var sum rowSum
	build := sync.OnceValues(func() (*dynlookup.Static, error) { return o.build(ctx, c.types, &sum) })
	c.rows = dynlookup.Lazy(build)
	c.digest = func() (string, error) {
		_, err := build()
		return describeColumns(c.layout.Columns) + sum.String(), err
	}
	return c, err
}

func (o *opener) build(ctx context.Context, types map[string]row.Type, sum *rowSum) (static *dynlookup.Static, err error) {
	def := o.Definition
	def.Types = types
	err = o.read(ctx, func(layout dynlookup.Layout, rows dynlookup.Rows) error {
		static, err = dynlookup.NewStatic(def, layout, sum.of(rows, len(o.OrderedBy) > 0 || o.inputs != nil))
		return err
	})
	return static, err
}
