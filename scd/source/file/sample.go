package file

import (
	"errors"
	"io"
	"slices"

	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/source/file/internal/record"
)

// sampleRows is how many rows are searched for the header.
const sampleRows = 100

// sample is the first rows of one reading of a file: with one separator, or of
// one sheet. Blank rows and the footer are left out.
type sample struct {
	rows  []row.Row
	lines []int64
	bytes int
	// header is the position of the header in rows. If keyed, that row has the
	// key's names. Otherwise it is a guess.
	header int
	keyed  bool
	// err is what ended the sample early.
	err error
}

func (r *reader) takeSample(records record.Reader, key [][]string) *sample {
	s, rec := new(sample), &r.record
	records = withoutFooter(records, r.settings.Footer)
	given := int64(r.settings.Header)
	for most := 0; len(s.rows) < sampleRows && s.bytes < record.MaxSample; {
		if err := records.Read(rec); err != nil {
			s.end(err)
			break
		}
		for _, cell := range rec.Cells {
			s.bytes += len(cell) + 1
		}
		n := filled(rec.Cells, -1)
		if n == 0 || rec.Line < given {
			continue
		}
		// A title may be the name of the key, but the header is the fuller row.
		eligible := n > most && len(rec.Faults) == 0 && (given == 0 || rec.Line == given)
		if eligible && len(key) > 0 && len(lacking(namesOf(spellings(rec.Cells)), key)) == 0 {
			s.header, s.keyed, most = len(s.rows), true, n
		}
		s.rows, s.lines = append(s.rows, rec.Cells.Clone()), append(s.lines, rec.Line)
	}
	if !s.keyed && given == 0 && len(s.rows) > 0 {
		s.header = s.guessHeader()
	}
	return s
}

// end notes why there are no more rows.
func (s *sample) end(err error) {
	switch {
	case errors.Is(err, io.EOF):
	case errors.Is(err, record.ErrSample) && len(s.rows) > 0:
		s.bytes += record.MaxSample // so that the estimate of the file's rows allows for the long one
	default:
		s.err = err
	}
}

// body returns the rows under the header.
func (s *sample) body() []row.Row { return s.rows[s.header+1:] }

// used returns the positions that are filled in any row of the usual length.
func (s *sample) used() []int {
	usual, lengths := 0, map[int]int{}
	for _, cells := range s.rows {
		lengths[len(cells)]++
		if lengths[len(cells)] >= lengths[usual] {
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

// guessHeader finds the header without a key, in a sample that has rows. It is
// the first row to fill every column in use, unless that one has numbers and an
// earlier row fills most of them.
func (s *sample) guessHeader() int {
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
		case n == len(used) && (likely < 0 || !slices.ContainsFunc(cells, startsNumber)):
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
	if len(s.rows) == 0 && errors.Is(s.err, record.ErrColumns) {
		return []int{1, sampleRows}
	}
	if len(s.rows) == 0 {
		return nil
	}
	header := s.rows[s.header]
	width := filled(header, -1)
	if s.keyed {
		return []int{2, width, len(header)}
	}
	alike := 1
	for _, cells := range s.body() {
		if len(cells) == len(header) || len(cells) > len(header) && filled(cells[len(header):], 1) == 0 {
			alike++
		}
	}
	if width > 1 && 2*alike > len(s.body()) {
		return []int{1, alike, width}
	}
	return []int{0}
}

// best returns the position of the first sample with the most merit.
func best(samples []*sample) int {
	byMerit := func(a, b *sample) int { return slices.Compare(a.merit(), b.merit()) }
	return slices.Index(samples, slices.MaxFunc(samples, byMerit))
}
