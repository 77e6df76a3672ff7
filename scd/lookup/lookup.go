package lookup

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/dimload/dimload/dynlookup"
	"github.com/dimload/dimload/internal/engine/cast"
	"github.com/dimload/dimload/internal/engine/panics"
	"github.com/dimload/dimload/scd/source"
	"github.com/dimload/dimload/scd/source/file"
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

// source returns the lookup's source, and a database or file as a value even if it was given by pointer.
func (l Lookup) source() source.Source {
	switch s := l.Source.(type) {
	case *postgres.Source:
		return *s
	case *mysql.Source:
		return *s
	case *file.Source:
		return *s
	}
	return l.Source
}

// Validate returns an *Error for what is wrong whatever the source and the input hold.
func (l Lookup) Validate() error {
	if l.Source == nil {
		return l.wrong(errors.New("it needs a source"))
	}
	return l.wrong(cmp.Or(l.validateCache(), l.validateUnused(), l.Definition.Validate()))
}

func (l Lookup) validateCache() error {
	switch l.Cache {
	case "", CacheStatic:
	case CacheDynamic:
		_, err := l.updateWhen()
		return cmp.Or(l.Changes.Validate(l.Definition), err)
	case CacheNone:
		if _, isMySQL := l.source().(mysql.Source); isMySQL {
			return errors.New("a MySQL table or query cannot go without a cache; choose another one")
		}
		if l.Sorted {
			return errors.New("without a cache, Sorted would have no effect; remove it")
		}
	case CachePersistent:
		if l.CacheDir == "" {
			return errors.New("a persistent cache needs a CacheDir")
		}
	default:
		return fmt.Errorf("cache is %q; write static, none, persistent or dynamic", l.Cache)
	}
	return nil
}

// validateUnused refuses the options of another kind of cache.
func (l Lookup) validateUnused() error {
	for _, option := range []struct {
		name  string
		set   bool
		cache Cache
	}{
		{"Concurrent", l.Concurrent, CacheStatic},
		{"CacheDir", l.CacheDir != "", CachePersistent},
		{"CacheName", l.CacheName != "", CachePersistent},
		{"Trust", l.Trust, CachePersistent},
		{"Recache", l.Recache, CachePersistent},
		{"Changes", !l.Changes.IsZero(), CacheDynamic},
		{"UpdateWhen", l.UpdateWhen != "", CacheDynamic},
	} {
		if option.set && cmp.Or(l.Cache, CacheStatic) != option.cache {
			return fmt.Errorf("%s applies only to a %s cache; remove it, or set Cache", option.name, option.cache)
		}
	}
	return nil
}

// NeedsTarget reports whether the lookup reads the target, or needs it to read one of its Types.
func (l Lookup) NeedsTarget() bool {
	if database, ok := l.source().(postgres.Source); ok {
		return database.URL == ""
	}
	for _, t := range l.Types {
		if !t.IsPrinted(nil) {
			return true
		}
	}
	return false
}

// Bound is a lookup that is ready for rows. It is not safe for concurrent use.
type Bound struct {
	*dynlookup.Lookup
	// Returns describes the returned columns.
	Returns dynlookup.Layout
	// Digest returns a text that changes when the lookup's settings or rows do. It is "" if that cannot be told.
	Digest  func() string
	server  *cast.Server
	session io.Closer
}

// Close gives back the connections that the lookup holds.
func (b *Bound) Close() error {
	if b.session == nil {
		return b.server.Close()
	}
	return errors.Join(b.server.Close(), b.session.Close())
}

// Open gets any lookup but a dynamic one ready for the rows that input describes.
// Of req it uses Target, Connect and LockTimeout. The context covers the lookup's whole use.
func (l Lookup) Open(ctx context.Context, req source.Request, input dynlookup.Layout) (*Bound, error) {
	if l.Cache == CacheDynamic {
		return nil, l.wrong(errors.New("a dynamic lookup must be connected: list it under lookups"))
	}
	o, err := l.opener(ctx, req, input)
	if err != nil {
		return nil, err
	}
	var c cache
	database, isPostgres := o.Source.(postgres.Source)
	switch {
	case l.Cache == CacheNone && isPostgres:
		c, err = o.uncached(ctx, database)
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
	def, b := o.Definition, &Bound{server: o.server, session: c.session}
	def.Types = c.types
	input.Cast = o.server.Cast
	if b.Lookup, err = dynlookup.New(def, c.layout, input, c.rows); err != nil {
		return nil, errors.Join(l.wrong(err), b.Close())
	}
	b.Returns = o.returns(c.layout, b.Columns())
	b.Digest = func() string {
		rows, err := c.digest()
		if rows == "" || err != nil { // the first row meets that error again
			return ""
		}
		settings, _ := json.Marshal(def)
		return digest(o.identity + string(settings) + rows)
	}
	return b, nil
}
