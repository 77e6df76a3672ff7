package replication

import (
	"encoding/binary"
	"errors"

	"github.com/jackc/pglogrepl"

	"github.com/dimload/dimload/scd/row"
)

// Rows are decoded here, since pglogrepl allocates for every value, and that would be most of a backlog's cost.

var errMalformed = errors.New("decode the log: a change is malformed")

// Tuple is a row in the log. It has an entry for each column of a Relation.
type Tuple struct {
	Values row.Row
	// LeftOut marks the long values that have not changed, and that the log therefore lacks. They read as NULL.
	LeftOut []bool
}

// read takes a TupleData from the front of a message, and returns the rest. The values point into the message.
func (t *Tuple) read(data []byte) (rest []byte, err error) {
	if len(data) < 2 {
		return nil, errMalformed
	}
	columns, data := binary.BigEndian.Uint16(data), data[2:]
	t.Values, t.LeftOut = t.Values[:0], t.LeftOut[:0]
	for range columns {
		if len(data) == 0 {
			return nil, errMalformed
		}
		kind := data[0]
		data = data[1:]
		var value row.Value
		switch kind {
		case pglogrepl.TupleDataTypeNull, pglogrepl.TupleDataTypeToast:
		case pglogrepl.TupleDataTypeText:
			if len(data) < 4 || int64(binary.BigEndian.Uint32(data)) > int64(len(data)-4) {
				return nil, errMalformed
			}
			end := 4 + int(binary.BigEndian.Uint32(data))
			value, data = data[4:end], data[end:]
		default:
			return nil, errMalformed
		}
		t.Values = append(t.Values, value)
		t.LeftOut = append(t.LeftOut, kind == pglogrepl.TupleDataTypeToast)
	}
	return data, nil
}

// rowMessage is an insert, an update or a delete. It reuses its room for the next one.
type rowMessage struct {
	relation uint32
	// before and after are nil where the message has no such row.
	before, after *Tuple
	tuples        [2]Tuple
}

// read takes the message without its first byte, which gives its kind.
func (m *rowMessage) read(data []byte) (err error) {
	if len(data) <= 4 {
		return errMalformed
	}
	m.relation, data = binary.BigEndian.Uint32(data), data[4:]
	m.before, m.after = nil, nil
	for len(data) > 0 && err == nil {
		switch data[0] {
		case pglogrepl.UpdateMessageTupleTypeKey, pglogrepl.UpdateMessageTupleTypeOld:
			m.before = &m.tuples[0]
			data, err = m.before.read(data[1:])
		case pglogrepl.UpdateMessageTupleTypeNew:
			m.after = &m.tuples[1]
			data, err = m.after.read(data[1:])
		default:
			return errMalformed
		}
	}
	return err
}
