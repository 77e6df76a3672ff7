package capture

import (
	"slices"

	"github.com/dimload/dimload/checksum"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/source"
)

// arrivals tells whether a key is gone when a row leaves it. Where no index forbids it, a
// statement may give a row a key before it takes that from another, as `set id = id + 1` does.
// The zero arrivals is for a key that no two rows can share.
type arrivals struct {
	// key and identity are positions in a row.
	key, identity []int
	// mixed has the transactions in which rows both come to keys and leave them.
	mixed map[uint32]bool

	transaction uint32
	// emptied means that the transaction began with a TRUNCATE.
	emptied bool
	keys    map[checksum.Sum]occupants
}

// occupants are the rows that a transaction has brought to a key, and that are still there.
type occupants struct {
	rows []checksum.Sum
	// vacated means that the row which had the key before the transaction has left it.
	vacated bool
}

// moves reports whether a change is anything but an update that keeps its key.
func (c *change) moves(key []int) bool {
	differs := func(at int) bool { return !c.before[at].Equal(c.after[at]) }
	return c.before == nil || c.after == nil || slices.ContainsFunc(key, differs)
}

// leaves reports whether a change takes a row from its key.
func (c *change) leaves(key []int) bool { return c.before != nil && c.moves(key) }

func newArrivals(table *described, b *batch) (*arrivals, error) {
	a := &arrivals{key: table.key, identity: table.identity, mixed: map[uint32]bool{}}
	// Rows cannot be followed if the log tells them apart by a column that is excluded.
	if table.keyIsUnique() || !b.movesRows || a.identity == nil && !table.Members[0].Full {
		return a, nil
	}
	if a.identity == nil {
		for at := range table.columns {
			a.identity = append(a.identity, at)
		}
	}
	var lastToCome, lastToLeave uint32
	return a, b.each(func(c *change) error {
		if c.moves(a.key) && c.after != nil {
			lastToCome = c.Transaction
		}
		if c.leaves(a.key) {
			lastToLeave = c.Transaction
		}
		if lastToCome == c.Transaction && lastToLeave == c.Transaction {
			a.mixed[c.Transaction] = true
		}
		return nil
	})
}

// take follows a change. It returns what the row before it means for its
// key, which is source.Present if another row has taken its place.
func (a *arrivals) take(c *change) (left source.ChangeKind) {
	if !a.mixed[c.Transaction] {
		return source.Gone
	}
	if a.transaction != c.Transaction {
		a.transaction, a.keys = c.Transaction, map[checksum.Sum]occupants{}
		a.emptied = c.before == nil && c.after == nil
	}
	if c.before != nil {
		left = a.leave(c.before)
	}
	if c.after != nil {
		key := sumOf(c.after, a.key)
		here := a.keys[key]
		here.rows = append(here.rows, sumOf(c.after, a.identity))
		a.keys[key] = here
	}
	return left
}

func (a *arrivals) leave(values row.Row) source.ChangeKind {
	key := sumOf(values, a.key)
	here := a.keys[key]
	if i := slices.Index(here.rows, sumOf(values, a.identity)); i >= 0 {
		here.rows = slices.Delete(here.rows, i, i+1)
	} else {
		here.vacated = true
	}
	a.keys[key] = here
	switch {
	case len(here.rows) > 0:
		return source.Present
	case here.vacated || a.emptied:
		return source.Gone
	}
	// The row that came has left, or its twin has. Either way the key is as it was.
	return source.Unknown
}
