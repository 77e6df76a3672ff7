package capture

import (
	"github.com/dimload/dimload/checksum"
	"github.com/dimload/dimload/scd/row"
)

// arrivals tells whether a key is gone when a row leaves it. Where no index forbids it, a
// statement may give a row a key before it takes that from another, as `set id = id + 1` does.
// A nil arrivals is for a key that no two rows can share.
type arrivals struct {
	// key and identity are positions in a row.
	key, identity []int
	transaction   uint32
	// rows has the last row that the transaction has brought to each key.
	rows map[checksum.Sum]checksum.Sum
}

func newArrivals(table *described, b *batch) *arrivals {
	if table.keyIsUnique() || !b.movesRows {
		return nil
	}
	a := &arrivals{key: table.key, identity: table.identity}
	if a.identity == nil && !table.Members[0].Full {
		return nil // the log tells rows apart by a column that is excluded
	}
	if a.identity == nil {
		for at := range table.columns {
			a.identity = append(a.identity, at)
		}
	}
	return a
}

// begin takes the number of the next change's transaction.
func (a *arrivals) begin(transaction uint32) {
	if a != nil && a.transaction != transaction {
		a.transaction, a.rows = transaction, map[checksum.Sum]checksum.Sum{}
	}
}

// arrive notes a row that has come to its key.
func (a *arrivals) arrive(values row.Row) {
	if a != nil {
		a.rows[sumOf(values, a.key)] = sumOf(values, a.identity)
	}
}

// update notes a row that has changed and kept its key.
func (a *arrivals) update(before, after row.Row) {
	if a != nil && a.rows[sumOf(before, a.key)] == sumOf(before, a.identity) {
		a.arrive(after)
	}
}

// leave notes a row that has left its key, and reports whether the key is gone with it.
func (a *arrivals) leave(values row.Row) bool {
	if a == nil {
		return true
	}
	key := sumOf(values, a.key)
	arrived, found := a.rows[key]
	delete(a.rows, key)
	return !found || arrived == sumOf(values, a.identity)
}
