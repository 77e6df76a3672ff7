package upkeep

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/postgres/ledger"
	"github.com/dimload/dimload/internal/postgres/target"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/scdtype"
)

// scope decides which changes a query is about.
type scope interface {
	// candidates leads to the keys that may have such changes: by versions' IDs, and by a span of their bounds.
	candidates() (*roaring64.Bitmap, target.Span)
	// knows reports whether a version counts as one that a later version replaced.
	knows(v *version) bool
	began(key *storedKey, v *version) bool
	// ended returns when the key went after a version, if that is in scope.
	ended(key *storedKey, v *version, gapFollows bool) (at row.Time, inScope bool)
	// overwrote returns a run's time, if the values that it wrote in place are in scope.
	overwrote(run int64) (at row.Time, inScope bool)
}

func newScope(ctx context.Context, table *reading, q scdtype.ChangesQuery) (scope, error) {
	if q.Run != 0 {
		return newRunScope(ctx, table, q.Run)
	}
	return newSpanScope(ctx, table, q)
}

// boundOf returns a run's own time as a bound. Where the bounds are dates, that time is one already.
func boundOf(clock history.Clock, loaded row.Time) row.Time {
	if clock.Step == history.Day {
		return clock.Truncate(loaded)
	}
	return clock.Cut(loaded)
}

// spanScope is the changes that took effect within a span of time.
type spanScope struct {
	span    target.Span
	clock   history.Clock
	written ledger.Written
}

func newSpanScope(ctx context.Context, table *reading, q scdtype.ChangesQuery) (_ *spanScope, err error) {
	rules := &table.Layout.Rules
	s := &spanScope{span: target.Span{From: history.Never, To: history.Open}, clock: rules.Clock}
	if !q.Since.IsZero() {
		s.span.From = s.clock.Cut(row.TimeOf(q.Since))
	}
	if !q.Until.IsZero() {
		s.span.To = s.clock.Exact(row.TimeOf(q.Until))
	}
	// No bound shows when a value was overwritten, or when a key came that starts at first_start.
	s.written.Journal = ledger.NewJournal()
	if rules.Has(history.Overwrite) || rules.Has(history.Updated) || rules.FormerFirstStart != history.Never {
		s.written, err = table.Run.Table.Ledger.WrittenSince(ctx, s.clock.Moment(s.span.From))
	}
	return s, err
}

func (s *spanScope) candidates() (*roaring64.Bitmap, target.Span) {
	return roaring64.Or(s.written.Made, s.written.Touched), s.span
}

func (s *spanScope) knows(*version) bool { return true }

func (s *spanScope) began(_ *storedKey, v *version) bool { return !v.restated && s.span.Has(v.began) }

func (s *spanScope) ended(_ *storedKey, v *version, gapFollows bool) (row.Time, bool) {
	return v.End, gapFollows && s.span.Has(v.End)
}

func (s *spanScope) overwrote(run int64) (row.Time, bool) {
	loaded, stands := s.written.Times[run]
	at := boundOf(s.clock, loaded)
	return at, stands && s.span.Has(at)
}

// runScope is the changes that one run made.
type runScope struct {
	ledger.Journal
	id int64
	at row.Time
	// snapshots has the times of its snapshots, each with whether it was the first run to have one then.
	snapshots map[row.Time]bool
	// lastID is the highest surrogate key that it issued. Later runs made the versions above it.
	lastID int64
}

func newRunScope(ctx context.Context, table *reading, id int64) (*runScope, error) {
	if err := checkRun(ctx, table, id); err != nil {
		return nil, err
	}
	book := table.Run.Table.Ledger
	written, err := book.WrittenBy(ctx, id)
	if err != nil {
		return nil, err
	}
	loaded, stands := written.Times[id]
	if !stands {
		return nil, fmt.Errorf("run %d loaded another table than %s, or one that has since been emptied or replaced",
			id, table.Layout.Table)
	}
	s := &runScope{Journal: written.Journal, id: id, at: boundOf(table.Layout.Rules.Clock, loaded), lastID: math.MaxInt64}
	if !s.Made.IsEmpty() {
		s.lastID = int64(s.Made.Maximum())
	}
	s.snapshots, err = book.SnapshotTimes(ctx, id)
	return s, err
}

// checkRun says why a run has no changes to show, if there is such a reason.
func checkRun(ctx context.Context, table *reading, id int64) error {
	if !table.Run.Table.HasLedger {
		return fmt.Errorf("run %d cannot be found: there is no dimload schema, or this role may not read it", id)
	}
	found, err := ledger.Get(ctx, table.Run.Tx, id)
	switch {
	case err != nil:
		return err
	case found.Status != string(scdtype.StatusOK):
		return fmt.Errorf("run %d failed and changed nothing; `dimload runs %[1]d` shows why", id)
	case found.UndoneBy != nil:
		return fmt.Errorf("run %d was undone by run %d, so its changes are gone; `dimload runs %[1]d` has its counts",
			id, *found.UndoneBy)
	case found.Kind == ledger.KindRepair || found.Kind == ledger.KindCompact:
		return fmt.Errorf("run %d is a %s, which changes no values; `dimload runs %[1]d` has its counts", id, found.Kind)
	case found.Kind == "undo" || found.Kind == "erase":
		return fmt.Errorf("run %d is an %s, and what it removed is gone; `dimload runs %[1]d` has its counts", id, found.Kind)
	}
	return nil
}

func (s *runScope) candidates() (*roaring64.Bitmap, target.Span) {
	return roaring64.FastOr(s.Made, s.Touched, s.Closed), target.Span{}
}

func (s *runScope) knows(v *version) bool { return v.ID <= s.lastID }

// began also holds for a version that the run found to have begun earlier, and whose start it moved.
func (s *runScope) began(key *storedKey, v *version) bool {
	if s.Made.Contains(uint64(v.ID)) {
		return true
	}
	keepsFormerStart := func(e history.Event) bool {
		return e.Run == s.id && e.Kind == history.Origin && e.Version == v.ID && e.At > v.Start && e.At < v.End
	}
	moved := s.snapshots[v.Start] || v.began == v.Start && slices.ContainsFunc(key.events, keepsFormerStart)
	return moved && s.Touched.Contains(uint64(v.ID))
}

func (s *runScope) ended(key *storedKey, v *version, gapFollows bool) (row.Time, bool) {
	if !s.Closed.Contains(uint64(v.ID)) {
		return 0, false
	}
	if !s.Made.Contains(uint64(v.ID)) && !gapFollows {
		return s.at, true // a later run has filled the gap
	}
	// A late version may end at a gap that was there before the run.
	_, atSnapshot := s.snapshots[v.End]
	deletes := func(e history.Event) bool {
		return e.Run == s.id && (e.Kind == history.Deleted || e.Kind == history.Absent) && e.At == v.End
	}
	return v.End, atSnapshot || !s.Made.Contains(uint64(v.ID)) || slices.ContainsFunc(key.events, deletes)
}

func (s *runScope) overwrote(run int64) (row.Time, bool) { return s.at, run == s.id }
