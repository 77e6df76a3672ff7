package intake

import (
	"context"
	"fmt"
	"time"

	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/engine/schema"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/source"
)

// Spec says what to make of the rows.
type Spec struct {
	Layout *schema.Layout
	Zone   *time.Location
	// Deletes is the setting deleted_when.
	Deletes source.Deletes
	// SnapshotColumn has a stacked source's times.
	SnapshotColumn string
	// TimeSetting names, for messages, the setting that gives rows their time. The default is effective_at.
	TimeSetting string
	// OnlyKeys means that nothing but each row's Key is wanted. That is nil if it cannot be read.
	OnlyKeys bool
	// MemoBytes is how much memory may go to remembering rows, for parts that are snapshots of one source.
	MemoBytes int64
	// Hides means that some of the sources' columns must be shown nowhere.
	Hides bool
	// Target is the server that reads the types that Go does not.
	Target *pg.Database
	// NarrowEncoding means that the target's encoding is not UTF8, so that it may lack characters.
	NarrowEncoding bool
	// Unpadded has the positions of the layout's columns in which a character(n) loses its trailing spaces.
	Unpadded map[int]bool
}

// Part is one source of a run.
type Part struct {
	source.Info
	// Reader is nil for a source that has been closed, to be opened again by Open.
	Reader source.Reader
	Open   func(context.Context) (source.Reader, error)
}

// Place names a row of the part for messages.
func (p *Part) Place(line int64) string {
	if p.Live {
		return fmt.Sprintf("%s, row %d", p.Name, line)
	}
	return fmt.Sprintf("%s, line %d", p.Name, line)
}

// CanTie reports whether the part may have rows that nothing puts in order. A file's are in the order of its lines.
func (p *Part) CanTie() bool { return p.Live || !p.Ordered }

// Close closes the part's reader, if it is open.
func (p *Part) Close() {
	if p.Reader != nil {
		_ = p.Reader.Close() // it was only read
		p.Reader = nil
	}
}

// lastTime returns the first time that is too late to start a version.
func (s *Spec) lastTime() row.Time {
	last := row.TimeOf(time.Date(9999, 12, 31, 0, 0, 0, 0, time.UTC))
	for _, open := range s.Layout.Table.OpenEnds {
		t, err := row.ParseTime(row.Text(open), nil)
		if err == nil && t != history.Open {
			last = min(last, t)
		}
	}
	return last
}
