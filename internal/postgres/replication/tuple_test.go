package replication

import (
	"encoding/binary"
	"slices"
	"testing"

	"github.com/jackc/pglogrepl"
)

// update returns a message whose old row has a key, and whose new row has NULL, a long value left out, and the texts.
func update(texts ...string) []byte {
	message := []byte("U\x00\x00\x00\x07K\x00\x01t\x00\x00\x00\x011N")
	message = binary.BigEndian.AppendUint16(message, uint16(2+len(texts)))
	message = append(message, 'n', 'u')
	for _, text := range texts {
		message = binary.BigEndian.AppendUint32(append(message, 't'), uint32(len(text)))
		message = append(message, text...)
	}
	return message
}

func TestAnUpdateReadsAsInPglogrepl(t *testing.T) {
	message := update("", "né", "\x00")
	var got rowMessage
	if err := got.read(message[1:]); err != nil {
		t.Fatal(err)
	}
	var want pglogrepl.UpdateMessage
	if err := want.Decode(message[1:]); err != nil {
		t.Fatal(err)
	}
	if got.relation != want.RelationID {
		t.Errorf("got the table %d, want %d", got.relation, want.RelationID)
	}
	for tuple, data := range map[*Tuple]*pglogrepl.TupleData{got.before: want.OldTuple, got.after: want.NewTuple} {
		if len(tuple.Values) != len(data.Columns) {
			t.Fatalf("got %d values, want %d", len(tuple.Values), len(data.Columns))
		}
		for i, column := range data.Columns {
			isText, isLeftOut := column.DataType == 't', column.DataType == 'u'
			if (tuple.Values[i] != nil) != isText || tuple.LeftOut[i] != isLeftOut || !slices.Equal(tuple.Values[i], column.Data) {
				t.Errorf("column %d is %q (left out: %v), want %+v", i, tuple.Values[i], tuple.LeftOut[i], column)
			}
		}
	}
}

func TestAChangeThatIsCutShortIsRefused(t *testing.T) {
	message := update("text")[1:]
	for size := range len(message) {
		var m rowMessage
		// A cut between the two rows leaves a well-formed delete.
		if err := m.read(message[:size]); err == nil && message[size] != 'N' {
			t.Errorf("the first %d bytes were accepted", size)
		}
	}
}

func BenchmarkDecode(b *testing.B) {
	message := update(slices.Repeat([]string{"some value"}, 10)...)[1:]
	b.Run("dimload", func(b *testing.B) {
		var m rowMessage
		for b.Loop() {
			if err := m.read(message); err != nil {
				b.Fatal(err)
			}
		}
	})
	b.Run("pglogrepl", func(b *testing.B) {
		for b.Loop() {
			if err := new(pglogrepl.UpdateMessage).Decode(message); err != nil {
				b.Fatal(err)
			}
		}
	})
}
