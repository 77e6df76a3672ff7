package file

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/source/file/internal/record"
)

var (
	errSwallowed = errors.New("a quoted cell that opens here swallows lines that are whole rows; set the source's " +
		`quote to none if quotes are text in this file, or to '"' if the cell is meant`)
	errUneven = errors.New("this row has as many cells as the header, but the rows above have more, so their cells " +
		"may have shifted; put quotes around values that contain the separator, and end every row alike")
)

// expectedCells returns how many cells each row must have. That is as many as
// the header has, unless all rows end in more empty cells than it, or in fewer.
// One row's extra cell is no proof: a separator in a value also makes one.
func (r *reader) expectedCells(body []row.Row) int {
	headerCells := len(r.places)
	var counts []int
	for _, cells := range body {
		if len(cells) >= r.width && filled(cells[r.width:], 1) == 0 {
			counts = append(counts, len(cells))
		}
	}
	if len(counts) == 0 || slices.Contains(counts, headerCells) {
		return headerCells
	}
	// A lone row has no others to agree with, and a shift would reveal an excluded value.
	if len(counts) == 1 && counts[0] > headerCells && slices.Contains(r.places, skipped) {
		return headerCells
	}
	// A space after a separator, in a file that has none otherwise, shows a value that was cut in two.
	isWhole := func(cells row.Row) bool { return !slices.ContainsFunc(cells, continuesProse) }
	if slices.Min(counts) > headerCells && !r.spaced && !slices.ContainsFunc(body, isWhole) {
		return headerCells
	}
	return slices.Min(counts)
}

func continuesProse(cell row.Value) bool {
	return len(cell) > 1 && cell[0] == ' ' && shapeOf(cell[1:2]) == hasLetter
}

// checkCells returns why the record's cells may not stand under their names, or
// "". An error means that other rows are in doubt too.
func (r *reader) checkCells() (reason string, err error) {
	cells := r.record.Cells
	if r.record.Multiline && r.settings.Quote == "" && r.swallowsRows() {
		return "", errSwallowed
	}
	if slices.ContainsFunc(r.record.Faults, record.Fault.InWholeRow) {
		return "", nil // the fault says more
	}
	if len(cells) != r.rowCells && !r.record.Sparse {
		return r.explainCount()
	}
	for i := 0; len(cells) > len(r.values) && i < len(cells); i++ {
		if (i >= len(r.places) || r.places[i] == unnamed) && !isBlank(cells[i]) {
			return fmt.Sprintf("cell %d has a value, but its column has no name in the header; name the column, "+
				"or put quotes around a value that contains the separator", i+1), nil
		}
	}
	return "", nil
}

func (r *reader) explainCount() (reason string, err error) {
	count := len(r.record.Cells)
	others := fmt.Sprintf("%d, where the header has %d", count, r.rowCells)
	if r.rowCells != len(r.places) {
		others = fmt.Sprintf("%d, where other rows have %d", count, r.rowCells)
	}
	switch {
	case count > r.rowCells:
		return "the row has too many cells: " + others + "; put quotes around a value that contains the separator, " +
			"or set the source's escape if a backslash protects it", nil
	case r.record.Unfinished:
		// Setting this row aside would pass a part of the file off as all of it.
		return "", fmt.Errorf("the last row has too few cells (%s) and no line end, so the file seems cut short; "+
			"copy or export it again, or set the source's footer if the row is one", others)
	case count == len(r.places):
		return "", errUneven
	}
	return "the row has too few cells: " + others + "; add the separators that it lacks, " +
		"or set the source's footer if it is one of the last rows and no record", nil
}

// swallowsRows reports that the lines of a record would be rows of their own if
// the quotes around its line breaks were text, as with two inch marks.
func (r *reader) swallowsRows() bool {
	lines := r.physicalLines()
	if r.width < 2 || lines[0].cells != r.rowCells {
		return false
	}
	rows, others := 0, 0
	for _, line := range lines[1:] {
		// No tab is prose, but a comma may be, so there the lines must also begin alike.
		alike := r.separator == "\t" || beginAlike(line.first, lines[0].first)
		switch {
		case !line.filled:
		case line.cells == r.rowCells && alike:
			rows++
		default:
			others++
		}
	}
	return rows > others
}

// beginAlike reports that two texts could be values of one column, and that
// not just one is indented or quoted, as the lines of a document are.
func beginAlike(a, b row.Value) bool {
	const kinds = hasLetter | hasDigit
	isDocument := func(text row.Value) bool {
		return bytes.HasPrefix(text, []byte("  ")) || bytes.IndexByte(text, '"') >= 0
	}
	return shapeOf(a)&kinds == shapeOf(b)&kinds && isDocument(a) == isDocument(b)
}

// physicalLine is one line of a record that has several.
type physicalLine struct {
	first  row.Value
	cells  int
	filled bool
}

func (r *reader) physicalLines() []physicalLine {
	separator := []byte(r.separator)
	// A comma and a space is prose, as in an address, unless the file spaces all its cells.
	prose := []byte(r.separator + " ")
	skipProse := r.separator != "\t" && !r.spaced
	var lines []physicalLine
	for i, cell := range r.record.Cells {
		broken := bytes.IndexByte(cell, '\n') >= 0
		startsLine := i == 0
		for part := range bytes.SplitSeq(cell, []byte{'\n'}) {
			if startsLine {
				first, _, _ := bytes.Cut(part, separator)
				lines = append(lines, physicalLine{first: first})
			}
			startsLine = true
			line := &lines[len(lines)-1]
			line.cells++
			line.filled = line.filled || !isBlank(part)
			if broken {
				line.cells += bytes.Count(part, separator)
			}
			if broken && skipProse {
				line.cells -= bytes.Count(part, prose)
			}
			if len(lines) > sampleRows {
				return lines[:sampleRows]
			}
		}
	}
	return lines
}

// filled counts the cells that are not blank, up to most.
func filled(cells row.Row, most int) int {
	n := 0
	for i := 0; i < len(cells) && n != most; i++ {
		if !isBlank(cells[i]) {
			n++
		}
	}
	return n
}

func startsNumber(cell row.Value) bool {
	cell = bytes.TrimLeft(cell, " -(")
	return len(cell) > 0 && cell[0] >= '0' && cell[0] <= '9'
}
