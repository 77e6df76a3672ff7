package run

import (
	"context"

	"github.com/dimload/dimload/internal/postgres/ledger"
	"github.com/dimload/dimload/internal/postgres/target"
)

// maxAgain is how many rejected rows a bookmark can hold.
const maxAgain = 10000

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
