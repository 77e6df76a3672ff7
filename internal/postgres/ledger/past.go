package ledger

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/row"
)

// Journal is the versions that one run wrote.
type Journal struct {
	// Made were inserted, Touched were updated, and a gap now follows those in Closed.
	Made, Touched, Closed *roaring64.Bitmap
}

// NewJournal returns an empty Journal.
func NewJournal() Journal { return Journal{roaring64.New(), roaring64.New(), roaring64.New()} }

// AddJournal stores what a run wrote, if it wrote anything.
func (t *Table) AddJournal(ctx context.Context, run int64, feed bool, j Journal) error {
	if j.Made.IsEmpty() && j.Touched.IsEmpty() && j.Closed.IsEmpty() {
		return nil
	}
	_, err := t.tx.Exec(ctx, "insert into dimload.journal (table_id, run_id, feed, made, touched, closed) values ($1, $2, $3, $4, $5, $6)",
		t.ID, run, feed, encode(j.Made), encode(j.Touched), encode(j.Closed))
	return pg.Explain(err)
}

// Past is all that a table's runs saw and wrote. Only late data and undo read it.
type Past struct {
	loads                 []storedLoad
	made, derived, closed *roaring64.Bitmap
}

// storedLoad is a row of dimload.observations. Its Seen is a difference.
type storedLoad struct {
	history.Snapshot
	feed, undone bool
	chain        int64
}

// ReadPast reads the table's past.
func (t *Table) ReadPast(ctx context.Context) (*Past, error) {
	p := &Past{made: roaring64.New(), derived: roaring64.New(), closed: roaring64.New()}
	err := t.scan(ctx, "select run_id, at, complete, feed, undone, chain, versions, events from dimload.observations where table_id = $1 order by id",
		nil, 8, 8, func(r row.Row) error {
			seen, err := decodeMarks(r[6], r[7])
			p.loads = append(p.loads, storedLoad{
				history.Snapshot{Run: pg.BinaryInt(r[0]), At: pg.BinaryTime(r[1]), Complete: r[2][0] == 1, Seen: seen},
				r[3][0] == 1, r[4][0] == 1, pg.BinaryInt(r[5]),
			})
			return err
		})
	if err != nil {
		return nil, err
	}
	return p, t.scan(ctx, "select feed, made, closed from dimload.journal where table_id = $1", nil, 3, 3, func(r row.Row) error {
		made, madeErr := decode(r[1])
		closed, closedErr := decode(r[2])
		if p.made.Or(made); r[0][0] == 0 {
			p.derived.Or(made)
		}
		p.closed.Or(closed)
		return errors.Join(madeErr, closedErr)
	})
}

// each calls f with every load that has not been undone and what it saw, as far
// as that is among the given versions. Nil means all versions.
func (p *Past) each(among *roaring64.Bitmap, f func(load history.Snapshot, feed bool)) {
	heads := map[int64]history.Marks{}
	for _, load := range p.loads {
		delta := load.Seen
		if among != nil {
			delta.Versions = roaring64.And(delta.Versions, among)
		}
		head, ok := heads[load.chain]
		if !ok {
			head = history.NewMarks()
		}
		head = history.Marks{Versions: toggle(head.Versions, delta.Versions), Events: toggle(head.Events, delta.Events)}
		if heads[load.chain], load.Seen = head, head; !load.undone {
			f(load.Snapshot, load.feed)
		}
	}
}

// toggle shares the set with the loads that did not change it.
func toggle(set, delta *roaring64.Bitmap) *roaring64.Bitmap {
	if delta.IsEmpty() {
		return set
	}
	return roaring64.Xor(set, delta)
}

// About returns the past as the rules need it for the keys that have these versions.
func (p *Past) About(versions *roaring64.Bitmap) history.Past {
	past := history.Past{Derived: p.derived, Closed: p.closed}
	p.each(versions, func(load history.Snapshot, feed bool) {
		if !feed {
			past.Snapshots = append(past.Snapshots, load)
		}
	})
	slices.SortStableFunc(past.Snapshots, func(a, b history.Snapshot) int { return cmp.Compare(a.At, b.At) })
	return past
}
