package store

import (
	"context"
	"encoding/binary"

	"github.com/dimload/dimload/checksum"
	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/engine/spill"
	"github.com/dimload/dimload/internal/postgres/target"
	"github.com/dimload/dimload/scd/row"
)

// Active calls f with the active versions of the given keys, or of all for nil,
// with the values at the given positions and a checksum that can be trusted.
// Stored checksums of another recipe are computed from the values, and replaced.
func (k *Keeper) Active(ctx context.Context, positions []int, since row.Time, keys *target.Keys, f func(*target.Stored) error) error {
	l := k.Layout
	if l.Trusted {
		return k.table.Active(ctx, k.Tx, positions, since, keys, f)
	}
	restamp := k.Mode == Write && k.table.Checksum != ""
	if restamp {
		keys = nil
	}
	var stale spill.Log
	defer stale.Close()
	var hasher checksum.Hasher
	var record []byte
	positions = append(positions[:len(positions):len(positions)], l.Rules.Summed...)
	err := k.table.Active(ctx, k.Tx, positions, since, keys, func(v *target.Stored) error {
		stored := v.Sum
		if v.Sum = l.Rules.Sum(&hasher, v.Values, l.Rules.Summed); restamp && v.Sum != stored {
			record = append(binary.LittleEndian.AppendUint64(append(record[:0], v.Sum[:]...), uint64(v.ID)), v.Handle...)
			if _, err := stale.Append(record); err != nil {
				return err
			}
		}
		return f(v)
	})
	if err != nil || !restamp {
		return err
	}
	l.Trusted = true
	return k.restamp(ctx, &stale)
}

func (k *Keeper) restamp(ctx context.Context, stale *spill.Log) error {
	w, n := k.table.NewWriter(), 0
	err := stale.Each(func(record []byte, _ spill.Place) error {
		v := history.Version{Sum: checksum.Sum(record), ID: int64(binary.LittleEndian.Uint64(record[16:]))}
		if handle := record[24:]; !k.table.Numbered() {
			w.Handles[v.ID] = string(handle)
		}
		w.Update(&history.Version{}, &v)
		if n++; n%(8*BatchKeys) != 0 {
			return nil
		}
		return w.Flush(ctx, k.Tx)
	})
	if err != nil {
		return err
	}
	return w.Flush(ctx, k.Tx)
}
