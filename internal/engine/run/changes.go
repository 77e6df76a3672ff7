package run

import (
	"cmp"
	"context"
	"slices"

	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/postgres/ledger"
	"github.com/dimload/dimload/internal/postgres/target"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/scdtype"
	"github.com/dimload/dimload/scd/source"
)

// maxTransactions is how many may pass between two loads. Past that, ids may have wrapped around.
const maxTransactions = 1 << 30

// maxAgain is how many rejected rows a bookmark can hold.
const maxAgain = 10000

// Changes is a read of only the rows that were written since the last load.
type Changes struct {
	// Last is the last load's bookmark.
	Last *ledger.Bookmark
	// Rows is how many rows the source has, and Recent how many of them were written since.
	Rows, Recent int64
}

func (c *Changes) expectedRows() int64 {
	if c == nil {
		return 0
	}
	return c.Recent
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
	in.reading.Reason = in.movedSince(last, r.Table.Ledger.LastLoad)
	if in.reading.Reason != "" {
		_, err := in.checkSeals(ctx, r, nil)
		return err
	}

	// The two scans are all that a quiet night costs, so they run side by side.
	since := source.Since{Transaction: last.Source.Transaction, Again: last.Again, Siblings: !in.Unique()}
	changes := &Changes{Last: last}
	var counting Background
	_ = counting.Start(func() (err error) { // nothing is under way yet
		changes.Rows, changes.Recent, err = t.cursor.Count(since)
		return err
	})
	intact, err := in.checkSeals(ctx, r, last)
	if err = cmp.Or(err, counting.Wait()); err != nil {
		return err
	}
	switch {
	case !intact:
		in.reading.Reason = "something other than a load has written to the table, or to one that it points to"
	case in.isFullDue(last.FullAt):
		in.reading.Reason = reasonDue
		t.choose(since, source.Audit)
	default:
		in.reading, in.changes, in.bookmark.FullAt = scdtype.Reading{Method: scdtype.MethodChanges}, changes, last.FullAt
		t.choose(since, source.Recent)
		t.exhausted = changes.Recent == 0 && len(last.Again) == 0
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
func (in *Input) movedSince(last *ledger.Bookmark, lastLoad row.Time) string {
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
	case in.isBefore(lastLoad):
		return "the load's time is before an earlier load's"
	}
	return ""
}

// isBefore reports whether the load was given a time before a dimension's last load.
func (in *Input) isBefore(lastLoad row.Time) bool {
	if in.options.At.IsZero() || lastLoad == history.Never {
		return false
	}
	return in.Layout.Clock(in.sources.Zone).Cut(row.TimeOf(in.options.At)) < lastLoad
}

// checkSeals gives the bookmark the tables' seals, and reports whether only runs have written to them since the last.
// With no last bookmark, it leaves the run's own table to be counted by the load.
func (in *Input) checkSeals(ctx context.Context, r *Run, last *ledger.Bookmark) (intact bool, err error) {
	tables := []target.Sealed{in.sealed(r)}
	for i, t := range r.Dimensions {
		sealed := target.Sealed{Table: t.Catalog}
		key := t.Catalog.Find(r.locks[i].SurrogateKey)
		if key != nil && target.IsNumber(key.Type) && !t.Ledger.State.Descending {
			sealed.Key = key.Name
		}
		tables = append(tables, sealed)
	}
	in.bookmark.Seals = make([]target.Seal, len(tables))
	old, writers := make([]target.Seal, len(tables)), target.Writers{}
	intact = last != nil && len(last.Seals) == len(tables)
	if intact {
		old, writers = last.Seals, target.Writers{Horizon: last.Target.Transaction, Run: last.Run}
	}
	for i, table := range tables {
		if i == 0 && !intact {
			continue
		}
		var same bool
		if in.bookmark.Seals[i], same, err = table.Check(ctx, r.Tx, old[i], writers); err != nil {
			return false, err
		}
		intact, in.counted = intact && same, in.counted || i == 0
	}
	return intact, nil
}

// sealed returns the rows of the run's table that a full read would be compared with.
func (in *Input) sealed(r *Run) target.Sealed {
	if len(r.Dimensions) > 0 {
		return target.Sealed{Table: in.Layout.Table.Catalog}
	}
	return in.Layout.Table.ActiveRows()
}

// Bookmarked reports whether the load leaves a bookmark for the next.
func (in *Input) Bookmarked() bool { return in.bookmark != nil }

// CountedBefore tells the bookmark how many active versions or facts the table had before the load.
func (in *Input) CountedBefore(rows int64) {
	if in.bookmark != nil {
		in.bookmark.Seals[0].Rows, in.counted = rows, true
	}
}

// Grew tells it how many more the table has after the load.
func (in *Input) Grew(rows int64) { in.growth = rows }

// Carry counts rows that were left out as read, since a full read would have found them unchanged.
func (in *Input) Carry(rows int64) { in.read += rows }

// rememberChanges returns the bookmark after this load, or nil if its sources can have none.
func (in *Input) rememberChanges(ctx context.Context, r *Run) (_ *ledger.Bookmark, err error) {
	mark := in.bookmark
	if mark == nil {
		return nil, nil
	}
	t := in.trackers[0]
	if mark.Again, err = t.rejectedTokens(); err != nil {
		return nil, err
	}
	if len(mark.Again) > maxAgain {
		in.ReadAllNext("the last load rejected too many rows to read them again one by one")
	}
	if in.obstacle != "" {
		return &ledger.Bookmark{Run: r.ID, Obstacle: in.obstacle}, nil
	}
	mark.Rows, mark.Accepted = t.fetched, in.Accepted()
	if in.changes != nil {
		mark.Rows = in.changes.Rows
	}
	seal := &mark.Seals[0]
	seal.Rows += in.growth
	if !in.counted && !r.Table.Empty {
		*seal, _, err = in.sealed(r).Check(ctx, r.Tx, target.Seal{}, target.Writers{})
	}
	seal.LastKey = r.Table.Ledger.State.LastVersion
	return mark, err
}
