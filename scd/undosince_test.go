package scd_test

import (
	"testing"
	"time"

	"github.com/dimload/dimload/scd"
	"github.com/dimload/dimload/scd/source"
)

// sibling returns a bench for another dimension in the same database.
func (b *bench) sibling(name string) *bench {
	other := *b
	other.dim.Name = name
	return &other
}

func (b *bench) undoSince(o scd.UndoSinceOptions, others ...*bench) (scd.UndoneSince, error) {
	dims := []scd.Dimension{b.dim}
	for _, other := range others {
		dims = append(dims, other.dim)
	}
	return b.UndoSince(b.Context(), dims, o)
}

func TestUndoSinceGoesByOwnTimeOrByRun(t *testing.T) {
	b := newBench(t)
	b.once(1, rows("id,v", "1,A"))
	b.once(9, rows("id,v", "1,C"))
	b.once(3, rows("id,v", "1,B"))
	if _, err := b.undoSince(scd.UndoSinceOptions{Time: day(5)}); err != nil {
		t.Fatal(err)
	}
	b.has("1 A 1 3", "1 B 3 open")
	if _, err := b.undoSince(scd.UndoSinceOptions{Run: 2}); err != nil {
		t.Fatal(err)
	}
	b.has("1 A 1 open")

	began := time.Now()
	b.once(2, rows("id,v", "1,X"))
	_, err := b.undoSince(scd.UndoSinceOptions{Time: began})
	b.says(err, "nothing to undo", "loaded an earlier time")
	_, err = b.undoSince(scd.UndoSinceOptions{})
	b.says(err, "either")
}

func TestUndoSinceChangesAllTablesOrNone(t *testing.T) {
	b := newBench(t)
	last := b.sibling("last")
	for n, v := range []string{"A", "B"} {
		b.once(n+1, rows("id,v", "1,"+v))
		last.once(n+1, rows("id,v", "1,"+v))
	}
	b.exec("create table user_of_last (k bigint references last); insert into user_of_last values (2)")
	_, err := last.undoSince(scd.UndoSinceOptions{Time: day(2)}, b)
	b.says(err, "last", "user_of_last")
	b.has("1 A 1 2", "1 B 2 open")
	b.expect("select name, status from dimload.runs where kind = 'undo' or undone_by is not null", "last|failed")

	b.exec("drop table user_of_last")
	undone, err := last.undoSince(scd.UndoSinceOptions{Time: day(2)}, b, b)
	if err != nil || len(undone.Dimensions) != 2 || undone.Dimensions[0].Dimension != "last" {
		t.Fatalf("got %+v (%v)", undone, err)
	}
	b.expect("select v from dim union all select v from last", "A", "A")
}

func TestUndoSinceTakesOnlyWhatWasShown(t *testing.T) {
	b := newBench(t)
	b.once(1, rows("id,v", "1,A"))
	b.once(2, rows("id,v", "1,B"))
	loadMeanwhile := func(n int) scd.UndoSinceOptions {
		return scd.UndoSinceOptions{Run: 2, Confirm: func(scd.UndoneSince) bool {
			b.once(n, rows("id,v", "1,C"))
			return true
		}}
	}
	_, err := b.undoSince(loadMeanwhile(3))
	b.says(err, "look again")
	// The same rows again change nothing, so what was shown still holds.
	if _, err := b.undoSince(loadMeanwhile(4)); err != nil {
		t.Fatal(err)
	}
	b.has("1 A 1 open")
}

func TestUndoSinceRefusesHalfABackfill(t *testing.T) {
	b := newBench(t)
	snapshots := []source.Snapshot{{At: day(1), Source: rows("id,v", "1,A")}, {At: day(9), Source: rows("id,v", "1,B")}}
	if _, err := b.Backfill(b.Context(), b.dim, snapshots, scd.Options{}); err != nil {
		t.Fatal(err)
	}
	_, err := b.undoSince(scd.UndoSinceOptions{Time: day(5)})
	b.says(err, "run 1 also loaded earlier snapshots")
	b.has("1 A 1 9", "1 B 9 open")
}

func TestSharedTimeYieldsToALaterLoad(t *testing.T) {
	b := newBench(t)
	shared := scd.Options{SharedTime: new(scd.SharedTime)}
	first, firstErr := b.sibling("first").try(shared, rows("id,v", "1,A"))
	between, betweenErr := b.try(scd.Options{}, rows("id,v", "1,A"))
	moved, movedErr := b.try(shared, rows("id,v", "1,B"))
	last, lastErr := b.sibling("last").try(shared, rows("id,v", "1,A"))
	if firstErr != nil || betweenErr != nil || movedErr != nil || lastErr != nil {
		t.Fatal(firstErr, betweenErr, movedErr, lastErr)
	}
	if !last.At.Equal(first.At) || !moved.At.After(between.At) {
		t.Fatalf("got the times %v, %v, %v and %v", first.At, between.At, moved.At, last.At)
	}
}
