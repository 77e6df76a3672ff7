package file

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/source"
	"github.com/dimload/dimload/scd/source/file/internal/delimited"
	"github.com/dimload/dimload/scd/source/file/internal/record"
)

// The places of cells that belong to no column.
const (
	unnamed = -1 // must be empty
	skipped = -2
)

// reader turns any format's records into rows, by one set of rules.
type reader struct {
	ctx      context.Context
	settings Source
	info     source.Info
	input    *input
	records  record.Reader
	closer   io.Closer // nil if the format holds nothing open
	record   record.Record
	values   row.Row
	rows     int64

	places   []int  // each cell's column
	width    int    // the cells up to the last one that has a name
	rowCells int    // the cells that a row of CSV or TSV must have
	binary   []bool // marks the cells that are bytes, and are never cleaned
	nulls    []string

	sheet        string
	separator    string // of CSV or TSV
	spaced       bool   // a space follows the header's first separator
	emptyStrings bool   // the format tells '' from NULL
	decoded      bool   // the text was not UTF-8
}

func newReader(ctx context.Context, s Source) *reader {
	r := &reader{ctx: ctx, settings: s, info: source.Info{Name: s.Path, Format: s.spelling(), Ordered: true}}
	if s.Path == Stdin {
		r.info.Name = "standard input"
	}
	r.record.DecimalComma = s.Decimal == ","
	for _, marker := range s.Nulls {
		// With escapes the splitter finds this marker itself, since \\N is text.
		if marker == delimited.EscapedNull && s.Escape == Backslash {
			continue
		}
		if !s.Exact {
			marker = string(normalise([]byte(strings.TrimSpace(marker))))
		}
		r.nulls = append(r.nulls, marker)
	}
	return r
}

func (r *reader) Info() source.Info { return r.info }

func (r *reader) Line() int64 { return r.record.Line }

// Sheet returns the sheet that was chosen from several, or "".
func (r *reader) Sheet() string { return r.sheet }

func (r *reader) Close() error {
	if r.closer != nil {
		_ = r.closer.Close() // it was only read
	}
	return r.input.close()
}

// explain puts the file's name before an error.
func (r *reader) explain(err error) error { return &fileError{name: r.info.Name, err: err} }

func (r *reader) Next() (row.Row, error) {
	if r.rows%1024 == 0 {
		r.input.lastPass()
		if err := r.ctx.Err(); err != nil {
			return nil, err
		}
	}
	r.rows++
	err := r.records.Read(&r.record)
	if source.Ended(err) {
		err = r.input.checkUnchanged()
		if err == nil {
			return nil, io.EOF
		}
	}
	if err != nil {
		return nil, r.explain(err)
	}
	if err := r.fill(); err != nil {
		return nil, r.explain(record.AtLine(r.record.Line, err))
	}
	misplaced, err := r.checkCells()
	if err != nil {
		return nil, r.explain(record.AtLine(r.record.Line, err))
	}
	if misplaced != "" || len(r.record.Faults) > 0 {
		if bad := r.badRow(misplaced); bad != nil {
			return nil, bad
		}
	}
	return r.values, nil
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
		last := len(cell) - 1
		isClean := plain && last >= 0 && cell[0] > ' ' && cell[last] > ' '
		if !isClean && (r.binary == nil || !r.binary[i] || last < 0) {
			var err error
			cell, err = r.clean(cell)
			if err != nil {
				return fmt.Errorf("in column %s, %w", r.info.Columns[place].Name, err)
			}
		}
		if r.nulls != nil && r.isNull(cell) {
			cell = nil
		}
		r.values[place] = cell
	}
	return nil
}

func (r *reader) isNull(cell row.Value) bool {
	return cell != nil && slices.Contains(r.nulls, string(cell))
}

// badRow returns the record's first fault that matters, or nil. misplaced says
// why its cells may have shifted, if they may.
func (r *reader) badRow(misplaced string) *source.BadRow {
	var first *source.BadRow
	for _, fault := range r.record.Faults {
		bad := &source.BadRow{Row: r.values, Reason: fault.Reason, Shifted: misplaced != ""}
		switch {
		case fault.InWholeRow():
			bad.Shifted = true
			return bad
		case fault.Cell == record.NoRecord:
		case fault.Cell >= len(r.places) || r.places[fault.Cell] < 0:
			continue
		case fault.Cell < len(r.record.Cells) && r.isNull(r.record.Cells[fault.Cell]): // Excel's #N/A
			continue
		default:
			place := r.places[fault.Cell]
			bad.Column, r.values[place] = r.info.Columns[place].Name, nil
		}
		if first == nil {
			first = bad
		}
	}
	if first == nil && misplaced != "" {
		return &source.BadRow{Row: r.values, Reason: misplaced, Shifted: true}
	}
	return first
}
