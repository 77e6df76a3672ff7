package fact

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"github.com/dimload/dimload/dynlookup"
	"github.com/dimload/dimload/internal/layout"
	"github.com/dimload/dimload/internal/ledger"
	"github.com/dimload/dimload/internal/pg"
	"github.com/dimload/dimload/internal/reference"
	"github.com/dimload/dimload/internal/store"
	"github.com/dimload/dimload/internal/target"
	"github.com/dimload/dimload/scd"
	"github.com/dimload/dimload/scd/row"
)

// dimension is a table that one or more pointers point to.
type dimension struct {
	scd.Dimension
	table pg.Relation
	// adds means that the run may add rows to it.
	adds    bool
	session *store.Session

	surrogate row.Type
	// These stay nil in a dry run before the dimension's first load.
	key    []row.Column
	keeper *store.Keeper
	index  *reference.Index
}

// lockDimensions takes the dimensions' locks in the order of their names, so that no two runs wait for each other.
func (l *load) lockDimensions(ctx context.Context, tx pg.Tx) error {
	for _, r := range l.References {
		table, err := pg.Resolve(ctx, tx, cmp.Or(r.Dimension.Table, r.Dimension.Name))
		if err != nil {
			return err
		}
		i := slices.IndexFunc(l.dimensions, func(d *dimension) bool { return d.table.SQL() == table.SQL() })
		if i < 0 {
			i, l.dimensions = len(l.dimensions), append(l.dimensions, &dimension{Dimension: r.Dimension, table: table})
		}
		d := l.dimensions[i]
		d.adds, l.pointers = d.adds || r.adds(), append(l.pointers, &pointer{Reference: r, dimension: d})
	}
	slices.SortFunc(l.dimensions, func(a, b *dimension) int {
		return cmp.Compare(strings.ToLower(a.table.String()), strings.ToLower(b.table.String()))
	})
	for _, d := range l.dimensions {
		mode := store.Dry
		if d.adds && !l.o.DryRun {
			mode = store.Write
		}
		var err error
		if d.session, err = store.Join(ctx, tx, l.url, d.table.SQL(), mode, l.o.LockTimeout); err != nil {
			return err
		}
	}
	return nil
}

func (d *dimension) open(ctx context.Context, l *load) error {
	s := d.session
	switch {
	case d.surrogate.Name != "":
		return nil
	case !s.Catalog.Exists() && l.o.DryRun:
		zerolog.Ctx(ctx).Warn().Str("dimension", l.Name).Msgf("%s has no table yet, so the facts are not matched with it", d.Name)
		if d.surrogate = row.MustType("bigint"); d.Meta.Like == "dbt" {
			d.surrogate = row.MustType("text")
		}
		return nil
	}
	table, err := layout.Stored(ctx, s.Tx, d.Layout(), s.Catalog, s.Ledger, layout.Edit)
	if err != nil {
		return fmt.Errorf("dimension %s: %w", d.Name, err)
	}
	s.Run, d.surrogate = l.session.Run, table.Table.SurrogateKey.Type
	for _, c := range table.Table.Values[:table.Table.Keys] {
		d.key = append(d.key, c.Column)
	}
	if d.keeper, err = store.NewKeeper(ctx, s, table); err != nil {
		return err
	}
	seen := d.keeper.Dimension()
	seen.Zone, d.index = l.zone(), seen.NewIndex()
	return nil
}

func (d *dimension) finish(ctx context.Context) error {
	if d.session.Mode != store.Write {
		return nil
	}
	if err := d.keeper.Finish(ctx); err != nil {
		return err
	}
	return d.session.Ledger.SaveState(ctx)
}

// pointer is a Reference during a run.
type pointer struct {
	Reference
	dimension *dimension
	// positions are those of Match in a row. formats has one for each that must be read as the dimension's type.
	positions []int
	formats   []*row.Format
	// unknown means that a fact was pointed to the unknown row.
	unknown bool

	key  row.Row
	text []byte
}

func (p *pointer) bind(columns []row.Column, zone *time.Location) error {
	p.key, p.formats, p.text = make(row.Row, len(p.positions)), make([]*row.Format, len(p.positions)), []byte{}
	for i, key := range p.dimension.key {
		from := columns[p.positions[i]]
		a, b := dynlookup.ComparedAs(from.Type).Kind, dynlookup.ComparedAs(key.Type).Kind
		if a != b && a != row.KindText && b != row.KindText && (!isTime(from.Type) || !isTime(key.Type)) {
			return wrong(fmt.Sprintf("%s is of type %s, and %s.%s of type %s, which cannot be compared", from.Name, from.Type, p.dimension.Name, key.Name, key.Type), "dimensions", p.Column, "match")
		}
		if !from.Type.Widens(key.Type) {
			p.formats[i] = row.Format{Zone: zone}.For(from)
		}
	}
	return nil
}

// naturalKey returns a fact's key in the dimension's types. It is valid until the
// next call, and nil if no row of the dimension could have it.
func (p *pointer) naturalKey(values row.Row) row.Row {
	p.text = p.text[:0]
	for i, at := range p.positions {
		if p.key[i] = values[at]; p.formats[i] == nil || values[at] == nil {
			continue
		}
		text, err := p.dimension.key[i].Type.Parse(p.text, values[at], p.formats[i])
		if err != nil {
			return nil
		}
		p.key[i], p.text = text[len(p.text):], text
	}
	if reference.Blank(p.key) {
		return nil
	}
	return p.key
}

// register tells the dimensions' later runs which columns to keep up to date. newest is the run's latest fact.
func (l *load) register(ctx context.Context, newest row.Time) error {
	tx, facts, at := l.session.Tx, l.facts.Catalog(), l.columns[l.timeColumn()].Name
	var kept []string
	for n, p := range l.pointers {
		r := ledger.Reference{
			Schema: facts.Schema, Table: facts.Name, Column: l.columns[l.layout.Fed+n].Name, At: at, Zone: l.zone().String(),
			Unmatched: string(cmp.Or(p.Unmatched, UnmatchedError)), Newest: newest, Unknown: p.unknown,
		}
		for _, i := range p.positions {
			r.Match = append(r.Match, l.columns[i].Name)
		}
		before, err := ledger.References(ctx, tx, p.dimension.session.Catalog.Relation)
		if err != nil {
			return err
		}
		switch i := slices.IndexFunc(before, func(o ledger.Reference) bool {
			return o.Schema == r.Schema && o.Table == r.Table && o.Column == r.Column && o.At == r.At && o.Zone == r.Zone
		}); {
		case l.session.Empty:
		case i >= 0:
			r.Newest, r.Unknown = max(newest, before[i].Newest), p.unknown || before[i].Unknown
		default:
			// Nothing is known of the rows that were there.
			stored := target.Pointer{Facts: facts, Column: facts.Column(r.Column), At: facts.Column(at), Zone: l.zone()}
			if r.Newest, err = stored.Newest(ctx, tx); err != nil {
				return err
			}
			r.Unknown = p.adds()
		}
		if err := ledger.Refer(ctx, tx, p.dimension.session.Catalog.Relation, r); err != nil {
			return err
		}
		kept = append(kept, r.Column)
	}
	return ledger.Unrefer(ctx, tx, facts.Relation, kept)
}
