package mapping

import (
	"context"
	"slices"

	"github.com/dimload/dimload/internal/engine/intake"
)

// provesUnique reports whether the source has a unique set of columns within the
// key that reach the table as they are. Types that Go does not know may have
// equal values with other texts, but never the other way round.
func (r *Run) provesUnique(part *intake.Part) bool {
	l := r.Keeper.Layout
	var key []string
	for i, at := range l.Inputs[0][:l.Table.Keys] {
		if at >= 0 && part.Columns[at].Type.Name != "" && part.Columns[at].Type.Widens(l.Table.Values[i].Type) {
			key = append(key, part.Columns[at].Name)
		}
	}
	return slices.ContainsFunc(part.Unique, func(set []string) bool {
		return !slices.ContainsFunc(set, func(name string) bool { return !slices.Contains(key, name) })
	})
}

// smallSource returns all the rows of a source that is so much smaller than the
// table that its keys are quicker to look up than the table is to scan.
func (r *Run) smallSource(ctx context.Context, stream *intake.Stream) ([]*intake.Chunk, error) {
	limit := max(r.Keeper.Ledger.State.Active, r.Keeper.Catalog.Rows) / 20
	if r.Closes || r.Keeper.Empty || !r.indexed || r.Parts[0].Rows > 2*limit {
		return nil, nil
	}
	return stream.Peek(ctx, int(limit))
}

// expectedKeys estimates the size of the cache.
func (r *Run) expectedKeys(only []*intake.Chunk) (keys int64) {
	if only != nil {
		return 0
	}
	for i, part := range r.Parts {
		if r.PartLoads[i] == r.PartLoads[len(r.Parts)-1] {
			keys += part.Rows
		}
	}
	if r.Keeper.Empty {
		return keys
	}
	if active := r.Keeper.Ledger.State.Active; active > 0 {
		return max(keys, active)
	}
	return max(keys, r.Keeper.Catalog.Rows)
}
