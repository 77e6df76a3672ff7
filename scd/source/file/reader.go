package file

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/source"
	"github.com/dimload/dimload/scd/source/file/internal/record"
)

// The places of cells that belong to no column.
const (
	unnamed = -1 // must be empty
	skipped = -2
)

// reader turns any format's records into rows, by one set of rules.
type reader struct {
	ctx     context.Context
	info    source.Info
	input   *input
	records record.Reader
	record  record.Record
	values  row.Row
	rows    int64

	places []int   // each cell's column
	width  int     // the cells that a row needs
	header row.Row // nil where the names are not a row of the file
	sheet  string

	exact        bool
	emptyStrings bool // the format tells '' from NULL
	decoded      bool // the text was not UTF-8
}

func (r *reader) Info() source.Info { return r.info }

func (r *reader) Line() int64 { return r.record.Line }

// Sheet returns the sheet that was chosen from several, or "".
func (r *reader) Sheet() string { return r.sheet }

func (r *reader) Close() error {
	if records, ok := r.records.(io.Closer); ok {
		_ = records.Close() // it was only read
	}
	return r.input.close()
}

// explain puts the file's name before an error.
func (r *reader) explain(err error) error {
	if _, ok := errors.AsType[*record.LineError](err); ok {
		return fmt.Errorf("%s, %w", r.info.Name, err)
	}
	return fmt.Errorf("%s: %w", r.info.Name, err)
}

func (r *reader) Next() (row.Row, error) {
	for {
		if r.rows++; r.rows%1024 == 1 {
			r.input.lastPass()
			if err := r.ctx.Err(); err != nil {
				return nil, err
			}
		}
		err := r.records.Read(&r.record)
		if err == io.EOF { //nolint:errorlint // readers do not wrap it
			if err = r.input.checkUnchanged(); err == nil {
				return nil, io.EOF
			}
		}
		if err != nil {
			return nil, r.explain(err)
		}
		if r.isPadding() {
			continue
		}
		if err := r.fill(); err != nil {
			return nil, r.explain(record.AtLine(r.record.Line, err))
		}
		if err := r.check(); err != nil {
			return nil, err
		}
		return r.values, nil
	}
}

// isPadding reports a blank row, or the header again, as where files were joined.
func (r *reader) isPadding() bool {
	cells := r.record.Cells
	switch {
	case r.header == nil || len(r.record.Faults) > 0:
		return false
	case len(r.header) > 1 && len(cells) >= len(r.header) && slices.EqualFunc(r.header, cells[:len(r.header)], repeatsName):
		return true
	}
	return filled(cells, 1) == 0
}

func repeatsName(name, cell row.Value) bool {
	return len(cell) >= len(name) && bytes.Equal(name, bytes.TrimSpace(bytes.TrimPrefix(cell, []byte("\ufeff"))))
}

// filled counts the cells that are not blank, up to most.
func filled(cells row.Row, most int) int {
	n := 0
	for _, cell := range cells {
		if !isBlank(cell) {
			if n++; n == most {
				break
			}
		}
	}
	return n
}

// fill puts the record's cells in their columns.
func (r *reader) fill() error {
	cells := r.record.Cells
	if len(cells) < len(r.places) {
		clear(r.values)
	}
	plain := r.record.Plain
	for i, cell := range cells[:min(len(cells), len(r.places))] {
		place := r.places[i]
		if place < 0 {
			continue
		}
		if n := len(cell); !plain || n == 0 || cell[0] <= ' ' || cell[n-1] <= ' ' {
			var err error
			if cell, err = r.clean(cell); err != nil {
				return fmt.Errorf("in column %s, %w", r.info.Columns[place].Name, err)
			}
		}
		r.values[place] = cell
	}
	return nil
}

// check returns a *source.BadRow if the record is not a row of the table.
func (r *reader) check() error {
	cells := r.record.Cells
	shifted := func(format string, args ...any) error {
		return &source.BadRow{Row: r.values, Shifted: true, Reason: fmt.Sprintf(format, args...)}
	}
	for _, fault := range r.record.Faults {
		switch {
		case fault.Cell == record.WholeRow:
			return shifted("%s", fault.Reason)
		case fault.Cell < len(r.places) && r.places[fault.Cell] >= 0:
			return &source.BadRow{Row: r.values, Column: r.info.Columns[r.places[fault.Cell]].Name, Reason: fault.Reason}
		}
	}
	if len(cells) < r.width && !r.record.Sparse {
		if r.record.Unfinished {
			// Setting this row aside would pass a part of the file off as all of it.
			return r.explain(record.AtLine(r.record.Line, fmt.Errorf(
				"the last row has too few cells (%d of %d) and no line end, so the file seems cut short; copy or export it again", len(cells), r.width)))
		}
		return shifted("the row has too few cells: %d, where the header has %d; add the separators that it lacks", len(cells), r.width)
	}
	for i := 0; len(cells) > len(r.values) && i < len(cells); i++ {
		switch {
		case i >= len(r.places) && !r.record.Sparse && !isBlank(cells[i]):
			return shifted("the row has too many cells: %d, where the header has %d; put quotes around a value that contains the separator", len(cells), r.width)
		case (i >= len(r.places) || r.places[i] == unnamed) && !isBlank(cells[i]):
			return shifted("cell %d has a value, but its column has no name in the header; name the column, or remove it", i+1)
		}
	}
	if r.header != nil && !r.exact && isTotals(cells, r.places) {
		return &source.BadRow{Row: r.values, Reason: "the row seems to be a total, not a record; remove it, or set exact: true on the source to load it"}
	}
	return nil
}

// isTotals reports a row of the word "Total", then only sums and gaps, which
// would otherwise become a key.
func isTotals(cells row.Row, places []int) bool {
	first := slices.IndexFunc(cells, func(cell row.Value) bool { return len(cell) > 0 })
	if first < 0 || cells[first][0]|0x20 != 't' && cells[first][0]|0x20 != 'g' || len(cells[first]) > len("grand totals:") {
		return false
	}
	if !slices.ContainsFunc([]string{"total", "totals", "grand total"}, func(word string) bool {
		return strings.EqualFold(string(bytes.TrimRight(cells[first], ": ")), word)
	}) {
		return false
	}
	sums, gaps := 0, 0
	for i := first + 1; i < len(places); i++ {
		switch {
		case places[i] == unnamed:
		case i >= len(cells) || isBlank(cells[i]):
			gaps++
		case !startsNumber(cells[i]):
			return false
		default:
			sums++
		}
	}
	return sums > 0 && gaps > 0
}

func startsNumber(cell []byte) bool {
	cell = bytes.TrimLeft(cell, " -(")
	return len(cell) > 0 && cell[0] >= '0' && cell[0] <= '9'
}
