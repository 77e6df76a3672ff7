package run

import (
	"context"

	"github.com/dimload/dimload/internal/postgres/ledger"
	"github.com/dimload/dimload/internal/postgres/target"
)

// maxAgain is how many rejected rows a bookmark can hold.
const maxAgain = 10000

// Bookmarked reports whether the load leaves a bookmark for the next.
func (in *Input) Bookmarked() bool { return in.bookmark != nil }

// CountedBefore tells the bookmark how many active versions or facts the table had before the load.
func (in *Input) CountedBefore(rows int64) {
	if in.bookmark != nil && in.changes == nil {
		in.seals.seals[0].Rows, in.counted = rows, true
	}
}

// Grew tells it how many more the table has after the load, and how many more rows of any kind.
func (in *Input) Grew(rows, tableRows int64) {
	in.growth = target.Seal{Rows: rows, TableRows: tableRows}
}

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
	mark.Seals = in.seals.seals
	seal := &mark.Seals[0]
	seal.Rows += in.growth.Rows
	if seal.TableRows > 0 || r.Table.Empty {
		seal.TableRows += in.growth.TableRows
	}
	if !in.counted && in.seals.last == nil && !r.Table.Empty {
		*seal, _, err = in.sealed(r).Check(ctx, r.Tx, target.Seal{}, target.Writers{})
	}
	seal.LastKey, seal.Unkeyed = r.Table.Ledger.State.LastVersion, unkeyedRows(in.sealed(r), r.Table)
	return mark, err
}
