package file

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"unicode"

	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/source/file/internal/record"
)

// maxFooterRows bounds the rows that are held back to see whether they are the last.
const maxFooterRows = 100

// footerDropper leaves out a reader's last rows, and its blank ones.
type footerDropper struct {
	records record.Reader
	rows    int
	held    []record.Record
}

func withoutFooter(records record.Reader, rows int) record.Reader {
	if rows <= 0 {
		return records
	}
	return &footerDropper{records: records, rows: rows}
}

func (d *footerDropper) Read(rec *record.Record) error {
	for len(d.held) <= d.rows {
		if err := d.records.Read(rec); err != nil {
			return err
		}
		if len(rec.Faults) > 0 || filled(rec.Cells, 1) > 0 {
			d.held = append(d.held, rec.Clone())
		}
	}
	*rec, d.held = d.held[0], d.held[1:]
	return nil
}

// A shape is the kinds of character that a text has.
type shape uint8

const (
	hasLetter shape = 1 << iota
	hasDigit
	hasSpace
	hasColon
)

func shapeOf(text []byte) (s shape) {
	for _, c := range string(text) {
		switch {
		case unicode.IsLetter(c):
			s |= hasLetter
		case unicode.IsDigit(c):
			s |= hasDigit
		case unicode.IsSpace(c):
			s |= hasSpace
		case c == ':':
			s |= hasColon
		}
	}
	return s
}

var (
	rowCount = regexp.MustCompile(`(?i)^\(?\d+ (row|record)`)
	// numberedName is such as Route 66.
	numberedName = regexp.MustCompile(`^\pL+ \d{1,4}$`)
	// signOff has the words with which reports end, and no record begins.
	signOff = regexp.MustCompile(`(?i)^\W*(eof\W*$|end\W+of\W+(report|file|data|list|export)\b|page \d|` +
		`(report )?(generated|printed|exported|created|prepared) (by|on|at)\b|confidential(\W*$| information\b)|` +
		`copyright (\(c\)|©|\d{4})|\d+ (row|record)\(?s?\)? (selected|affected|returned|exported))|^©`)
)

// footerFinder gives a fault to the rows that are a report's words and not
// records, which would otherwise become keys.
type footerFinder struct {
	records record.Reader
	// first is the position of the first named cell, and columns counts those.
	first, columns int
	// shapes has the shapes of the first cells in the sample's records, and kinds their union.
	shapes []shape
	kinds  shape
	totals totalFinder
	// held has the rows that were read ahead, and err what followed them.
	held []record.Record
	err  error
}

func newFooterFinder(records record.Reader, places []int, totals totalFinder) *footerFinder {
	f := &footerFinder{records: records, totals: totals}
	body := totals.sample
	for i, place := range slices.Backward(places) {
		if place != unnamed {
			f.first = i
			f.columns++
		}
	}
	// The end of a short file's sample is its footer, which must not vouch for itself.
	for i, cells := range body {
		label, rest := f.split(cells)
		isRecord := filled(rest, 1) > 0 || f.columns == 1 && 2*i+1 < len(body)
		if isRecord && !totalStart.Match(label) && !bytes.HasSuffix(label, []byte(":")) {
			f.shapes = append(f.shapes, shapeOf(label))
			f.kinds |= shapeOf(label)
		}
	}
	return f
}

func (f *footerFinder) split(cells row.Row) (label row.Value, rest row.Row) {
	if len(cells) <= f.first {
		return nil, nil
	}
	return bytes.TrimSpace(cells[f.first]), cells[f.first+1:]
}

func (f *footerFinder) Read(rec *record.Record) error {
	if len(f.held) == 0 && f.err == nil {
		if err := f.next(rec); err != nil {
			return err
		}
		if !f.mayEnd(rec.Cells) {
			return nil
		}
		f.readAhead(rec)
	}
	if len(f.held) == 0 {
		return f.err
	}
	*rec, f.held = f.held[0], f.held[1:]
	return nil
}

func (f *footerFinder) next(rec *record.Record) error {
	f.totals.rows++
	return f.records.Read(rec)
}

// mayEnd reports that the row just read is part of a footer, if no record follows it.
func (f *footerFinder) mayEnd(cells row.Row) bool {
	return f.isFooter(cells) || isTotals(cells, f.columns) || f.totals.sumsUp(cells)
}

// readAhead holds rec and the rows like it that follow. If the file ends with
// them, they are its footer. A row of totals is no record wherever it stands.
func (f *footerFinder) readAhead(rec *record.Record) {
	f.held = append(f.held, rec.Clone())
	for more := true; more && len(f.held) <= maxFooterRows; {
		f.err = f.next(rec)
		if f.err != nil {
			break
		}
		f.held = append(f.held, rec.Clone())
		more = filled(rec.Cells, 2) < 2 && f.columns > 1 || f.mayEnd(rec.Cells)
	}
	for i := range f.held {
		held := &f.held[i]
		if errors.Is(f.err, io.EOF) {
			held.Fail(record.NoRecord, fmt.Sprintf("the file seems to end in a report's total or footer; add %d to "+
				"the source's footer to drop it, or set footer to 0 if the rows are records", len(f.held)))
		} else if isTotals(held.Cells, f.columns) && !f.totals.refutes(held.Cells) {
			held.Fail(record.NoRecord, "the row seems to be a total, not a record; remove it, "+
				"or set the source's footer to the number of last rows to drop, or to 0 to load this one")
		}
	}
}

// isFooter reports a row that says something in words, in a column whose values do not.
func (f *footerFinder) isFooter(cells row.Row) bool {
	label, rest := f.split(cells)
	if len(label) == 0 {
		return false
	}
	if isClosingRule(label, rest) {
		return true
	}
	endsInColon := label[len(label)-1] == ':'
	alone := filled(rest, 1) == 0
	if !alone && !endsInColon && !mayBeTotal(label) || len(f.shapes) == 0 {
		return false
	}
	s := shapeOf(label)
	// Where there are few columns, a record with one value is ordinary.
	wide := f.columns > 2
	switch {
	case alone && f.columns > 1 && signOff.Match(label):
		return true
	case slices.Contains(f.shapes, s) || s&hasLetter == 0:
		return alone && totalLabel.Match(label)
	case totalStart.Match(label):
		// Total is also the name of a company.
		return areSums(rest) && (alone || f.kinds&hasLetter == 0 || s&hasColon != 0 || label[0]|0x20 == 'g')
	case !alone:
		return endsInColon && (!wide || filled(cells, -1) < f.columns)
	case f.columns == 1:
		return f.kinds&hasSpace == 0 && rowCount.Match(label)
	case f.kinds&hasLetter == 0:
		return s&hasSpace != 0 || wide && s&hasDigit == 0
	case numberedName.Match(label):
		return sumWord.Match(label)
	}
	return s&hasSpace != 0 && s&(hasDigit|hasColon) != 0 && (wide || f.kinds&hasSpace == 0)
}

// isClosingRule reports the line that is drawn under a table.
func isClosingRule(label row.Value, rest row.Row) bool {
	isText := func(cell row.Value) bool { return len(bytes.Trim(cell, "-=+ ")) > 0 }
	drawn := bytes.HasPrefix(label, []byte("---")) || bytes.HasPrefix(label, []byte("==="))
	return drawn && !isText(label) && !slices.ContainsFunc(rest, isText)
}
