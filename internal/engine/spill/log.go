// Package spill keeps records that may not fit in memory, in private files that
// no crash leaves behind.
package spill

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"slices"
)

// memory is how many bytes a Log holds before they go to disk.
const memory = 1 << 20

// Log is a list of records. The zero Log is empty, and makes its file only when
// it outgrows memory.
type Log struct {
	// Sealed has the file encrypted, under a key that is only in memory. It is for values that must reach no disk.
	Sealed bool

	file    file
	written int64
	tail    []byte
}

// Place is where a record lies in a Log.
type Place struct {
	Offset int64
	Size   uint32
}

const headerSize = 4

// Append adds a record.
func (l *Log) Append(record []byte) (Place, error) {
	l.tail = binary.LittleEndian.AppendUint32(l.tail, uint32(len(record)))
	place := Place{l.written + int64(len(l.tail)), uint32(len(record))}
	l.tail = append(l.tail, record...)
	if len(l.tail) < memory {
		return place, nil
	}
	return place, l.write()
}

// write moves the records that are in memory to the file.
func (l *Log) write() (err error) {
	if l.file == nil {
		if l.file, err = newFile(l.Sealed); err != nil {
			return explain(err)
		}
	}
	if _, err := l.file.Write(l.tail); err != nil {
		return explain(err)
	}
	l.written, l.tail = l.written+int64(len(l.tail)), l.tail[:0]
	return nil
}

// Read appends the record at a place to dst.
func (l *Log) Read(dst []byte, place Place) ([]byte, error) {
	if place.Offset >= l.written {
		return append(dst, l.tail[place.Offset-l.written:][:place.Size]...), nil
	}
	start := len(dst)
	dst = slices.Grow(dst, int(place.Size))[:start+int(place.Size)]
	if _, err := l.file.ReadAt(dst[start:], place.Offset); err != nil {
		return dst, explain(err)
	}
	return dst, nil
}

// Each calls f with every record in order. A record is valid during its call.
func (l *Log) Each(f func(record []byte, place Place) error) error { return l.EachFrom(0, f) }

// EachFrom is Each for the records after one that ends at an offset.
func (l *Log) EachFrom(from int64, f func(record []byte, place Place) error) error {
	var all io.Reader = bytes.NewReader(l.tail[max(from-l.written, 0):])
	if from < l.written {
		all = bufio.NewReaderSize(io.MultiReader(io.NewSectionReader(l.file, from, l.written-from), all), 256<<10)
	}
	var record []byte
	header := make([]byte, headerSize)
	for offset := from; offset < l.written+int64(len(l.tail)); {
		if _, err := io.ReadFull(all, header); err != nil {
			return explain(err)
		}
		place := Place{offset + headerSize, binary.LittleEndian.Uint32(header)}
		record = slices.Grow(record[:0], int(place.Size))[:place.Size]
		if _, err := io.ReadFull(all, record); err != nil {
			return explain(err)
		}
		if err := f(record, place); err != nil {
			return err
		}
		offset = place.Offset + int64(place.Size)
	}
	return nil
}

// Reset empties the log, and keeps its buffer for the next records.
func (l *Log) Reset() {
	tail := l.tail
	l.Close()
	if cap(tail) <= 2*memory {
		l.tail = tail[:0]
	}
}

// Close frees the log's memory and disk, and leaves it empty.
func (l *Log) Close() {
	if l.file != nil {
		_ = l.file.Close() // nothing in it is needed any more
	}
	*l = Log{Sealed: l.Sealed}
}

// explain drops the cause's type, so that a full disk is not taken for a lost connection.
func explain(err error) error {
	return fmt.Errorf("spill to a temporary file in %s: %s; free some space there, or set TMPDIR to another folder", os.TempDir(), err.Error())
}
