package capture

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/dimload/dimload/checksum"
	"github.com/dimload/dimload/internal/engine/spill"
	"github.com/dimload/dimload/scd/row"
)

// valueState says what has been found of a long value.
type valueState uint8

const (
	unknown valueState = iota
	known
	// hashed is a value of which only the dimension's hash is left.
	hashed
)

// longValue is one value that the log leaves out, perhaps of several changes.
type longValue struct {
	column int
	// place is where the store has the value or, while that is unknown, the row that had it before the batch.
	place spill.Place
	state valueState
}

// longRow is a row of the source that has long values, or that will be found to.
type longRow struct {
	// identity is where the store has it.
	identity spill.Place
	values   []*longValue
}

// search finds the long values of as many changes as fit in memory.
type search struct {
	*longValues
	// lacking has a value for each that is left out, in the order of the changes.
	lacking []*longValue
}

func (s *search) run(ctx context.Context, b *batch, recall Recall) error {
	rows, err := s.follow(b)
	if err != nil {
		return err
	}
	if err := s.recall(ctx, recall, true); err != nil {
		return err
	}
	if err := s.fetch(ctx, rows); err != nil {
		return err
	}
	return s.recall(ctx, recall, false)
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
func (s *search) follow(b *batch) (map[checksum.Sum]longRow, error) {
	needed, columns := map[checksum.Sum]bool{}, map[int]bool{}
	err := b.each(func(c *change) error {
		for _, at := range c.leftOut {
			needed[sumOf(c.before, s.identity)], columns[at] = true, true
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
			sum := sumOf(c.before, s.identity)
			was = rows[sum]
			delete(rows, sum)
		case c.after == nil:
			clear(rows)
		}
		if c.after == nil {
			return nil
		}
		if sum := sumOf(c.after, s.identity); needed[sum] || len(c.leftOut) > 0 {
			rows[sum], err = s.carry(was, c, long)
		}
		return err
	})
}

// carry returns a row after a change, with its values in the long columns.
func (s *search) carry(was longRow, c *change, long []int) (is longRow, err error) {
	if is.identity, err = s.storeIdentity(c.after); err != nil {
		return is, err
	}
	for i, at := range long {
		value, isLeftOut := &longValue{column: at}, slices.Contains(c.leftOut, at)
		switch {
		case !isLeftOut:
			err = s.learn(value, c.after[at], known)
		case was.values != nil:
			value = was.values[i]
		default:
			value.place, err = s.storeIdentity(c.before)
		}
		if err != nil {
			return is, err
		}
		is.values = append(is.values, value)
		if isLeftOut {
			s.lacking = append(s.lacking, value)
		}
	}
	return is, nil
}

// storeIdentity stores a row with only its key and the columns by which it is followed.
func (s *search) storeIdentity(values row.Row) (spill.Place, error) {
	s.buffer = s.buffer[:0]
	for at, value := range values {
		if !slices.Contains(s.identity, at) && !slices.Contains(s.table.key, at) {
			value = nil
		}
		s.buffer = row.AppendValue(s.buffer, value)
	}
	return s.store.Append(s.buffer)
}

func (s *search) readIdentity(place spill.Place) (row.Row, error) {
	data, err := s.store.Read(nil, place)
	if err != nil {
		return nil, err
	}
	values := make(row.Row, len(s.table.columns))
	values.Unpack(data)
	return values, nil
}

// learn takes a value. A NULL is no long value, and so says nothing.
func (s *search) learn(long *longValue, value row.Value, state valueState) (err error) {
	if value != nil && long.state == unknown {
		long.place, err = s.store.Append(value)
		long.state = state
	}
	return err
}

func isUnknown(v *longValue) bool { return v.state == unknown }

// fetch reads from the source the values that the rows still have.
func (s *search) fetch(ctx context.Context, rows map[checksum.Sum]longRow) (err error) {
	maps.DeleteFunc(rows, func(_ checksum.Sum, r longRow) bool { return !slices.ContainsFunc(r.values, isUnknown) })
	for some := range slices.Chunk(slices.Collect(maps.Values(rows)), fetchRows) {
		selected := slices.Clone(s.identity)
		for _, value := range some[0].values {
			selected = append(selected, value.column)
		}
		identities := make([]row.Row, len(some))
		for n, r := range some {
			if identities[n], err = s.readIdentity(r.identity); err != nil {
				return err
			}
		}
		err = s.table.scan(ctx, selected, s.identity, identities, func(values row.Row) error {
			for _, value := range rows[sumOf(values, s.identity)].values {
				if err := s.learn(value, values[value.column], known); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return fmt.Errorf("read the long values of %s: %w", s.table.Relation, err)
		}
	}
	return nil
}

// recall asks the dimension for the unknown values of the columns that go first, or of the others.
func (s *search) recall(ctx context.Context, recall Recall, first bool) error {
	byColumn := map[int][]*longValue{}
	for _, value := range s.lacking {
		if isUnknown(value) && recall.GoesFirst(value.column) == first {
			byColumn[value.column] = append(byColumn[value.column], value)
		}
	}
	for column, all := range byColumn {
		state := known
		if recall.IsMasked(column) {
			state = hashed
		}
		for some := range slices.Chunk(all, fetchRows) {
			// Several changes may lack one value, which an earlier chunk has found.
			some = slices.DeleteFunc(some, func(value *longValue) bool { return !isUnknown(value) })
			rows := make([]row.Row, len(some))
			for n, value := range some {
				var err error
				if rows[n], err = s.readIdentity(value.place); err != nil {
					return err
				}
			}
			found := func(n int, value row.Value) error { return s.learn(some[n], value, state) }
			if err := recall.Find(ctx, column, rows, found); err != nil {
				return err
			}
		}
	}
	return nil
}
