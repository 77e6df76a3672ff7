package reference

import (
	"context"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/cespare/xxhash/v2"
	"github.com/rs/zerolog"

	"github.com/dimload/dimload/internal/postgres/pg"
)

// A version that a corrected file has withdrawn stays in the table for an undo, but no fact takes it.
// A key that has no other keeps its facts on the unknown row until it comes back.

// withdrawn has such versions, and the hashes of their keys. The zero withdrawn has none.
type withdrawn struct {
	versions roaring64.Bitmap
	keys     map[uint64]bool
}

// ReadWithdrawn learns which versions are withdrawn, once the run has written its own.
func (d *Dimension) ReadWithdrawn(ctx context.Context) error {
	d.withdrawn = withdrawn{keys: map[uint64]bool{}}
	return d.Ledger.Retracted(ctx, func(version int64, key []byte) {
		d.withdrawn.versions.Add(uint64(version))
		d.withdrawn.keys[xxhash.Sum64(key)] = true
	})
}

// HasWithdrawn reports whether a key, as the ledger spells it, has a withdrawn version.
func (d *Dimension) HasWithdrawn(key []byte) bool { return d.withdrawn.keys[xxhash.Sum64(key)] }

func (d *Dimension) isWithdrawn(id int64) bool { return d.withdrawn.versions.Contains(uint64(id)) }

// detachWithdrawn gives the unknown row to the facts of keys that have only withdrawn versions left.
func (r *repointer) detachWithdrawn(ctx context.Context, p *pointer, surrogateKeys *pg.Array) error {
	count, err := r.dimension.detach(ctx, p, surrogateKeys, true)
	if count > 0 {
		zerolog.Ctx(ctx).Warn().Stringer("column", p).Int64("facts", count).
			Msg("a corrected file has withdrawn all versions of some keys, so their facts now point to the unknown row")
	}
	return err
}
