package ledger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/row"
)

// Undo is the ledger's side of taking loads back: those of some runs, or those that a corrected file replaces.
type Undo struct {
	// Only the keys with one of these Versions, with a bound at one of these
	// Times, or that Keys lists can change.
	Versions *roaring64.Bitmap
	Times    []row.Time
	// LastRun is the last run with a load that stands, or 0.
	LastRun int64

	table *Table
	past  *Past
	runs  []int64
	// corrections are those that stand afterwards, and replaced the loads that they replace.
	corrections map[int64][]int64
	replaced    map[int64]bool
	undoing     history.Undoing
	// events are the events concerned, and times those of the loads whose standing changes.
	events *roaring64.Bitmap
	times  map[row.Time]bool
	// changing has the runs of those loads, and the runs that are taken back.
	changing map[int64]bool
}

// PlanUndo works out what taking some runs back would change.
func (t *Table) PlanUndo(ctx context.Context, runs []int64) (*Undo, error) {
	corrections := maps.Clone(t.State.Corrections)
	for _, run := range runs {
		delete(corrections, run)
	}
	past, err := t.ReadPast(ctx)
	if err != nil {
		return nil, err
	}
	u := t.newUndo(past, runs, corrections)
	u.compare(func(storedLoad) bool { return true })
	const undoneSince = "select exists (select from dimload.runs where table_id = $1 and id < $2 and undone_by > $2)"
	var olderUndone bool
	if err := t.tx.QueryRow(ctx, undoneSince, t.ID, runs[0]).Scan(&olderUndone); err != nil {
		return nil, pg.Explain(err)
	}
	u.undoing.Rewinds = u.LastRun < runs[0] && !olderUndone

	// What an earlier undo left standing may have rested on these runs.
	const query = "select made, touched from dimload.journal where table_id = $1 and (undone or run_id = any($2))"
	return u, t.scan(ctx, query, [][]byte{u.runsParam()}, 2, 2, func(r row.Row) error {
		made, madeErr := decode(r[0])
		touched, touchedErr := decode(r[1])
		u.Versions.Or(made)
		u.Versions.Or(touched)
		return errors.Join(madeErr, touchedErr)
	})
}

func (t *Table) newUndo(past *Past, runs []int64, corrections map[int64][]int64) *Undo {
	u := &Undo{
		table: t, past: past, runs: runs, corrections: corrections, replaced: replacedLoads(corrections),
		times: map[row.Time]bool{}, changing: map[int64]bool{},
	}
	u.undoing = history.Undoing{
		Runs: roaring64.New(), Made: past.made, Undone: roaring64.New(), Orphaned: roaring64.New(),
		Since: history.Open, Reordered: history.Open,
	}
	for _, run := range runs {
		u.undoing.Runs.Add(uint64(run))
		u.changing[run] = true
	}
	u.findUndoneVersions()
	return u
}

func (u *Undo) takesBack(load storedLoad) bool { return u.undoing.Runs.Contains(uint64(load.Run)) }

// counts reports whether a load that stands now will count afterwards.
func (u *Undo) counts(load storedLoad) bool { return !u.takesBack(load) && !u.replaced[load.id] }

// findUndoneVersions sorts the versions that loads made by whether their load will count.
func (u *Undo) findUndoneVersions() {
	undone, brought := u.undoing.Undone, roaring64.New()
	loadsIn := map[int64]int{}
	for _, load := range u.past.loads {
		loadsIn[load.Run]++
		if made := u.past.madeBy[load.Run]; load.undone && made != nil {
			u.undoing.Orphaned.Or(made)
		}
	}
	counting, replacedAt := map[int64]bool{}, map[row.Time]bool{}
	for load := range u.past.standing(history.Marks{Events: roaring64.New()}) {
		own := roaring64.New()
		if made := u.past.madeBy[load.Run]; made != nil {
			own = roaring64.And(made, load.Seen.Versions)
		}
		if !u.counts(load) {
			undone.Or(roaring64.AndNot(own, brought))
			replacedAt[load.At] = replacedAt[load.At] || !u.takesBack(load)
			continue
		}
		counting[load.Run], u.LastRun = true, load.Run
		if replacedAt[load.At] {
			// A correction gives its own values to the versions that it repeats.
			own.Or(roaring64.And(undone, load.Seen.Versions))
			brought.Or(own)
		}
		brought.Or(roaring64.AndNot(own, undone))
	}
	for run, made := range u.past.madeBy {
		if loadsIn[run] > 0 && !counting[run] {
			undone.Or(made)
		}
	}
	undone.AndNot(brought)
}

// compare finds what is concerned by the loads that cease or begin to count. What
// such a load saw needs nothing if a load that counts, and that vouches, saw it too.
func (u *Undo) compare(vouches func(storedLoad) bool) {
	lost, regained := history.NewMarks(), history.NewMarks()
	// Without effective_at, a load lists a version for seeing it. With it, for seeing it begin.
	lostOrigins, origins, vouched := roaring64.New(), roaring64.New(), history.NewMarks()
	var last history.Marks
	unlisted := roaring64.New()
	for load := range u.past.standing(history.Marks{}) {
		counted := !u.past.replaced[load.id]
		changes := u.takesBack(load) || counted != u.counts(load)
		switch {
		case changes && !counted:
			regained.Add(load.Seen)
		case changes && load.Dated:
			lostOrigins.Or(load.Seen.Versions)
			lost.Events.Or(load.Seen.Events)
		case changes:
			lost.Add(load.Seen)
		case !counted || !vouches(load) || load.Seen == last:
		case load.Dated:
			origins.Or(load.Seen.Versions)
			vouched.Events.Or(load.Seen.Events)
		default:
			vouched.Add(load.Seen)
			last = load.Seen
		}
		if changes {
			u.undoing.Corrected = u.undoing.Corrected || !u.takesBack(load)
			u.noteTime(load)
			if load.Dated && !u.takesBack(load) {
				u.undoing.Reordered = min(u.undoing.Reordered, load.At)
			}
			// No load lists the version of a row that its next row replaced at once.
			unlisted.Or(roaring64.AndNot(cmp.Or(u.past.madeBy[load.Run], roaring64.New()), load.Seen.Versions))
		}
	}
	u.Versions = roaring64.AndNot(lost.Versions, vouched.Versions)
	u.Versions.Or(roaring64.AndNot(lostOrigins, origins))
	u.Versions.And(u.past.made)
	u.Versions.Or(regained.Versions)
	u.Versions.Or(unlisted)
	u.events = roaring64.AndNot(lost.Events, vouched.Events)
	u.events.Or(regained.Events)
}

