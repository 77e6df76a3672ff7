package scdtype

import (
	"errors"
	"time"
)

// ChangesQuery selects changes: those of a span of time, or those of one run.
type ChangesQuery struct {
	// Since and Until keep to the changes with Since <= At < Until. Either may be zero.
	Since, Until time.Time
	// Run keeps to what that run did, whenever it took effect.
	Run int64
	// Limit, if set, is the most changes to report.
	Limit int
}

// Validate returns an error for a query that could select nothing.
func (q *ChangesQuery) Validate() error {
	switch {
	case q.Run < 0 || q.Limit < 0:
		return errors.New("ChangesQuery.Run and ChangesQuery.Limit cannot be negative")
	case q.Run != 0 && (!q.Since.IsZero() || !q.Until.IsZero()):
		return errors.New("ChangesQuery.Run cannot be combined with ChangesQuery.Since or ChangesQuery.Until")
	case !q.Until.IsZero() && !q.Until.After(q.Since):
		return errors.New("ChangesQuery.Until is not itself part of the span, so it must be later than ChangesQuery.Since")
	}
	return nil
}

// DatedChange is a key that came, changed or went at one time. Its values are never cut short.
type DatedChange struct {
	// At is when it took effect. For "overwritten" it is the time of the load.
	At time.Time `json:"at"`
	KeyChange
	// Causes names, for "changed", the columns whose new values made the version.
	Causes []string `json:"causes,omitempty"`
}

// ColumnChanges counts the versions that one column's new values made.
type ColumnChanges struct {
	Column   string `json:"column"`
	Versions int64  `json:"versions"`
	// Alone counts those among them in which no other tracked column changed.
	Alone int64 `json:"alone"`
}
