package file

import (
	"bytes"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/dimload/dimload/scd/row"
)

const (
	// sumTolerance allows for a total that is rounded to cents.
	sumTolerance = 0.00501
	// plainSum is the least sum that a record is unlikely to equal by chance.
	plainSum = 50
)

var (
	totalLabel = regexp.MustCompile(`(?i)^(grand )?totals? ?:?$`)
	totalStart = regexp.MustCompile(`(?i)^(grand )?totals?\b`)
	// sumWord may also begin a record, so it counts only beside a number that adds up.
	sumWord = regexp.MustCompile(`(?i)^\W*(((grand|sub|report)[ -]?)?tota(l[es]?|al|lt|ux)|sum(m?[ae])?|som(me|a)?|` +
		`gesamt\w*|all|overall|count|records|rows)\b\W*`)
	countLabel = regexp.MustCompile(`(?i)^\W*(totals?|(record |row )?count|records|rows|trailer|trl|footer|eof)\W*$`)
)

// totalFinder tells a row of totals by its numbers. It adds up only the sample,
// so that the other rows cost nothing.
type totalFinder struct {
	sample       []row.Row
	decimalComma bool
	// rows counts the rows that were read, the current one included.
	rows int
}

// sumsUp reports that the current row is a label, then the sums or the count of the rows above.
func (t *totalFinder) sumsUp(cells row.Row) bool {
	at := slices.IndexFunc(cells, func(cell row.Value) bool { return len(cell) > 0 })
	sampled := t.rows <= len(t.sample)
	if at < 0 || t.rows < 2 || !sampled && !mayBeTrailer(cells[at]) {
		return false
	}
	label := bytes.TrimSpace(cells[at])
	numbers := filled(cells[at+1:], -1)
	if numbers == 0 || shapeOf(label)&hasLetter == 0 || !areSums(cells[at+1:]) {
		return false
	}
	if countLabel.Match(label) && t.hasCount(cells) {
		return true
	}
	if !sampled {
		return totalLabel.Match(label)
	}
	sums, least := t.matchSums(cells, t.sample[:t.rows-1])
	word := sumWord.Find(label)
	if word != nil && sums > 0 && t.rows > 2 {
		// All Saints may be third by chance.
		return len(word) == len(label) || sums > 1 || least >= plainSum
	}
	// Under any other label, only several sums of several rows rule out chance.
	return sums == numbers && sums > 1 && t.rows > 3 && least >= plainSum
}

// refutes reports a row of the sample in which nothing is a sum of rows just above it.
func (t *totalFinder) refutes(cells row.Row) bool {
	end := slices.IndexFunc(t.sample, func(other row.Row) bool {
		return slices.EqualFunc(cells, other, func(a, b row.Value) bool { return bytes.Equal(a, b) })
	})
	for start := range end {
		sums, _ := t.matchSums(cells, t.sample[start:end])
		if sums > 0 {
			return false
		}
	}
	return end > 0
}

// matchSums counts the cells that are their column's sum over rows, and returns the least of them.
func (t *totalFinder) matchSums(cells row.Row, rows []row.Row) (sums int, least float64) {
	least = math.Inf(1)
	for i, cell := range cells {
		total := t.amount(cell)
		if total == 0 {
			continue
		}
		sum := 0.0
		for _, above := range rows {
			if i < len(above) {
				sum += t.amount(above[i])
			}
		}
		if math.Abs(sum-total) < sumTolerance {
			sums++
			least = min(least, math.Abs(total))
		}
	}
	return sums, least
}

// hasCount reports a row whose one number is how many rows are above it.
func (t *totalFinder) hasCount(cells row.Row) bool {
	isCount := func(cell row.Value) bool { return t.amount(cell) == float64(t.rows-1) }
	return filled(cells, 3) == 2 && slices.ContainsFunc(cells, isCount)
}

// amount reads a number loosely, as a report prints it. Anything else is 0.
func (t *totalFinder) amount(cell row.Value) float64 {
	text := strings.Map(func(c rune) rune {
		switch {
		case c == '(':
			return '-'
		case c == ',' && t.decimalComma:
			return '.'
		case c == '.' && t.decimalComma, strings.ContainsRune(",) \u00a0\u202f'$€£¥%", c):
			return -1
		}
		return c
	}, string(cell))
	number, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return 0
	}
	return number
}

// mayBeTotal spares most rows the regular expressions.
func mayBeTotal(label []byte) bool { return startsWith(label, "total") || startsWith(label, "grand") }

// mayBeTrailer is mayBeTotal, and the labels of a count of rows.
func mayBeTrailer(label []byte) bool {
	return label[0] >= 'A' &&
		(mayBeTotal(label) || startsWith(label, "trailer") || startsWith(label, "trl") || startsWith(label, "count"))
}

func startsWith(label []byte, word string) bool {
	return len(label) >= len(word) && label[0]|0x20 == word[0] && bytes.EqualFold(label[:len(word)], []byte(word))
}

// isTotals reports a row of the word "Total", then only sums and gaps.
func isTotals(cells row.Row, columns int) bool {
	first := slices.IndexFunc(cells, func(cell row.Value) bool { return len(cell) > 0 })
	if first < 0 || !mayBeTotal(cells[first]) || !totalLabel.Match(bytes.TrimSpace(cells[first])) {
		return false
	}
	sums := filled(cells[first+1:], -1)
	return sums > 0 && 1+sums < columns && areSums(cells[first+1:])
}

func areSums(cells row.Row) bool {
	return !slices.ContainsFunc(cells, func(cell row.Value) bool {
		return !isBlank(cell) && !startsNumber(bytes.TrimLeft(cell, " $€£¥"))
	})
}
