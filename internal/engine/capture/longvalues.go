package capture

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dimload/dimload/checksum"
	"github.com/dimload/dimload/internal/engine/spill"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/row"
)

// An update logs no value that is stored out of line and has not changed. It is found, in this
// order: in an earlier change of the batch; in the source's snapshot, if no later change of the
// batch has replaced it; in the dimension's active version.

// fetchRows is how many rows' long values are asked for at once.
const fetchRows = 200

// Recall calls found with the source's value at a position, for each of some rows whose
// key's active version shows it. The rows have only their replica identity.
type Recall func(ctx context.Context, column int, rows []row.Row, found func(n int, value row.Value) error) error

// longValue is one value that the log leaves out, perhaps of several changes.
type longValue struct {
	column int
	// place is where the store has the value if it is known, and otherwise the row that had it before the batch.
	place spill.Place
	known bool
}

// longRow is a row of the source that has long values, or that will be found to.
type longRow struct {
	// identity is where the store has it.
	identity spill.Place
	values   []*longValue
}

// longValues has the values that a batch lacks.
type longValues struct {
	table *described
	// identity has the positions of the columns by which rows are followed.
	identity []int
	store    spill.Log
	// lacking has a value for each that is left out, in the order of the changes.
	lacking []*longValue
	buffer  []byte
}

// findLongValues finds the values that a batch lacks. The caller closes them.
func findLongValues(ctx context.Context, b *batch, table *described, recall Recall) (*longValues, error) {
	v := &longValues{table: table, identity: table.identity, store: spill.Log{Sealed: true}}
	if v.identity == nil {
		v.identity = table.key
	}
	if !b.lacksValues {
		return v, nil
	}
	rows, err := v.follow(b)
	if err == nil {
		err = v.fetch(ctx, rows)
	}
	if err == nil {
		err = v.recall(ctx, recall)
	}
	return v, err
}

// sumOf digests a row's values at some positions.
func sumOf(values row.Row, positions []int) checksum.Sum {
	var hasher checksum.Hasher
	for _, at := range positions {
		hasher.Add(values[at])
	}
	return hasher.Sum()
}

