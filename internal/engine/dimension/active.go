package dimension

import (
	"context"
	"fmt"
	"slices"

	"github.com/dimload/dimload/checksum"
	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/engine/schema"
	"github.com/dimload/dimload/internal/engine/spill"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/internal/postgres/target"
	"github.com/dimload/dimload/scd/row"
)

// readActive calls f with the active versions,
// with the values at the given positions and a checksum that can be trusted.
// Stored checksums of another recipe are computed from the values, and replaced,
// but for those that show an edit by hand.
func (s *Store) readActive(
	ctx context.Context, positions []int, since row.Time, f func(*target.Stored) error,
) error {
	l, tx := s.layout, s.run.Tx
	if l.Trusted {
		return s.table.Active(ctx, tx, positions, since, f)
	}
	replaces := s.writes() && s.table.Checksum != "" && len(s.table.Clear) == 0 // masking replaces them all

	var outdated spill.Log
	defer outdated.Close()
	var hasher checksum.Hasher
	var record []byte
	positions = slices.Concat(positions, l.RestampPositions())
	err := s.table.Active(ctx, tx, positions, since, func(v *target.Stored) error {
		stored := v.Sum
		sum, edited := l.Restamp(&hasher, &v.Version)
		v.Sum = sum
		if edited {
			l.NoteHandEdit()
		}
		if replaces && v.Sum != stored {
			record = appendVersion(record[:0], &history.Version{ID: v.ID, Sum: v.Sum}, v.Handle)
			if _, err := outdated.Append(record); err != nil {
				return err
			}
		}
		return f(v)
	})
	if err != nil || !replaces {
		return err
	}
	l.Trusted, s.held.SamplesHold = true, false // the sampled rows get new checksums too
	return s.replaceChecksums(ctx, &outdated)
}

func (s *Store) replaceChecksums(ctx context.Context, versions *spill.Log) error {
	writer, gathered := s.table.NewWriter(), 0
	err := versions.Each(func(record []byte, _ spill.Place) error {
		v, handle := readVersion(record, nil)
		if handle != nil {
			writer.Handles[v.ID] = string(handle)
		}
		writer.Update(&history.Version{}, &v)
		gathered++
		if gathered%s.run.Memory.BatchRows() != 0 {
			return nil
		}
		return writer.Flush(ctx, s.run.Tx)
	})
	if err != nil {
		return err
	}
	return writer.Flush(ctx, s.run.Tx)
}

// twoActiveError returns the error for a version whose key has another active one.
func (s *Store) twoActiveError(ctx context.Context, id int64) error {
	var ids pg.Array
	ids.AddInt(id)
	return s.table.ByID(ctx, s.run.Tx, &ids, func(v *target.Stored) error { return twoActive(s.layout, v.Values) })
}

func twoActive(l *schema.Layout, key row.Row) error {
	return fmt.Errorf("%s has two active versions of %s; `dimload verify` lists all such keys, "+
		"and `dimload verify --repair` mends them", l.Table, l.DescribeKey(key))
}
