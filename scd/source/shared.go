package source

import (
	"errors"
	"io"
)

// ErrRewritten means that a table was emptied or replaced just as it was opened, so that
// its rows cannot be seen as they were at one moment. Opening the sources again will do.
var ErrRewritten = errors.New("a table was emptied or replaced as it was being opened; load it again")

// Shared is what the sources of one list have in common, so that
// those in one database are read in one snapshot. The zero Shared is empty.
type Shared struct{ snapshots map[string]io.Closer }

// Snapshot returns what an earlier source has left for its database, or nil.
func (s *Shared) Snapshot(database string) io.Closer { return s.snapshots[database] }

// Keep leaves a snapshot for the later sources in a database.
func (s *Shared) Keep(database string, snapshot io.Closer) {
	if s.snapshots == nil {
		s.snapshots = map[string]io.Closer{}
	}
	s.snapshots[database] = snapshot
}

// Close ends the snapshots.
func (s *Shared) Close() {
	for _, snapshot := range s.snapshots {
		_ = snapshot.Close() // it was only read
	}
	s.snapshots = nil
}
