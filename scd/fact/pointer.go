package fact

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/dimload/dimload/dynlookup"
	"github.com/dimload/dimload/internal/postgres/ledger"
	"github.com/dimload/dimload/internal/postgres/target"
	"github.com/dimload/dimload/internal/reference"
	"github.com/dimload/dimload/scd/row"
)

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
		if a != b && a != row.KindText && b != row.KindText && (!from.Type.IsTime() || !key.Type.IsTime()) {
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
