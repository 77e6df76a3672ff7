package scd

import (
	"fmt"
	"strings"
	"time"

	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/scd/row"
)

// ParseTime reads a date or a time as the loader does. One without a zone is in
// the given zone, or in UTC if that is nil.
func ParseTime(text string, zone *time.Location) (time.Time, error) {
	t, err := row.ParseTime(row.Text(text), &row.Format{Zone: zone})
	if err != nil {
		// A source's settings are no help with a time that someone typed.
		if reason, _, _ := strings.Cut(err.Error(), ";"); strings.Contains(err.Error(), "date_format") {
			return time.Time{}, fmt.Errorf("%q: %s; write it as 2024-01-31 or 2024-01-31T14:00:00Z", text, reason)
		}
		return time.Time{}, fmt.Errorf("%q: %w", text, err)
	}
	if t == history.Never || t == history.Open {
		return time.Time{}, fmt.Errorf("%q is not a point in time; write one such as 2024-01-31 or 2024-01-31T14:00:00Z", text)
	}
	return t.Time(), nil
}
