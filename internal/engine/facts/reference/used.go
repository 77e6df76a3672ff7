package reference

import (
	"context"

	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/row"
)

// Used calls f with each of the surrogate keys that a fact points to. With lock, no fact can come to point to the others.
func (d *Dimension) Used(ctx context.Context, surrogateKeys *pg.Array, lock bool, f func(surrogateKey row.Value)) error {
	pointers, err := d.pointers(ctx, lock)
	if err != nil {
		return err
	}
	for _, p := range pointers {
		if err := p.Users(ctx, d.Run.Tx, surrogateKeys, func(key row.Value, _ int64, _ row.Time) { f(key) }); err != nil {
			return err
		}
	}
	return nil
}
