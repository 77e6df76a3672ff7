package lookup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/dimload/dimload/dynlookup"
	"github.com/dimload/dimload/internal/engine/panics"
	"github.com/dimload/dimload/scd/source"
	"github.com/dimload/dimload/scd/source/mysql"
	"github.com/dimload/dimload/scd/source/postgres"
)

// Cache says how a lookup holds its source's rows.
type Cache string

// The values of Lookup.Cache.
const (
	CacheStatic     Cache = "static"     // in memory, read once (default)
	CacheNone       Cache = "none"       // one query per row, to PostgreSQL; a file is still read once
	CachePersistent Cache = "persistent" // static, and kept in a file between runs
	CacheDynamic    Cache = "dynamic"    // in memory, and changed by the rows that pass
)

// Lookup describes a lookup. Name, Source, Match and Return are required.
type Lookup struct {
	// Name identifies the lookup in messages and expressions.
	Name   string
	Source source.Source
	// Definition says what to match and return. OrderedBy defaults to the OrderBy
	// of a database source. A condition's column that has no type, as in a CSV
	// file, takes that of its input. If neither has one, < <= > and >= compare
	// numbers or times, if all of the column's values are such.
	dynlookup.Definition
	Cache Cache
	// Concurrent starts building a static cache at Open, not at the first row.
	Concurrent bool

	// CacheDir is the folder of persistent caches. CacheName names the file, and defaults to Name.
	CacheDir, CacheName string
	// Trust uses a persistent cache without checking it against its source.
	Trust bool
	// Recache rebuilds a persistent cache.
	Recache bool

	// Changes says how rows change a dynamic cache. The source is never written to.
	Changes dynlookup.Changes
	// UpdateWhen, if set, is an expression that must be true for a dynamic cache to
	// be updated. It sees the input's columns, and the cached row's as old.NAME.
	UpdateWhen string
}

// Error means that a lookup's settings are wrong, or do not fit its source or input.
type Error struct {
	Lookup string
	Err    error
}

func (e *Error) Error() string { return fmt.Sprintf("lookup %s: %v", e.Lookup, e.Err) }

func (e *Error) Unwrap() error { return e.Err }

// wrong marks an error as one of the settings.
func (l Lookup) wrong(err error) error {
	if err == nil {
		return nil
	}
	return &Error{l.Name, err}
}

// Validate returns an *Error for what is wrong whatever the source and the input hold.
func (l Lookup) Validate() error {
	if l.Source == nil {
		return l.wrong(errors.New("it needs a source"))
	}
	switch _, remote := l.Source.(mysql.Source); l.Cache {
	case "", CacheStatic:
	case CacheDynamic:
		_, err := l.updateWhen()
		return l.wrong(cmp.Or(l.Changes.Validate(l.Definition), err))
	case CacheNone:
		if remote {
			return l.wrong(errors.New("a MySQL table or query cannot go without a cache; remove `cache: none`"))
		}
	case CachePersistent:
		if l.CacheDir == "" {
			return l.wrong(errors.New("a persistent cache needs a CacheDir"))
		}
	default:
		return l.wrong(fmt.Errorf("cache is %q; write static, none, persistent or dynamic", l.Cache))
	}
	return l.wrong(l.Definition.Validate())
}

// Bound is a lookup that is ready for rows. It is not safe for concurrent use.
type Bound struct {
	*dynlookup.Lookup
	// Returns describes the returned columns.
	Returns dynlookup.Layout
	session io.Closer
}

// Close releases the connection of an uncached lookup.
func (b *Bound) Close() error {
	if b.session == nil {
		return nil
	}
	return b.session.Close()
}

// Open gets any lookup but a dynamic one ready for the rows that input describes.
// Of req it uses Target and LockTimeout. The context covers the lookup's whole use.
func (l Lookup) Open(ctx context.Context, req source.Request, input dynlookup.Layout) (*Bound, error) {
	if l.Cache == CacheDynamic {
		return nil, l.wrong(errors.New("a dynamic lookup must be connected: list it under lookups"))
	}
	o, err := l.opener(req, input)
	if err != nil {
		return nil, err
	}
	var c cache
	switch _, database := l.Source.(postgres.Source); {
	case l.Cache == CacheNone && database:
		c, err = o.uncached(ctx)
	case l.Cache == CachePersistent:
		c, err = shared(ctx, o.key(), o.persistent)
	default:
		c, err = shared(ctx, o.key(), o.static)
	}
	if err != nil {
		return nil, err
	}
	if lazy, ok := c.rows.(dynlookup.Lazy); ok && l.Concurrent {
		// The first row meets its error, or its panic, again.
		go panics.Catch(func() error { _, err := lazy(); return err }, func(error) {})
	}
	def, b := o.Definition, &Bound{session: c.session}
	def.Types = c.types
	if b.Lookup, err = dynlookup.New(def, c.layout, input, c.rows); err != nil {
		return nil, errors.Join(l.wrong(err), b.Close())
	}
	b.Returns = o.returns(c.layout, b.Columns())
	return b, nil
}

// orderColumns returns the columns of ORDER BY terms.
func orderColumns(terms []string) (columns []string) {
	for _, term := range terms {
		for _, direction := range []string{" asc", " desc"} {
			if end := len(term) - len(direction); end > 0 && strings.EqualFold(term[end:], direction) {
				term = strings.TrimSpace(term[:end])
			}
		}
		columns = append(columns, term)
	}
	return columns
}
