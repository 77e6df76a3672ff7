package dynlookup

import (
	"errors"
	"regexp"
	"strings"
	"time"

	"github.com/dimload/dimload/scd/row"
)

var clockType = regexp.MustCompile(`^time(\(\d\))?( without time zone)?$`)

// isClock reports a time of day without a zone. As PostgreSQL prints them, these sort as text.
func isClock(t row.Type) bool { return t.Kind == row.KindOther && clockType.MatchString(t.Name) }

// appendClock appends a time of day as PostgreSQL prints it.
func appendClock(dst []byte, v row.Value) ([]byte, error) {
	text := strings.ToUpper(strings.TrimSpace(string(v)))
	if text == "24:00" || text == "24:00:00" {
		return append(dst, "24:00:00"...), nil
	}
	for _, layout := range [...]string{time.TimeOnly, "15:04", "3:04:05 PM", "3:04 PM"} {
		if at, err := time.Parse(layout, text); err == nil {
			return at.AppendFormat(dst, "15:04:05.999999999"), nil
		}
	}
	return dst, errors.New("not a time of day; write one such as 14:30:00 or 2:30 PM")
}
