package reference

import (
	"context"
	"maps"
	"slices"

	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/postgres/ledger"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/row"
)

// provideForOrphans finds rows for the facts of keys that an undo has left with no
// version: those that their own load would give them. Where that would fail, so does the undo.
func (r *repointer) provideForOrphans(ctx context.Context, gone []change) error {
	gone, err := r.detachErased(ctx, gone)
	if err != nil || len(gone) == 0 {
		return err
	}
	d, deleted := r.dimension, deletedBy(gone)
	used, earliest, err := r.findOrphans(ctx, gone, deleted)
	if err != nil {
		return err
	}

	var to relocation
	for _, i := range slices.Sorted(maps.Keys(earliest)) {
		id, err := d.infer(gone[i].key, earliest[i])
		if err != nil {
			return err
		}
		for _, old := range gone[i].deleted {
			to.moves.Add(old, d.surrogateKey(id), history.Never, history.Open)
		}
	}
	if err := d.Flush(ctx); err != nil {
		return err
	}
	for _, p := range used {
		if err := r.apply(ctx, p, &to); err != nil {
			return err
		}
		if p.reference.Unmatched == ledger.UnmatchedInfer {
			continue
		}
		if err := d.pointToUnknown(ctx, p, deleted); err != nil {
			return err
		}
	}
	return nil
}

// detachErased gives the unknown row to the facts of keys that were once erased, and returns the other changes.
func (r *repointer) detachErased(ctx context.Context, gone []change) (others []change, _ error) {
	var erased []change
	for _, c := range gone {
		if r.dimension.Erased.Has(c.key) {
			erased = append(erased, c)
		} else {
			others = append(others, c)
		}
	}
	if len(erased) == 0 {
		return others, nil
	}
	_, err := r.dimension.Detach(ctx, deletedBy(erased), true)
	return others, err
}

// findOrphans returns the pointers that hold any of the deleted versions. For each
// change in gone whose key needs a placeholder, it returns the time of its earliest fact.
func (r *repointer) findOrphans(
	ctx context.Context, gone []change, deleted *pg.Array,
) (used []*pointer, earliest map[int]row.Time, _ error) {
	owners := map[string]int{}
	for i, c := range gone {
		for _, surrogateKey := range c.deleted {
			owners[string(surrogateKey)] = i
		}
	}
	earliest = map[int]row.Time{}
	for _, p := range r.pointers {
		var orphaned []row.Row
		err := p.Users(ctx, r.dimension.Run.Tx, deleted, func(surrogateKey row.Value, _ int64, at row.Time) {
			owner := owners[string(surrogateKey)]
			orphaned = append(orphaned, gone[owner].key)
			known, found := earliest[owner]
			if p.reference.Unmatched == ledger.UnmatchedInfer && (!found || at < known) {
				earliest[owner] = at
			}
		})
		switch {
		case err != nil:
			return nil, nil, err
		case len(orphaned) > 0 && p.strict():
			return nil, nil, p.refuseStranding(orphaned)
		case len(orphaned) > 0:
			used = append(used, p)
		}
	}
	return used, earliest, nil
}
