// Package record is what the readers of all file formats share: a row of cells
// as it stands in the file, and the limits on input.
package record

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"
	"strconv"

	"github.com/dimload/dimload/scd/row"
)

// Reader yields a file's records.
type Reader interface {
	// Read overwrites r with the next record, or returns io.EOF.
	Read(r *Record) error
}

// Record is one row of a file. Its cells are valid until the next Read, and
// are not to be changed.
type Record struct {
	// Cells is nil where there is no value.
	Cells row.Row
	Line  int64
	// Faults has the cells that cannot be read.
	Faults []Fault
	// Plain vouches that the cells are ASCII, with no CRLF.
	Plain bool
	// Sparse means that cells past the last one are empty, not lacking.
	Sparse bool
	// Unfinished marks a last line that has no line end.
	Unfinished bool
	// Multiline marks a row with a line break between quotes.
	Multiline bool
	// DecimalComma makes SetNumber write a comma. The reader's caller sets it.
	DecimalComma bool

	text []byte
}

// Fault says why a cell cannot be read.
type Fault struct {
	// Cell is its position, WholeRow or NoRecord.
	Cell   int
	Reason string
}

const (
	// WholeRow is the Cell of a Fault that leaves a row's cells in doubt.
	WholeRow = -1
	// NoRecord is the Cell of a Fault in a row that is not data, such as a total.
	NoRecord = -2
)

// InWholeRow reports a fault that leaves the row's cells in doubt.
func (f Fault) InWholeRow() bool { return f.Cell == WholeRow }

// Clone returns a copy that outlasts the next Read.
func (r *Record) Clone() Record {
	clone := *r
	clone.Cells, clone.Faults, clone.text = r.Cells.Clone(), slices.Clone(r.Faults), nil
	return clone
}

// Reset makes r an empty, sparse record of the given line.
func (r *Record) Reset(line int64) {
	r.Cells, r.Faults, r.text = r.Cells[:0], r.Faults[:0], r.text[:0]
	r.Line, r.Sparse = line, true
	r.Plain, r.Unfinished, r.Multiline = false, false, false
}

// Set makes a copy of text the cell at position i.
func (r *Record) Set(i int, text []byte) {
	for len(r.Cells) <= i {
		r.Cells = append(r.Cells, nil)
	}
	if r.text == nil {
		r.text = []byte{}
	}
	start := len(r.text)
	r.text = append(r.text, text...)
	r.Cells[i] = r.text[start:len(r.text):len(r.text)]
}

// SetNumber is Set for a cell that the format knows to be a number. It is
// spelt like the numbers in the file's text, so that both are read alike.
func (r *Record) SetNumber(i int, text []byte) {
	r.Set(i, text)
	if r.DecimalComma {
		if point := bytes.IndexByte(text, '.'); point >= 0 {
			r.Cells[i][point] = ','
		}
	}
}

// Fail records a fault.
func (r *Record) Fail(cell int, reason string) { r.Faults = append(r.Faults, Fault{cell, reason}) }

// AppendFloat appends the fewest digits that identify v, with an exponent only
// where JSON would have one.
func AppendFloat(dst []byte, v float64, bits int) []byte {
	size := math.Abs(v)
	switch {
	case math.IsInf(v, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(v, -1):
		return append(dst, "-Infinity"...)
	case size != 0 && (size < 1e-6 || size >= 1e21):
		return strconv.AppendFloat(dst, v, 'e', -1, bits)
	}
	return strconv.AppendFloat(dst, v, 'f', -1, bits)
}

// IsASCII reports that no byte has its high bit set.
func IsASCII(text []byte) bool {
	var all uint64
	for ; len(text) >= 8; text = text[8:] {
		all |= binary.LittleEndian.Uint64(text)
	}
	for _, c := range text {
		all |= uint64(c)
	}
	return all&0x8080808080808080 == 0
}