func (u *Undo) noteTime(load storedLoad) {
	u.times[load.At], u.changing[load.Run] = true, true
	if !load.Dated {
		u.Times = append(u.Times, load.At)
		u.undoing.Since = min(u.undoing.Since, load.At)
	}
}

func (u *Undo) runsParam() []byte {
	var runs pg.Array
	for id := range u.changing {
		runs.AddInt(id)
	}
	return runs.Param()
}

// Keys calls f with each key whose events or images are concerned, perhaps more than once.
func (u *Undo) Keys(ctx context.Context, f func(key []byte) error) error {
	runs := [][]byte{u.runsParam()}
	// No load lists a restatement, withdrawn or not, or an absence or presence that an earlier undo restored.
	concerned := fmt.Sprintf("abs(kind) = %d or kind = %d or kind = %d and (run_id = any($2) or %t)",
		history.Restated, history.Present, history.Absent, u.undoing.Reordered != history.Open)
	if !u.undoing.Orphaned.IsEmpty() {
		// A value that was kept from an undone version may have stayed only because one of these loads gave it again.
		concerned += fmt.Sprintf(" or kind in (%d, %d)", history.KeptValue, history.KeptAtFirst)
	}
	events := "select id, " + concerned + ", key from dimload.events where table_id = $1"
	err := u.table.scan(ctx, events, runs, 2, 3, func(r row.Row) error {
		if !isTrue(r[1]) && !u.events.Contains(uint64(pg.BinaryInt(r[0]))) {
			return nil
		}
		return f(r[2])
	})
	if err != nil {
		return err
	}
	// A value of a load that was undone or replaced earlier may have stayed only because one of these loads repeated it.
	images := `select distinct key from dimload.images where table_id = $1
		and (late > '-infinity' or run_id <@ (select range_agg(int8range(id, ` + u.table.lastIDSQL() + `, '[]'))
			from dimload.runs where table_id = $1 and (undone_by is not null or id = any($2) or id = any($3))))`
	var corrected pg.Array
	for _, load := range u.past.loads {
		if u.past.replaced[load.id] {
			corrected.AddInt(load.Run)
		}
	}
	return u.table.scan(ctx, images, append(runs, corrected.Param()), 0, 1, func(r row.Row) error { return f(r[0]) })
}

// For returns what the rules need to plan the keys that have these versions and events.
func (u *Undo) For(keys history.Marks) (history.Past, *history.Undo) {
	undoing := u.undoing
	for load := range u.past.standing(keys) {
		switch {
		case u.counts(load):
			undoing.Standing = append(undoing.Standing, load.Snapshot)
		case u.takesBack(load):
			undoing.TakenBack = append(undoing.TakenBack, load.Snapshot)
		default:
			undoing.Replaced = append(undoing.Replaced, load.Snapshot)
		}
	}
	undoing.MadeBy = map[int64]int64{}
	for run, made := range u.past.madeBy {
		for id := range roaring64.Values(roaring64.And(made, keys.Versions)) {
			undoing.MadeBy[int64(id)] = max(undoing.MadeBy[int64(id)], run)
		}
	}
	return u.past.About(keys), history.NewUndo(undoing)
}

// Record marks the runs as taken back by another, and forgets what only they taught the ledger.
func (u *Undo) Record(ctx context.Context, by int64) error {
	t := u.table
	_, err := t.tx.Exec(ctx, `
		with observations as (update dimload.observations set undone = true where table_id = $1 and run_id = any($2)),
			journal as (update dimload.journal set undone = true where table_id = $1 and run_id = any($2)),
			files as (delete from dimload.files where table_id = $1 and run_id = any($2))
		update dimload.runs set undone_by = $3 where id = any($2)`, t.ID, u.runs, by)
	if err != nil {
		return pg.Explain(err)
	}
	t.State.Corrections = u.corrections
	maps.DeleteFunc(t.State.Columns, func(_ string, firstRun int64) bool { return firstRun > u.LastRun })
	t.State.forgetShownAfter(u.LastRun)
	stands := func(load storedLoad) bool { return !load.undone && !u.takesBack(load) }
	if slices.ContainsFunc(u.past.loads, stands) {
		return nil
	}
	return t.forgetKey(ctx)
}

// forgetKey lets a table that no load stands on be adopted afresh, perhaps by another key.
func (t *Table) forgetKey(ctx context.Context) error {
	t.State.Key, t.State.Settings = nil, nil
	// Facts' placeholders stay, and so do starts that a placeholder has moved.
	_, err := t.tx.Exec(ctx, `with images as (delete from dimload.images where table_id = $1
			and run_id not in (select id from dimload.runs where table_id = $1 and kind = '`+KindRepair+`'))
		delete from dimload.events where table_id = $1 and kind not in ($2, $3)`,
		t.ID, int16(history.Placeholder), int16(history.Origin))
	return pg.Explain(err)
}
