package upkeep

import (
	"context"
	"fmt"
	"slices"

	"github.com/dimload/dimload/checksum"
	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/engine/spill"
	"github.com/dimload/dimload/internal/postgres/ledger"
	"github.com/dimload/dimload/internal/postgres/target"
)

// If a key was edited by hand, the ledger has its values under the key that it had before.
// That key shows in the versions' checksums, or in the events about them. Later loads may have
// renewed both, so an erasure also takes the overwritten values of every key that has no version left.

// A candidate is one of these bytes, followed by its key.
const (
	// mayBeFormer has images, and nothing shows whose they are.
	mayBeFormer byte = iota
	former
	// formerWithValues has images or rejects.
	formerWithValues
)

// findFormerKeys adds those keys to an erasure. edited has its versions whose checksums do not match.
func (s editing) findFormerKeys(ctx context.Context, e *erasure, edited []history.Version) error {
	if len(e.Versions) == 0 {
		return nil
	}
	// They wait on disk, since the connection is busy with the query that lists them.
	var candidates spill.Log
	defer candidates.Close()
	var hasher checksum.Hasher
	err := s.book.OtherKeys(ctx, e.Erasure, len(edited) > 0, func(other ledger.OtherKey) error {
		hadKey := func(v history.Version) bool {
			copy(v.Values, s.layout.SplitKey(other.Key))
			return s.layout.Rules.Intact(&hasher, &v)
		}
		kind := mayBeFormer
		isFormer := other.NamesVersion || slices.ContainsFunc(edited, hadKey)
		switch {
		case isFormer && (other.HasImages || other.HasRejects):
			kind = formerWithValues
		case isFormer:
			kind = former
		case !other.HasImages:
			return nil
		}
		_, err := candidates.Append(append([]byte{kind}, other.Key...))
		return err
	})
	if err != nil {
		return err
	}
	return candidates.InBatches(s.run.Memory.BatchRows(), func(records [][]byte) error {
		return s.addVanishedKeys(ctx, e, records)
	})
}

func (s editing) addVanishedKeys(ctx context.Context, e *erasure, records [][]byte) error {
	var keys target.Keys
	for i, record := range records {
		keys.Add(i, s.layout.SplitKey(record[1:]))
	}
	hasVersions := make([]bool, len(records))
	err := s.table.BoundsByKey(ctx, s.run.Tx, &keys, func(i int, _ *target.Stored) error {
		hasVersions[i] = true
		return nil
	})
	if err != nil {
		return err
	}
	for i, record := range records {
		kind, key := record[0], record[1:]
		switch {
		case hasVersions[i] && kind == formerWithValues:
			return fmt.Errorf("a version of the key was edited by hand from %s, which has versions too, "+
				"so their old values cannot be told apart; erase that key first, or give the version its key back",
				s.layout.DescribeKey(s.layout.SplitKey(key)))
		case hasVersions[i]:
		case kind == mayBeFormer:
			e.Vanished = append(e.Vanished, string(key))
		default:
			e.addSpelling(s.layout, s.layout.SplitKey(key))
		}
	}
	return nil
}
