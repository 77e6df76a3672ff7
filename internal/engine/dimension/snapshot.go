package dimension

import (
	"context"
	"slices"

	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/engine/intake"
	"github.com/dimload/dimload/scd/row"
)

// snapshot is a source's state at one time: all of a plain load, or one file of a backfill.
type snapshot struct {
	at row.Time
	// closes means that the keys which it lacks are to be closed.
	closes bool
	// rerun means that an earlier run had a snapshot at this time. interleaved
	// means that one had a snapshot between this one and the one before it.
	rerun, interleaved bool
	// corrects means that it is a file of a drop folder that has changed since it was loaded.
	// formerRows is how many rows it had then, or 0 if that is not known.
	corrects   bool
	formerRows int64

	// The fields below are written as rows are routed, so the planner does not read them.

	// rows counts its rows, rejected ones too, and keys the keys that it has shown.
	rows, keys int64
	// suspended means that a rejected row's key could not be read, so that no key can be called missing.
	suspended bool
	// repeated has the observations that its unchanged rows made again.
	repeated history.Marks
}

// complete reports whether a key that the snapshot lacks is absent.
func (s *snapshot) complete() bool { return s.closes && !s.suspended }

// mark notes that a row repeated the observation that the cache holds.
func (s *snapshot) mark(v storedVersion) {
	if v.event != 0 {
		s.repeated.Events.Add(uint64(v.event))
	} else {
		s.repeated.Versions.Add(uint64(v.id))
	}
}

func (s *snapshot) unmark(v storedVersion) {
	if v.event != 0 {
		s.repeated.Events.Remove(uint64(v.event))
	} else {
		s.repeated.Versions.Remove(uint64(v.id))
	}
}

// setOwnTimes makes the snapshots of a source that is not stacked.
func (m *mapping) setOwnTimes(ctx context.Context) error {
	var times []row.Time
	switch {
	case len(m.input.Files) > 0:
		for _, file := range m.input.Files {
			times = append(times, row.TimeOf(file.At))
		}
	case !m.options.At.IsZero() && m.commits == nil:
		times = append(times, row.TimeOf(m.options.At))
	default:
		return m.setSnapshots(ctx, []row.Time{presentTime(m.clock, m.options.SharedTime.Take(m.run.Now), m.run.Table.Ledger.LastLoad)})
	}
	return m.setGivenTimes(ctx, times)
}

// setGivenTimes makes a snapshot for each of the times, which are in order.
func (m *mapping) setGivenTimes(ctx context.Context, times []row.Time) error {
	if len(times) == 0 {
		return nil
	}
	if err := m.run.CheckNotAhead(times[len(times)-1].Time()); err != nil {
		return err
	}
	cut, err := cutAll(m.clock, times)
	if err != nil {
		return err
	}
	return m.setSnapshots(ctx, cut)
}

func (m *mapping) setSnapshots(ctx context.Context, times []row.Time) error {
	earlierRuns, err := m.run.Table.Ledger.LoadTimes(ctx, times[0])
	if err != nil {
		return err
	}
	passed := 0
	for _, at := range times {
		before, rerun := slices.BinarySearch(earlierRuns, at)
		m.snapshots = append(m.snapshots, &snapshot{
			at: at, closes: m.closes, rerun: rerun, interleaved: rerun || before > passed, repeated: history.NewMarks(),
		})
		passed = before
	}
	m.tally.reset(len(times))
	if err := m.findSeenLater(ctx, times[0]); err != nil {
		return err
	}
	if slices.ContainsFunc(m.snapshots, func(s *snapshot) bool { return s.rerun }) {
		m.store.Planner.Amending, err = m.run.Table.Ledger.AmendingRuns(ctx)
	}
	return err
}

// findSeenLater sets seenLater, if the time of the first snapshot is late.
func (m *mapping) findSeenLater(ctx context.Context, first row.Time) error {
	book := m.run.Table.Ledger
	if first >= book.LastSnapshot || m.input.Layout.Rules.Dated {
		return nil
	}
	if len(m.input.Files) > 0 && !m.backfill {
		first-- // a file may replace the load of its own time
	}
	past, err := book.ReadPast(ctx)
	if err != nil {
		return err
	}
	m.seenLater = past.SeenOnlyAfter(first)
	return nil
}

// snapshotOf returns the snapshot that a row of a source that is not stacked belongs to.
func (m *mapping) snapshotOf(r *intake.Row) int {
	if len(m.input.Files) > 0 {
		return r.Part
	}
	return 0
}

// nameOf names a snapshot for messages.
func (m *mapping) nameOf(snapshot int) string {
	switch {
	case len(m.input.Files) > 0:
		return m.input.Parts[snapshot].Name
	case m.stacked:
		return "the snapshot of " + m.snapshots[snapshot].at.String()
	}
	return "the load"
}
