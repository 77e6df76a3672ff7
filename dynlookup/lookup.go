package dynlookup

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dimload/dimload/scd/row"
)

// Cache is where a Lookup finds rows: a *Static, a Lazy or an Uncached.
type Cache interface {
	// holding returns a cache with every row that matches the values in l.keys.
	holding(l *Lookup) (*Static, error)
}

// Lazy builds a static cache when a lookup gets its first row. To share it
// between lookups, or to start it early in a goroutine, make it with sync.OnceValues.
type Lazy func() (*Static, error)

// Uncached asks a source about each input row. It gets one value per condition,
// in the type that ComparedAs gives, and yields the source's rows that may match.
// Those are then judged as a cache's are, so the answers are the same.
type Uncached func(values row.Row) Rows

func (s *Static) holding(*Lookup) (*Static, error) { return s, nil }

func (build Lazy) holding(l *Lookup) (*Static, error) {
	if l.static != nil {
		return l.static, nil
	}
	return build()
}

func (fetch Uncached) holding(l *Lookup) (*Static, error) {
	return NewStatic(l.def, l.source, fetch(l.keys.values))
}

// Lookup answers input rows from a cache. It allocates nothing per row. It is
// not safe for concurrent use: give each goroutine its own, over one cache.
type Lookup struct {
	def    Definition
	source Layout
	cache  Cache
	static *Static
	// columns are def.Columns, with their types in the lookup.
	columns  []row.Column
	defaults []row.Row

	keys    keyer
	search  search
	matches []row.Row
}

// New binds a definition to the columns of its source and of its input, and
// reports unknown columns and types that cannot be compared.
func New(def Definition, source, input Layout, cache Cache) (*Lookup, error) {
	if err := def.Validate(); err != nil {
		return nil, err
	}
	readers, err := def.readers(source, false)
	if err != nil {
		return nil, err
	}
	l := &Lookup{def: def, source: source, cache: cache}
	for _, r := range readers {
		l.columns = append(l.columns, r.Column)
	}
	for i, c := range def.Match {
		at, err := input.locate("input", c.Input)
		if err != nil {
			return nil, err
		}
		if err := checkTypes(c, l.columns[i].Type, input.Columns[at].Type); err != nil {
			return nil, err
		}
		l.keys.add(c, newReader(input, at, ComparedAs(l.columns[i].Type)))
		if c.Operator != Equal {
			l.search.bounds = append(l.search.bounds, bound{operator: c.Operator})
		}
	}
	l.search.fields = nodeFields(len(l.search.bounds))
	defaults, err := def.defaults(l.Columns(), input.Format)
	l.defaults = []row.Row{defaults}
	return l, err
}

func (d Definition) defaults(returned []row.Column, format row.Format) (row.Row, error) {
	values := make(row.Row, len(returned))
	for name, text := range d.Defaults {
		i := row.Index(returned, name)
		if i < 0 {
			return nil, fmt.Errorf("defaults has a value for %s, which is not returned", name)
		}
		var err error
		values[i], err = returned[i].Type.Parse([]byte{}, row.Text(text), &row.Format{Decimal: ".", Zone: format.Zone})
		if err != nil {
			return nil, fmt.Errorf("the default of %s is %q: %w", name, text, err)
		}
	}
	return values, nil
}

// Columns returns the columns that the lookup returns.
func (l *Lookup) Columns() []row.Column {
	return slices.Clip(l.columns[len(l.def.Match):][:len(l.def.Return)])
}

// Match is a connected lookup. It returns the matching row, or the defaults if
// none matches. Only MultipleAll can give more than one. The rows are valid until
// the next call, and must not be changed.
func (l *Lookup) Match(input row.Row) ([]row.Row, error) {
	matches, err := l.find(input)
	if len(matches) == 0 && err == nil {
		return l.defaults, nil
	}
	return matches, err
}

// Value is an unconnected lookup. It returns the first returned column of the
// match, or NULL if there is none.
func (l *Lookup) Value(input row.Row) (row.Value, error) {
	matches, err := l.find(input)
	if len(matches) == 0 {
		return nil, err
	}
	return matches[0][0], nil
}

func (l *Lookup) find(input row.Row) ([]row.Row, error) {
	ok, err := l.keys.make(input)
	if !ok {
		return nil, err
	}
	static, err := l.cache.holding(l)
	if err == nil && static != l.static {
		err = l.adopt(static)
	}
	if err != nil {
		// A bad row of the source is no fault of the input row.
		if _, ok := errors.AsType[*RowError](err); ok {
			err = errors.New(err.Error())
		}
		return nil, err
	}
	rest := l.keys.ranged
	for i := range l.search.bounds {
		l.search.bounds[i].key, rest = cutKey(rest)
	}
	count, group := static.group(l.keys.equal)
	l.search.run(count, group, l.def.Multiple)

	hits := l.search.hits
	for i := range hits {
		if i == len(l.matches) {
			l.matches = append(l.matches, make(row.Row, len(l.def.Return)))
		}
		l.matches[i].Unpack(hits[i].values)
	}
	if len(hits) > 1 && l.def.Multiple != MultipleAll {
		return nil, l.multipleError(input, l.matches[:len(hits)])
	}
	return l.matches[:len(hits)], nil
}

func (l *Lookup) adopt(static *Static) error {
	if static.shape != l.def.shape() {
		return errors.New("the cache was built for another definition")
	}
	for _, c := range l.columns {
		if !slices.Contains(static.layout.Columns, c) {
			return fmt.Errorf("the cache has no column %s of type %s; "+
				"if the source has just changed, run again", c.Name, c.Type)
		}
	}
	l.static = static
	return nil
}

func (l *Lookup) multipleError(input row.Row, matches []row.Row) error {
	err := &RowError{Problem: "multiple rows match; narrow the lookup, or set multiple to first, last, any or all"}
	var inputs, found []string
	for _, r := range l.keys.readers {
		if !slices.Contains(err.Columns, r.Name) {
			err.Columns = append(err.Columns, r.Name)
			inputs = append(inputs, fmt.Sprintf("%s = %s", r.Name, input[r.at]))
		}
	}
	for _, match := range matches {
		found = append(found, "("+match.String()+")")
	}
	if len(found) == namedMatches {
		found[namedMatches-1] = "more"
	}
	err.Found = strings.Join(inputs, ", ") + " matches " + strings.Join(found, " and ")
	return err
}
