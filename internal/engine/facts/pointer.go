package facts

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/dimload/dimload/dynlookup"
	"github.com/dimload/dimload/internal/engine/cast"
	"github.com/dimload/dimload/internal/engine/facts/reference"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/scdtype"
)

// pointer is a column of surrogate keys during a run.
type pointer struct {
	settings  *scdtype.Reference
	dimension *referenced
	// positions are those of Match in a row. parts read them as the dimension's types.
	positions []int
	parts     []reference.KeyPart

	key row.Row
}

func (p *pointer) infers() bool { return p.settings.Unmatched == scdtype.UnmatchedInfer }

// bind checks that the fact's columns can be compared with the dimension's key.
func (p *pointer) bind(
	ctx context.Context, tx pgx.Tx, columns []row.Column, zone *time.Location, server *cast.Server,
) (err error) {
	p.key, p.parts = make(row.Row, len(p.positions)), make([]reference.KeyPart, len(p.positions))
	for i, key := range p.dimension.key {
		from := columns[p.positions[i]]
		if !canCompare(from.Type, key.Type) {
			reason := fmt.Sprintf("%s is of type %s, and %s.%s of type %s, which cannot be compared",
				from.Name, from.Type, p.dimension.name, key.Name, key.Type)
			return wrongSetting(reason, "dimensions", p.settings.Column, "match")
		}
		if p.parts[i], err = reference.NewKeyPart(ctx, tx, from, p.dimension.layout.Table, i, zone, server); err != nil {
			return err
		}
	}
	return nil
}

func canCompare(a, b row.Type) bool {
	kind, other := dynlookup.ComparedAs(a).Kind, dynlookup.ComparedAs(b).Kind
	return kind == other || kind == row.KindText || other == row.KindText || a.IsTime() && b.IsTime()
}

// naturalKey returns a fact's key in the dimension's types. It is valid until the
// next call, and nil if no row of the dimension could have it.
func (p *pointer) naturalKey(values row.Row) row.Row {
	for i, position := range p.positions {
		part, fits := p.parts[i].Read(values[position])
		if !fits {
			return nil
		}
		p.key[i] = part
	}
	if reference.Blank(p.key) {
		return nil
	}
	return p.key
}

// mayInfer reports whether a key that has no version for a fact can get a placeholder.
func (p *pointer) mayInfer(key row.Row) bool {
	for i, part := range key {
		if !p.parts[i].CanStore(part) {
			return false
		}
	}
	return p.dimension.mayInfer(key)
}
