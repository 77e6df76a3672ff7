package reference

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/rs/zerolog"

	"github.com/dimload/dimload/internal/postgres/ledger"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/internal/postgres/target"
	"github.com/dimload/dimload/scd/row"
)

// pointer is a reference whose table and columns are there.
type pointer struct {
	target.Pointer
	reference ledger.Reference
}

// find describes the references, passing over those whose table or column is gone.
// With lock, it keeps other writers out of their tables.
func find(
	ctx context.Context, tx pgx.Tx, dimension *target.Table, references []ledger.Reference, lock bool,
) (pointers []*pointer, _ error) {
	for _, r := range references {
		table, err := pg.Resolve(ctx, tx, pg.Quote(r.Schema, r.Table))
		if err == nil && lock && table.OID != 0 {
			table, err = pg.LockTable(ctx, tx, table.SQL(), table, true)
		}
		if err != nil {
			return nil, err
		}
		facts, err := target.Inspect(ctx, tx, table)
		if err != nil {
			return nil, err
		}
		zone, err := time.LoadLocation(r.Zone)
		if err != nil {
			return nil, fmt.Errorf("the times of %s: %w", table, err)
		}
		lacks := func(name string) bool { return facts.Column(name) == nil }
		if len(r.Match) != dimension.Keys || slices.ContainsFunc(r.Match, lacks) {
			r.Match = nil
		}
		p := target.Pointer{Facts: facts, Dimension: dimension, Zone: zone}
		p.Column, p.At = facts.Column(r.Column), facts.Column(r.At)
		if p.Column == nil || p.At == nil {
			zerolog.Ctx(ctx).Warn().Msgf("%s lacks %s or %s, so its facts are not repointed until they are loaded again",
				table, r.Column, r.At)
			continue
		}
		pointers = append(pointers, &pointer{p, r})
	}
	return pointers, nil
}

// pointers finds all the fact columns that point to the dimension.
func (d *Dimension) pointers(ctx context.Context, lock bool) ([]*pointer, error) {
	references, err := d.Ledger.References(ctx)
	if err != nil {
		return nil, err
	}
	return find(ctx, d.Run.Tx, d.Table, references, lock)
}

// Dangling calls f with each surrogate key that facts point to and the dimension lacks.
func (d *Dimension) Dangling(ctx context.Context, f func(column string, key row.Value, facts int64) error) error {
	pointers, err := d.pointers(ctx, false)
	if err != nil {
		return err
	}
	for _, p := range pointers {
		report := func(key row.Value, facts int64) error { return f(p.String(), key, facts) }
		if err := p.Dangling(ctx, d.Run.Tx, report); err != nil {
			return err
		}
	}
	return nil
}

// Detach points the facts of versions that are about to be erased to the unknown
// row, and says so for each fact column. Without write it only says so.
func (d *Dimension) Detach(ctx context.Context, surrogateKeys *pg.Array, write bool) (notes []string, err error) {
	pointers, err := d.pointers(ctx, write)
	if err != nil {
		return nil, err
	}
	for _, p := range pointers {
		count, err := d.detach(ctx, p, surrogateKeys, write)
		if err != nil {
			return nil, err
		}
		if count > 0 {
			notes = append(notes, fmt.Sprintf("In %d of the rows of %s, %s is set to 0, the unknown row. "+
				"Their other columns stay, so clear any that identify the key, there and in their source",
				count, p.Facts, p.Column.Name))
		}
	}
	return notes, nil
}

// detach counts the facts of some versions and, with write, points them to the unknown row.
func (d *Dimension) detach(ctx context.Context, p *pointer, surrogateKeys *pg.Array, write bool) (count int64, err error) {
	err = p.Users(ctx, d.Run.Tx, surrogateKeys, func(_ row.Value, facts int64, _ row.Time) { count += facts })
	if err != nil || count == 0 || !write {
		return count, err
	}
	return count, d.pointToUnknown(ctx, p, surrogateKeys)
}

// pointToUnknown points the facts of some versions to the unknown row.
func (d *Dimension) pointToUnknown(ctx context.Context, p *pointer, surrogateKeys *pg.Array) error {
	unknown, err := d.Unknown(ctx)
	if err != nil {
		return err
	}
	if err := d.Flush(ctx); err != nil {
		return err
	}
	_, err = p.Replace(ctx, d.Run.Tx, surrogateKeys, unknown)
	return err
}

// strict reports that its facts get no row for a key that the dimension lacks.
func (p *pointer) strict() bool {
	return p.reference.Unmatched != ledger.UnmatchedInfer && p.reference.Unmatched != ledger.UnmatchedUnknown
}
