package capture

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/dimload/dimload/checksum"
	"github.com/dimload/dimload/scd/row"
)

// twins counts the rows of the keys that a batch's rows leave. Where no index forbids it, another
// row may have had such a key all along, and the key is then not gone.
type twins struct {
	key     []int
	columns []row.Column
	// rows has how many each key has as the changes are read.
	rows map[checksum.Sum]int32
}

// findTwins works back from the rows that the snapshot has. A batch with a TRUNCATE is followed by a read of the table.
func (b *batch) findTwins(ctx context.Context, table *described) error {
	if table.indexIsWithinKey() || !b.movesRows || b.obstacle != "" || len(b.Truncations) > 0 {
		return nil
	}
	t := &b.twins
	t.key, t.columns, t.rows = table.key, table.columns, map[checksum.Sum]int32{}
	var keys []row.Row
	err := b.each(func(c *change) error {
		if c.leaves(t.key) {
			t.rows[t.keyOf(c.before)] = 0
			if len(keys) <= fetchRows {
				keys = append(keys, c.before.Clone())
			}
		}
		return nil
	})
	if err != nil || len(keys) == 0 {
		return err
	}
	if len(keys) > fetchRows {
		keys = nil // one scan is quicker than many, and there may be no index
	}
	err = table.scan(ctx, t.key, t.key, keys, func(values row.Row) error {
		t.add(values, 1)
		return nil
	})
	if err != nil {
		return fmt.Errorf("look for other rows of the deleted keys of %s: %w", table.Relation, err)
	}
	return t.countBack(b)
}

// keyOf digests a row's key so that spellings which are equal in their type, such as 1 and 1.0, are one key.
func (t *twins) keyOf(values row.Row) checksum.Sum {
	var hasher checksum.Hasher
	for _, at := range t.key {
		hasher.Add(t.columns[at].Type.EqualityKey(values[at]))
	}
	return hasher.Sum()
}

// countBack turns the counts after the batch into those before it.
func (t *twins) countBack(b *batch) error {
	// leftLast has the keys that are in the table, and whose last change so far is that a row has left.
	leftLast := map[checksum.Sum]bool{}
	for key, rows := range t.rows {
		if rows > 0 {
			leftLast[key] = false
		}
	}
	note := func(values row.Row, left bool) {
		if _, inTable := leftLast[t.keyOf(values)]; inTable {
			leftLast[t.keyOf(values)] = left
		}
	}
	err := b.each(func(c *change) error {
		if c.before != nil {
			t.add(c.before, 1)
			note(c.before, true)
		}
		if c.after != nil {
			t.add(c.after, -1)
			note(c.after, false)
		}
		return nil
	})
	b.TwinsRemain = slices.Contains(slices.Collect(maps.Values(leftLast)), true)
	return err
}

// add counts rows of a key, if that is one of those that are followed, and returns how many it then has.
func (t *twins) add(values row.Row, rows int32) int32 {
	key := t.keyOf(values)
	if _, followed := t.rows[key]; followed {
		t.rows[key] += rows
	}
	return t.rows[key]
}

// take follows a change, and reports whether another row has the key that the row had before it.
func (t *twins) take(c *change) (stays bool) {
	if len(t.rows) == 0 {
		return false
	}
	if c.before != nil {
		stays = t.add(c.before, -1) > 0
	}
	if c.after != nil {
		t.add(c.after, 1)
	}
	return stays
}
