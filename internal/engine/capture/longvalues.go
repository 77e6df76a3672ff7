package capture

import (
	"context"
	"encoding/binary"

	"github.com/dimload/dimload/checksum"
	"github.com/dimload/dimload/internal/engine/spill"
	"github.com/dimload/dimload/scd/row"
)

// An update logs no value that is stored out of line and has not changed. It is found, in this
// order: in an earlier change of the batch; in the source's snapshot, if no later change of the
// batch has replaced it; in the dimension's active version.

const (
	// searchBytes is about what a search takes in memory for each value that is left out.
	searchBytes = 400
	// mostParts bounds the temporary files of a batch that is searched in parts.
	mostParts = 256
)

// Recall finds long values in the dimension.
type Recall struct {
	// Find calls found with the value of the source's column at a position, for each of some
	// rows whose key's active version shows it. The rows have only their replica identity.
	Find func(ctx context.Context, column int, rows []row.Row, found func(n int, value row.Value) error) error
	// IsMasked reports whether Find gives a column's values as hashes.
	IsMasked func(column int) bool
	// GoesFirst reports whether Find is surer of a column than the source is, whose values a rewrite may have changed.
	GoesFirst func(column int) bool
}

// longValues has the values that a batch lacks.
type longValues struct {
	table *described
	// identity has the positions of the columns by which rows are followed.
	identity []int
	// store has the values, and for each part an answer for each that its changes lack, in their order.
	store spill.Log
	// answers has the place of each part's next answer. Rows whose identity changes are in moved, and in the part 0.
	answers []spill.Place
	moved   map[checksum.Sum]bool
	// lost is the name of a column with a value that was not found, or "".
	lost   string
	buffer []byte
}

// findLongValues finds the values that a batch lacks, with about so many bytes of memory. The caller closes them.
func findLongValues(ctx context.Context, b *batch, table *described, recall Recall, memory int64) (*longValues, error) {
	v := &longValues{table: table, identity: table.identity, store: spill.Log{Sealed: true}}
	if v.identity == nil {
		v.identity = table.key
	}
	if b.leftOut == 0 {
		return v, nil
	}
	v.answers = make([]spill.Place, min(1+b.leftOut*searchBytes/memory, mostParts))
	if len(v.answers) == 1 {
		return v, v.answer(ctx, 0, b, recall)
	}
	logs := make([]spill.Log, len(v.answers))
	defer func() {
		for i := range logs {
			logs[i].Close()
		}
	}()
	if err := v.divide(b, logs); err != nil {
		return v, err
	}
	for i := range logs {
		part := *b
		part.log, part.emptiedAt = &logs[i], nil
		if err := v.answer(ctx, i, &part, recall); err != nil {
			return v, err
		}
		logs[i].Close()
	}
	return v, nil
}

// divide copies a batch's changes to parts, so that each part has all the changes of its rows.
func (v *longValues) divide(b *batch, logs []spill.Log) error {
	v.moved = map[checksum.Sum]bool{}
	err := b.each(func(c *change) error {
		if c.before != nil && c.after != nil && c.moves(v.identity) {
			v.moved[sumOf(c.before, v.identity)], v.moved[sumOf(c.after, v.identity)] = true, true
		}
		return nil
	})
	if err != nil {
		return err
	}
	for i := range logs {
		logs[i].Sealed = true
	}
	return b.each(func(c *change) error {
		concerned := logs // as all are by a TRUNCATE
		if c.before != nil || c.after != nil {
			concerned = logs[v.partOf(c):][:1]
		}
		for i := range concerned {
			if _, err := concerned[i].Append(c.record); err != nil {
				return err
			}
			if err := concerned[i].Spill(); err != nil {
				return err
			}
		}
		return nil
	})
}

func (v *longValues) partOf(c *change) int {
	if len(v.answers) == 1 {
		return 0
	}
	values := c.before
	if values == nil {
		values = c.after
	}
	sum := sumOf(values, v.identity)
	if v.moved[sum] {
		return 0
	}
	return int(binary.LittleEndian.Uint32(sum[:]) % uint32(len(v.answers)))
}

// An answer is a value's state, and its place in the store.
const (
	stateAt    = 0
	offsetAt   = stateAt + 1
	sizeAt     = offsetAt + 8
	answerSize = sizeAt + 4
)

// answer searches for the values that a part lacks, and stores what it has found.
func (v *longValues) answer(ctx context.Context, part int, b *batch, recall Recall) error {
	s := &search{longValues: v}
	if err := s.run(ctx, b, recall); err != nil {
		return err
	}
	answers := make([]byte, 0, answerSize*len(s.lacking))
	for _, value := range s.lacking {
		if value.state == unknown {
			v.lost = v.table.columns[value.column].Name
		}
		answers = append(answers, byte(value.state))
		answers = binary.LittleEndian.AppendUint64(answers, uint64(value.place.Offset))
		answers = binary.LittleEndian.AppendUint32(answers, value.place.Size)
	}
	place, err := v.store.Append(answers)
	v.answers[part] = spill.Place{Offset: place.Offset, Size: answerSize}
	return err
}

// Hash is the stored form of a masked long value that a row lacks.
type Hash struct {
	// Line is the row's, and Column the position among the source's.
	Line   int64
	Column int
	Value  row.Value
}

// fill gives the next change that lacks values those that were found, and reports whether that is all of them.
// It returns those that are known only as hashes, and leaves them NULL.
func (v *longValues) fill(c *change) (hashes []Hash, complete bool, err error) {
	if len(c.leftOut) == 0 {
		return nil, true, nil
	}
	next := &v.answers[v.partOf(c)]
	v.buffer, complete = v.buffer[:0], true
	for _, column := range c.leftOut {
		answer, err := v.read(*next)
		if err != nil {
			return nil, false, err
		}
		next.Offset += answerSize
		value, err := v.read(spill.Place{
			Offset: int64(binary.LittleEndian.Uint64(answer[offsetAt:])),
			Size:   binary.LittleEndian.Uint32(answer[sizeAt:]),
		})
		if err != nil {
			return nil, false, err
		}
		switch valueState(answer[stateAt]) {
		case known:
			c.after[column] = value
		case hashed:
			hashes = append(hashes, Hash{Column: column, Value: append(row.Value{}, value...)})
		case unknown:
			complete = false
		}
	}
	return hashes, complete, nil
}

// read returns what the store has at a place. That is valid until the buffer is emptied.
func (v *longValues) read(place spill.Place) (_ []byte, err error) {
	start := len(v.buffer)
	v.buffer, err = v.store.Read(v.buffer, place)
	return v.buffer[start:], err
}
