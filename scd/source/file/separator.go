package file

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/source/file/internal/record"
)

const (
	// maxSigns is how many signs on each side of a separator are looked at.
	maxSigns = 4
	// valueSigns begin or end ordinary names and values, as in $5, 12% and (note).
	valueSigns = `$€£¥%°#@+-_./'"()[]{}<>?`
)

// isSign reports a character that could be part of a separator.
func isSign(c rune) bool {
	return !unicode.In(c, unicode.Letter, unicode.Number, unicode.Mark, unicode.White_Space)
}

// checkSeparator refuses a sample whose header and rows show that the true
// separator is another than the one with which it was read.
func (s *sample) checkSeparator(used string) error {
	if len(s.rows) == 0 {
		return nil
	}
	header := s.rows[s.header]
	candidates := widerSeparators(header, used)
	if len(header) == 1 && !s.keyed {
		candidates = signsWithin(string(header[0]))
	}
	for _, candidate := range candidates {
		if !s.splitsAt(candidate, used) {
			continue
		}
		setting := fmt.Sprintf("separator to %q", candidate)
		if candidate == "'"+used+"'" {
			setting = `quote to "'"`
		}
		return record.AtLine(s.lines[s.header], fmt.Errorf(
			"%q stands between the cells of the header and of the rows; set the source's %s", candidate, setting))
	}
	return nil
}

// widerSeparators returns the header's first separator with some of the signs beside it, widest first.
func widerSeparators(header row.Row, used string) []string {
	if len(header) < 2 {
		return nil
	}
	inRun := func(c rune) bool { return isSign(c) || c == '\t' }
	first, rest := string(header[0]), joined(header[1:], used)
	before := []rune(first[len(strings.TrimRightFunc(first, inRun)):])
	after := []rune(rest[:len(rest)-len(strings.TrimLeftFunc(rest, inRun))])
	var wider []string
	for i := min(len(before), maxSigns); i >= 0; i-- {
		for j := min(len(after), maxSigns); j >= 0; j-- {
			left, right := string(before[len(before)-i:]), string(after[:j])
			onBothSides := i > 0 && j > 0 && strings.Trim(left+right, used) != ""
			if onBothSides || strings.Trim(left+right, used+valueSigns) != "" {
				wider = append(wider, left+used+right)
			}
		}
	}
	return wider
}

// signsWithin returns the first run of signs in a header of one cell, unless it is part of a name.
func signsWithin(header string) []string {
	runs := strings.FieldsFunc(strings.TrimFunc(header, isSign), func(c rune) bool { return !isSign(c) })
	i := slices.IndexFunc(runs, func(run string) bool { return len(run) > 1 || !strings.Contains(valueSigns, run) })
	if i < 0 {
		return nil
	}
	return runs[i : i+1]
}

// splitsAt reports that candidate splits the header and most rows alike, and leaves no used separator in the header.
func (s *sample) splitsAt(candidate, used string) bool {
	header := joined(s.rows[s.header], used)
	if strings.Contains(strings.ReplaceAll(header, candidate, ""), used) {
		return false
	}
	alike := 0
	for _, cells := range s.body() {
		if strings.Count(joined(cells, used), candidate) == strings.Count(header, candidate) {
			alike++
		}
	}
	return alike > 0 && 2*alike >= len(s.body())
}

func joined(cells row.Row, separator string) string {
	var line bytes.Buffer
	for i, cell := range cells {
		if i > 0 {
			line.WriteString(separator)
		}
		line.Write(cell)
	}
	return line.String()
}
