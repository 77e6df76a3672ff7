package source

import "github.com/dimload/dimload/scd/row"

// Capturer is a Source whose changes may be taken from its database's log.
// A source that wraps another passes the question on.
type Capturer interface {
	// Captures reports whether they are.
	Captures() bool
}

// Captures reports whether a source's changes are taken from its database's log.
func Captures(s Source) bool {
	capturer, ok := s.(Capturer)
	return ok && capturer.Captures()
}

// Log tells what the current row of a captured source stands for.
type Log interface {
	// Change describes what Next last returned.
	Change() Change
	// SetFiltered says whether a filter drops that row, which is then passed on for its key alone.
	SetFiltered(bool)
}

// Change is a row of a captured source.
type Change struct {
	Kind ChangeKind
	// At is the time of its commit, and Transaction counts the commits of one read from 1.
	// Transaction is 0 for a row that was read from the table itself.
	At          row.Time
	Transaction uint32
}

// ChangeKind says what a Change means for its key.
type ChangeKind uint8

// The kinds of change. Of all but Present, only the key counts.
const (
	// Present is a row as it was inserted or updated.
	Present ChangeKind = iota
	// Gone is a row that was deleted, or that has got another key.
	Gone
	// Filtered is a row that a filter does not keep.
	Filtered
	// Unknown is a row that leaves its key as it was before the transaction, as one does whose long value is lost.
	Unknown
)