// follow takes each long value through the changes of its row, and returns the rows as the batch leaves them.
func (v *longValues) follow(b *batch) (map[checksum.Sum]longRow, error) {
	needed, columns := map[checksum.Sum]bool{}, map[int]bool{}
	err := b.each(func(c *change) error {
		for _, at := range c.leftOut {
			needed[sumOf(c.before, v.identity)], columns[at] = true, true
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	long, rows := slices.Sorted(maps.Keys(columns)), map[checksum.Sum]longRow{}
	return rows, b.each(func(c *change) (err error) {
		var was longRow
		switch {
		case c.before != nil:
			sum := sumOf(c.before, v.identity)
			was = rows[sum]
			delete(rows, sum)
		case c.after == nil:
			clear(rows)
		}
		if c.after == nil {
			return nil
		}
		if sum := sumOf(c.after, v.identity); needed[sum] || len(c.leftOut) > 0 {
			rows[sum], err = v.carry(was, c, long)
		}
		return err
	})
}

// carry returns a row after a change, with its values in the long columns.
func (v *longValues) carry(was longRow, c *change, long []int) (is longRow, err error) {
	if is.identity, err = v.storeIdentity(c.after); err != nil {
		return is, err
	}
	for i, at := range long {
		value, isLeftOut := &longValue{column: at}, slices.Contains(c.leftOut, at)
		switch {
		case !isLeftOut:
			err = v.learn(value, c.after[at])
		case was.values != nil:
			value = was.values[i]
		default:
			value.place, err = v.storeIdentity(c.before)
		}
		if err != nil {
			return is, err
		}
		is.values = append(is.values, value)
		if isLeftOut {
			v.lacking = append(v.lacking, value)
		}
	}
	return is, nil
}

// storeIdentity stores a row with only its key and the columns by which it is followed.
func (v *longValues) storeIdentity(values row.Row) (spill.Place, error) {
	v.buffer = v.buffer[:0]
	for at, value := range values {
		if !slices.Contains(v.identity, at) && !slices.Contains(v.table.key, at) {
			value = nil
		}
		v.buffer = row.AppendValue(v.buffer, value)
	}
	return v.store.Append(v.buffer)
}

func (v *longValues) readIdentity(place spill.Place) (row.Row, error) {
	data, err := v.store.Read(nil, place)
	if err != nil {
		return nil, err
	}
	values := make(row.Row, len(v.table.columns))
	values.Unpack(data)
	return values, nil
}

// learn takes a value. A NULL is no long value, and so says nothing.
func (v *longValues) learn(long *longValue, value row.Value) (err error) {
	if value != nil && !long.known {
		long.place, err = v.store.Append(value)
		long.known = true
	}
	return err
}

func isUnknown(v *longValue) bool { return !v.known }

// fetch reads from the source the values that the rows still have.
func (v *longValues) fetch(ctx context.Context, rows map[checksum.Sum]longRow) error {
	maps.DeleteFunc(rows, func(_ checksum.Sum, r longRow) bool { return !slices.ContainsFunc(r.values, isUnknown) })
	values := make(row.Row, len(v.table.columns))
	for some := range slices.Chunk(slices.Collect(maps.Values(rows)), fetchRows) {
		selected := slices.Clone(v.identity)
		for _, value := range some[0].values {
			selected = append(selected, value.column)
		}
		query, params, err := v.selectSQL(selected, some)
		if err != nil {
			return err
		}
		err = pg.Scan(ctx, v.table.Tx, query, params, 0, len(selected), func(found row.Row) error {
			for i, at := range selected {
				values[at] = found[i]
			}
			for _, value := range rows[sumOf(values, v.identity)].values {
				if err := v.learn(value, values[value.column]); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return fmt.Errorf("read the long values of %s: %w", v.table.Relation, err)
		}
	}
	return nil
}

func (v *longValues) selectSQL(selected []int, rows []longRow) (query string, params [][]byte, err error) {
	names := make([]string, len(selected))
	for i, at := range selected {
		names[i] = pg.Quote(v.table.columns[at].Name)
	}
	var lists []string
	for _, r := range rows {
		values, err := v.readIdentity(r.identity)
		if err != nil {
			return "", nil, err
		}
		var list []string
		for _, at := range v.identity {
			params = append(params, values[at])
			list = append(list, fmt.Sprint("$", len(params)))
		}
		lists = append(lists, "("+strings.Join(list, ", ")+")")
	}
	return fmt.Sprintf("select %s from %s where (%s) in (%s)", strings.Join(names, ", "), v.table.Relation.SQL(),
		strings.Join(names[:len(v.identity)], ", "), strings.Join(lists, ", ")), params, nil
}

// recall asks the dimension for the values that the source no longer has.
func (v *longValues) recall(ctx context.Context, recall Recall) error {
	byColumn := map[int][]*longValue{}
	for _, value := range v.lacking {
		if !value.known {
			byColumn[value.column] = append(byColumn[value.column], value)
		}
	}
	for column, all := range byColumn {
		for some := range slices.Chunk(all, fetchRows) {
			// Several changes may lack one value, which an earlier chunk has found.
			some = slices.DeleteFunc(some, func(value *longValue) bool { return value.known })
			rows := make([]row.Row, len(some))
			for n, value := range some {
				var err error
				if rows[n], err = v.readIdentity(value.place); err != nil {
					return err
				}
			}
			found := func(n int, value row.Value) error { return v.learn(some[n], value) }
			if err := recall(ctx, column, rows, found); err != nil {
				return err
			}
		}
	}
	return nil
}

// fill gives the next change that lacks values those that were found, and reports whether that is all of them.
func (v *longValues) fill(c *change) (complete bool, err error) {
	own := v.lacking[:len(c.leftOut)]
	v.lacking, v.buffer = v.lacking[len(own):], v.buffer[:0]
	for _, value := range own {
		if !value.known {
			return false, nil
		}
		start := len(v.buffer)
		if v.buffer, err = v.store.Read(v.buffer, value.place); err != nil {
			return false, err
		}
		c.after[value.column] = v.buffer[start:]
	}
	return true, nil
}

// lostColumn returns the name of a column with a value that was not found, or "".
func (v *longValues) lostColumn() string {
	if i := slices.IndexFunc(v.lacking, isUnknown); i >= 0 {
		return v.table.columns[v.lacking[i].column].Name
	}
	return ""
}
