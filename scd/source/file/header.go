package file

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/source"
	"github.com/dimload/dimload/scd/source/file/internal/record"
)

// The header must be within this many rows and bytes of the start.
const (
	sampleRows  = 100
	sampleBytes = 1 << 20
)

// maxName spares the work of making a name of a huge cell. It is far past
// PostgreSQL's own limit.
const maxName = 4096

var errEmpty = errors.New("the file is empty, without even a header; check the export that made it")

// sample is the first rows of one reading of a file: with one separator, or of
// one sheet. Blank rows are left out.
type sample struct {
	rows  []row.Row
	lines []int64
	bytes int
	// header is the position in rows of the row with the key, or -1.
	header int
	// err is what ended the sample early.
	err error
}

func takeSample(records record.Reader, rec *record.Record, key [][]string) *sample {
	s := &sample{header: -1}
	for most := 0; len(s.rows) < sampleRows && s.bytes < sampleBytes; {
		if err := records.Read(rec); err != nil {
			if !errors.Is(err, io.EOF) {
				s.err = err
			}
			break
		}
		for _, cell := range rec.Cells {
			s.bytes += len(cell) + 1
		}
		n := filled(rec.Cells, -1)
		if n == 0 {
			continue
		}
		// A title may be the name of the key, but the header is the fuller row.
		if n > most && len(key) > 0 && len(rec.Faults) == 0 && len(lacking(namesOf(rec.Cells), key)) == 0 {
			s.header, most = len(s.rows), n
		}
		s.rows, s.lines = append(s.rows, rec.Cells.Clone()), append(s.lines, rec.Line)
	}
	return s
}

// namesOf returns a header's column names, with "" for a blank cell.
func namesOf(header row.Row) []string {
	names := make([]string, len(header))
	for i, cell := range header {
		if names[i] = row.Name(string(cell[:min(len(cell), maxName)])); names[i] == "" && !isBlank(cell) { // such as "#"
			names[i] = fmt.Sprint("column_", i+1)
		}
	}
	return names
}

// lacking returns the first name of each key column that is not among names.
func lacking(names []string, key [][]string) []string {
	var absent []string
	for _, aliases := range key {
		if len(aliases) > 0 && !slices.ContainsFunc(aliases, func(alias string) bool {
			name := row.Name(alias)
			return name != "" && slices.Contains(names, name)
		}) {
			absent = append(absent, aliases[0])
		}
	}
	return absent
}

// used returns the positions that are filled in any row of the usual length.
func (s *sample) used() []int {
	usual, lengths := 0, map[int]int{}
	for _, cells := range s.rows {
		if lengths[len(cells)]++; lengths[len(cells)] >= lengths[usual] {
			usual = len(cells)
		}
	}
	var used []int
	for i := range usual {
		if slices.ContainsFunc(s.rows, func(cells row.Row) bool { return len(cells) == usual && !isBlank(cells[i]) }) {
			used = append(used, i)
		}
	}
	return used
}

// guess finds the header without a key, in a sample that has rows. It is the
// first row to fill every column in use, unless that one has numbers and an
// earlier row fills most of them.
func (s *sample) guess() int {
	used := s.used()
	likely := -1
	for at, cells := range s.rows {
		n := 0
		for _, i := range used {
			if i < len(cells) && !isBlank(cells[i]) {
				n++
			}
		}
		switch {
		case n == len(used) && (likely < 0 || !slices.ContainsFunc(cells, func(cell row.Value) bool { return startsNumber(cell) })):
			return at
		case n == len(used):
			return likely
		case likely < 0 && 2*n > len(used):
			likely = at
		}
	}
	return max(likely, 0)
}

// merit ranks the readings of a file by how much they look like a table.
func (s *sample) merit() []int {
	if s.header >= 0 {
		return []int{2, filled(s.rows[s.header], -1), len(s.rows[s.header])}
	}
	if len(s.rows) == 0 && errors.Is(s.err, record.ErrColumns) {
		return []int{1, sampleRows}
	}
	if len(s.rows) == 0 {
		return nil
	}
	at, alike := s.guess(), 0
	for _, cells := range s.rows[at:] {
		if len(cells) == len(s.rows[at]) {
			alike++
		}
	}
	if width := filled(s.rows[at], -1); width > 1 && 2*alike >= len(s.rows)-at {
		return []int{1, alike, width}
	}
	return []int{0}
}

// best returns the position of the first sample with the most merit.
func best(samples []*sample) int {
	return slices.Index(samples, slices.MaxFunc(samples, func(a, b *sample) int { return slices.Compare(a.merit(), b.merit()) }))
}

// useHeader takes the columns from a sample, and reads r.records, which is at
// its start, past the header.
func (r *reader) useHeader(s *sample, req source.Request) error {
	switch {
	case s.header < 0 && s.err != nil && (len(req.Key) > 0 || len(s.rows) == 0):
		return s.err
	case len(s.rows) == 0:
		return errEmpty
	}
	at := s.header
	if at < 0 {
		at = s.guess()
	}
	header, line := s.rows[at], s.lines[at]
	for i, cell := range header {
		if r.checkText(cell) != nil || bytes.IndexByte(cell, 0) >= 0 {
			return record.AtLine(line, errEncoding)
		}
		header[i] = bytes.TrimSpace(cell)
	}
	if err := r.useNames(namesOf(header), req); err != nil {
		return record.AtLine(line, err)
	}
	r.header = header[:r.width]
	for r.record.Line = 0; r.record.Line < line; {
		if err := r.records.Read(&r.record); err != nil {
			return err
		}
	}
	return nil
}

// useNames makes a column of each name but "".
func (r *reader) useNames(names []string, req source.Request) error {
	if absent := lacking(names, req.Key); len(absent) > 0 {
		return fmt.Errorf("the key column %s is not found; %s; correct key, or give the column's other name with from",
			strings.Join(absent, ", "), describe(names, req.Skip))
	}
	seen := map[string]int{}
	r.places = make([]int, len(names))
	for i, name := range names {
		if r.places[i] = unnamed; name == "" {
			continue
		}
		r.places[i], r.width = len(r.info.Columns), i+1
		skip := req.Skip != nil && req.Skip(name)
		if skip {
			r.places[i] = skipped
		}
		switch first, repeated := seen[name]; {
		case !repeated:
			seen[name] = i
			r.info.Columns = append(r.info.Columns, row.Column{Name: name})
		case !skip:
			return fmt.Errorf("the name %s is repeated, in columns %d and %d; rename one, or exclude it", name, first+1, i+1)
		}
	}
	r.values = make(row.Row, len(r.info.Columns))
	return nil
}

// describe lists a header that lacks the key. Such a row may be data, so where
// columns are excluded it is shown only if skip knows some of its names.
func describe(names []string, skip func(string) bool) string {
	names = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return name == "" })
	if skip != nil && (!slices.ContainsFunc(names, skip) || !slices.ContainsFunc(names, func(name string) bool { return !skip(name) })) {
		return fmt.Sprintf("the likeliest header has %d other columns", len(names))
	}
	return fmt.Sprintf("the columns are %.500s", strings.Join(names, ", "))
}
