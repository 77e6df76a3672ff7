package run

import (
	"context"
	"slices"

	"github.com/dimload/dimload/internal/postgres/ledger"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/scdtype"
	"github.com/dimload/dimload/scd/source"
)

// maxTransactions is how many may pass between two loads. Past that, ids may have wrapped around.
const maxTransactions = 1 << 30

// Changes is a read of only the rows that were written since the last load.
type Changes struct {
	// Last is the last load's bookmark.
	Last *ledger.Bookmark
	// Rows is how many rows the source has, and Recent how many of them were written since.
	// They are counted after the last row has been fetched.
	Rows, Recent int64
}

// Changes returns nil unless the load reads by transaction ids.
func (in *Input) Changes() *Changes { return in.changes }

// resumeChanges has the one source read by transaction ids, if that is sure to give what a full read would.
func (in *Input) resumeChanges(ctx context.Context, r *Run) error {
	t, last := in.trackers[0], r.Table.Ledger.State.Bookmark
	if in.reading.Reason = in.obstacleToChanges(r); in.reading.Reason != "" {
		in.bookmark = nil
		return nil
	}
	in.reading.Reason = in.movedSince(last)
	if in.reading.Reason != "" {
		in.seals = in.newSealCheck(r, nil)
		return in.seals.run(ctx, r.Tx)
	}

	// The seals are nearly always intact, so the load goes ahead while a second connection makes sure.
	in.seals = in.newSealCheck(r, last)
	fullIsDue := in.isFullDue(last.FullAt)
	var spare *pg.Database
	if !fullIsDue && !r.laterAttempt {
		spare = r.DB.Spare()
	}
	if spare != nil {
		in.seals.runBeside(ctx, spare)
	} else if err := in.seals.run(ctx, r.Tx); err != nil {
		return err
	}

	since := source.Since{Transaction: last.Source.Transaction, Again: last.Again, Siblings: !in.Unique()}
	switch {
	case spare == nil && !in.seals.intact:
		in.reading.Reason = "something other than a load has written to the table, or to one that it points to"
	case fullIsDue:
		in.reading.Reason = reasonDue
		t.choose(since, source.Audit)
	default:
		in.reading, in.bookmark.FullAt = scdtype.Reading{Method: scdtype.MethodChanges}, last.FullAt
		in.changes = &Changes{Last: last}
		t.choose(since, source.Recent)
		t.changes = in.changes
	}
	return nil
}

// obstacleToChanges says why no load of these sources can read by transaction ids, or begins the bookmark.
func (in *Input) obstacleToChanges(r *Run) string {
	if len(in.Parts) > 1 {
		return "there are several sources"
	}
	part, signs := in.Parts[0], in.trackers[0].cursor.Signs()
	isFact := len(r.Dimensions) > 0
	onCitus := func(t *Table) bool { return t.Catalog.OnCitus }
	switch {
	case signs.Obstacle != "":
		return signs.Obstacle
	case onCitus(r.Table) || in.Layout.Table.DistributedBy != "" || slices.ContainsFunc(r.Dimensions, onCitus):
		return "the target is a Citus table"
	case !in.Unique() && (isFact || !in.keyIsPlain()):
		return "no unique index of the source is within the key"
	case isFact && part.Filtered:
		return "`where` leaves some facts out"
	}
	basis := in.basis(part)
	in.bookmark = &ledger.Bookmark{
		Run: r.ID, Basis: basis.Digest, FullAt: in.now, Tables: signs.Tables, Columns: signs.Columns,
		Source: ledger.Horizon{Server: signs.Server, Transaction: signs.Horizon(in.ownOn(signs.Moment))},
		Target: ledger.Horizon{Server: in.targetMoment.Server, Transaction: in.targetMoment.Horizon(0)},
	}
	return basis.Obstacle
}

// keyIsPlain reports whether the source can tell by itself which of its rows share a key.
func (in *Input) keyIsPlain() bool {
	part, l := in.Parts[0], in.Layout
	for i, position := range l.Inputs[0][:l.Table.Keys] {
		if position < 0 {
			return false
		}
		from := part.Columns[position].Type
		if from.Kind == row.KindOther || !from.Widens(l.Table.Values[i].Type) {
			return false
		}
	}
	return !part.Computed
}

// movedSince says what keeps this load from going on from a bookmark, or returns "".
func (in *Input) movedSince(last *ledger.Bookmark) string {
	now := in.bookmark
	lost := func(was ledger.Horizon, is source.Moment) bool {
		return was.Server != is.Server || was.Transaction > is.Next
	}
	sourceMoment := in.trackers[0].cursor.Signs().Moment
	switch {
	case in.options.Full || in.options.Trace != nil:
		return reasonAsked
	case last == nil:
		return "no earlier load has read this source into this table"
	case last.Obstacle != "":
		return last.Obstacle
	case last.Logged:
		return "the last load captured the source's log"
	case lost(last.Source, sourceMoment):
		return "the source's server has restarted, or is another one"
	case lost(last.Target, in.targetMoment):
		return "the target's server has restarted, or is another one"
	case max(sourceMoment.Next-last.Source.Transaction, in.targetMoment.Next-last.Target.Transaction) > maxTransactions:
		return "so many transactions have passed that their ids may have wrapped around"
	case last.Tables != now.Tables:
		return "the source was rewritten or emptied, or has other partitions"
	case last.Basis != now.Basis || last.Columns != now.Columns || in.changesTable():
		return reasonBasis
	case in.isBefore():
		return reasonLate
	}
	return ""
}
