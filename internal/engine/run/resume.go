package run

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/dimload/dimload/checksum"
	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/engine/intake"
	"github.com/dimload/dimload/internal/postgres/ledger"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/scdtype"
	"github.com/dimload/dimload/scd/source"
)

// Reasons for reading everything that watermarks and transaction ids share.
const (
	reasonAsked = "a full read was asked for"
	reasonLate  = "the load's time is before an earlier load's"
	reasonDue   = "full_every has passed"
	reasonBasis = "the settings, the columns or a lookup's rows have changed"
)

const defaultFullEvery = 7 * 24 * time.Hour

// tracking returns what to ask of a database source, or nil if the load reads its past.
func (in *Input) tracking() *source.Tracking {
	if in.sources.Backfill {
		return nil
	}
	return &source.Tracking{Watermark: in.sources.Settings.WatermarkNames(), Addresses: in.sources.MaxRejects > 0}
}

// resume decides which rows of the open sources to read.
func (in *Input) resume(ctx context.Context, r *Run) (err error) {
	if in.Captured() {
		return in.resumeLog(ctx, r)
	}
	in.reading = scdtype.Reading{Method: scdtype.MethodFull, Reason: "only a table or a query can be read in part"}
	in.trackers = make([]*tracker, len(in.Parts))
	for i, part := range in.Parts {
		if part.Cursor != nil && part.Reader != nil && (part.Basis != nil || !part.Computed) {
			in.trackers[i] = &tracker{Reader: part.Reader, cursor: part.Cursor, keepTokens: in.sources.MaxRejects > 0}
			part.Reader = in.trackers[i]
		}
	}
	switch {
	case in.sources.Backfill:
		in.reading.Reason = "a backfill reads all of its snapshots"
		return nil
	case !slices.ContainsFunc(in.trackers, func(t *tracker) bool { return t != nil }):
		return nil
	}
	in.targetMoment, in.ownTransaction = r.moment, r.ownTransaction
	if in.sources.Watermark.Column != "" {
		err = in.resumeWatermarks(r.Table.Ledger.State.Watermarks)
	} else {
		err = in.resumeChanges(ctx, r)
	}
	for i, t := range in.trackers {
		if t != nil && t.extent == source.Recent {
			t.held = in.sources.NeedsKeys || in.changes != nil
			in.Parts[i].Rows = 0 // nothing tells how many are recent
		}
	}
	return err
}

func (in *Input) resumeWatermarks(stored []ledger.Watermark) (err error) {
	stored = append(slices.Clip(stored), make([]ledger.Watermark, len(in.Parts))...)
	for i, t := range in.trackers {
		if t == nil {
			continue
		}
		if in.reading.Reason, err = in.resumeWatermark(in.Parts[i], t, stored[i]); err != nil {
			return err
		}
	}
	if slices.ContainsFunc(in.trackers, isPartial) {
		in.reading = scdtype.Reading{Method: scdtype.MethodWatermark}
	}
	return nil
}

func isPartial(t *tracker) bool { return t != nil && t.extent == source.Recent }

// basis digests all that decides what becomes of a part's rows, but for the rows themselves.
func (in *Input) basis(part *intake.Part) (basis source.Basis) {
	if part.Basis != nil {
		basis = part.Basis()
	}
	text := fmt.Appendf(nil, "%s %s %q %q %v", basis.Digest, in.sources.Digest, part.Name, part.Selection, part.Columns)
	for _, c := range in.Layout.Table.Values {
		text = fmt.Appendf(text, " %q %s", c.Name, c.Type)
	}
	// A column that was dropped and added again has lost its values.
	text = fmt.Append(text, in.Layout.Table.DroppedColumns)
	basis.Digest = checksum.Of(text).String()
	return basis
}

// changesTable reports whether the load must alter the table, or compare all of its rows afresh.
func (in *Input) changesTable() bool {
	l := in.Layout
	return l.Grown || l.Stale || len(l.Table.Changes()) > 0 || !l.Trusted && l.Table.Checksum != ""
}

func (in *Input) isFullDue(last time.Time) bool {
	every := cmp.Or(in.sources.FullEvery, defaultFullEvery)
	return every > 0 && in.now.Sub(last) >= every
}

// Method returns how the rows are chosen.
func (in *Input) Method() scdtype.Method { return in.reading.Method }

// Partial reports whether the load leaves any of its sources' rows out.
func (in *Input) Partial() bool { return in.reading.Method != scdtype.MethodFull }

// report returns how the sources were read, once they have ended.
func (in *Input) report() scdtype.Reading {
	reading := in.reading
	for i, t := range in.trackers {
		if t != nil {
			reading.Fetched += t.fetched
		} else {
			reading.Fetched += in.readOf[i]
		}
	}
	return reading
}

// WarnOfMissed adds a warning if a full read has changed keys whose rows a partial one would have left out.
func (in *Input) WarnOfMissed(keys int64, result *scdtype.Result) {
	if keys <= 0 {
		return
	}
	cause := "their transaction ids did not show it; unless rows were edited by hand, set full_every lower and report this"
	if in.sources.Watermark.Column != "" {
		cause = "their watermark had not grown; make it grow with every change, or raise look_back"
	}
	result.Warnings = append(result.Warnings, fmt.Sprintf("the full read found %d changed keys that earlier loads missed, as %s", keys, cause))
}

// ReadAllNext has the next load read everything, for a reason that this one has found.
func (in *Input) ReadAllNext(reason string) { in.obstacle = cmp.Or(in.obstacle, reason) }

// rememberWatermarks returns the watermarks after this load, given those from before it.
func (in *Input) rememberWatermarks(before []ledger.Watermark) ([]ledger.Watermark, error) {
	marks := make([]ledger.Watermark, len(in.trackers))
	tracked := false
	for i, t := range in.trackers {
		if t == nil || t.watermark == nil {
			continue
		}
		rejected, err := t.rejectedTokens()
		if err != nil {
			return nil, err
		}
		moment := t.cursor.Signs().Moment
		marks[i], tracked = t.watermark.next(rejected, moment, in.ownOn(moment)), true
		if in.obstacle != "" {
			marks[i].Basis = ""
		}
	}
	if !tracked {
		// This load may have changed keys whose rows are behind the watermarks.
		marks = slices.Clone(before)
		for i := range marks {
			marks[i].Basis = ""
		}
	}
	return marks, nil
}

// ownOn returns the load's transaction, if it has an id on the server of a moment.
func (in *Input) ownOn(moment source.Moment) uint64 {
	if moment.Server != in.targetMoment.Server {
		return 0
	}
	return in.ownTransaction
}

// Missed returns how many of so many changed rows, at least, a partial read would have left out.
func (in *Input) Missed(changed int64) int64 { return changed - (in.read - in.behind) }

// isBefore reports whether the load was given a time before a dimension's last load.
func (in *Input) isBefore() bool {
	if in.options.At.IsZero() || in.lastLoad == history.Never {
		return false
	}
	return in.Layout.Clock(in.sources.Zone).Cut(row.TimeOf(in.options.At)) < in.lastLoad
}
