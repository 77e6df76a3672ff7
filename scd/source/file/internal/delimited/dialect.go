package delimited

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"
)

// EscapedNull is the cell that means NULL where backslashes escape.
const EscapedNull = `\N`

// Dialect says how a file sets its cells apart.
type Dialect struct {
	Separator string
	// Quote is the character around a cell, or 0 if there is none.
	Quote byte
	// Backslash means that a backslash makes the next character text.
	Backslash bool
	// SkipLines is how many first lines are passed over, whatever they hold.
	SkipLines int
}

// Validate reports a dialect in which one character would mean two things.
func (d Dialect) Validate() error {
	switch {
	case strings.ContainsAny(d.Separator, "\r\n") || !utf8.ValidString(d.Separator):
		return fmt.Errorf("separator is %q; write the text between two cells, without a line end", d.Separator)
	case d.Quote >= utf8.RuneSelf || d.Quote != 0 && strings.IndexByte(d.Separator, d.Quote) >= 0:
		return fmt.Errorf("separator %q and quote %q do not go together; set quote to none", d.Separator, d.Quote)
	case d.Backslash && (d.Quote == '\\' || strings.Contains(d.Separator, `\`)):
		return errors.New("escape is backslash, so separator and quote cannot have one; remove escape")
	}
	return nil
}

// isStandard reports a dialect that encoding/csv reads.
func (d Dialect) isStandard() bool {
	return len(d.Separator) == 1 && (d.Separator[0] > ' ' || d.Separator == "\t") && d.Quote == '"' && !d.Backslash
}
