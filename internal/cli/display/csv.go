package display

import (
	"encoding/csv"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/dimload/dimload/scd/row"
)

// CSV writes rows that a spreadsheet opens as data: text that it would run as a
// formula gets a leading apostrophe, and numbers stay as they are.
type CSV struct {
	out      *csv.Writer
	terminal bool
	record   []string
}

// CSV starts CSV output, which must end with Flush.
func (s *Stream) CSV() *CSV { return &CSV{out: csv.NewWriter(s), terminal: s.Terminal} }

// Write writes one row, or a header made by row.Of. NULL is an empty cell.
func (c *CSV) Write(values row.Row) error {
	// One string per row, which the cells share.
	var joined strings.Builder
	for _, v := range values {
		joined.Write(v)
	}
	rest := joined.String()
	c.record = c.record[:0]
	for _, v := range values {
		text := rest[:len(v)]
		rest = rest[len(v):]
		if isFormula(text) {
			text = "'" + text
		}
		if c.terminal {
			text = Text(text)
		}
		c.record = append(c.record, text)
	}
	return c.out.Write(c.record)
}

// Flush writes what is buffered.
func (c *CSV) Flush() error {
	c.out.Flush()
	return c.out.Error()
}

var signedNumber = regexp.MustCompile(`^[-+](?:[\d.,]*\d[.,]?(?:[eE][-+]?\d+)?%?|[Ii]nfinity)?$`)

func isFormula(text string) bool {
	text = strings.TrimFunc(text, unicode.IsSpace)
	first, _ := utf8.DecodeRuneInString(text)
	// East Asian spreadsheets take the full-width signs too.
	return strings.ContainsRune("=+-@＝＋－＠", first) && !signedNumber.MatchString(text)
}
