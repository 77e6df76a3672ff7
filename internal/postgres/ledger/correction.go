package ledger

import (
	"context"
	"maps"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/row"
)

// FileLoad is a load of one file of a drop folder.
type FileLoad struct {
	Name string
	At   row.Time
}

// LoadsOfFiles returns the IDs of the standing loads that read some files, but for those of other loaders.
func (t *Table) LoadsOfFiles(ctx context.Context, files []FileLoad, others []string) (loads []int64, err error) {
	var names, times pg.Array
	for _, file := range files {
		names.Add(row.Text(file.Name))
		times.Add(file.At.Append(nil))
	}
	const query = `select o.id from unnest($2::text[], $3::timestamp[]) u (name, at)
		join dimload.files f on f.table_id = $1 and f.name = u.name
		join dimload.observations o on o.table_id = $1 and o.run_id = f.run_id and o.at = u.at and not o.undone
		where not exists (select from dimload.runs r where r.id = f.run_id and r.name = any($4))`
	err = t.scan(ctx, query, [][]byte{names.Param(), times.Param(), textArray(others)}, 1, 1, func(r row.Row) error {
		loads = append(loads, pg.BinaryInt(r[0]))
		return nil
	})
	return loads, err
}

// Replacing returns the past as it is once a run has replaced some loads, and before it has added its own.
func (t *Table) Replacing(ctx context.Context, run int64, loads []int64) (*Undo, error) {
	past, err := t.ReadPast(ctx)
	if err != nil {
		return nil, err
	}
	return t.newUndo(past, nil, t.correctionsWith(run, loads)), nil
}

// PlanCorrection works out what it changes that a run replaces some loads, or that its loads with effective_at are
// late from a time on, which is otherwise Open. The run's observations have been added, and the journal has what it has written so far.
func (t *Table) PlanCorrection(ctx context.Context, run int64, loads []int64, late row.Time, written Journal) (*Undo, error) {
	observations := t.takeDeferred()
	if err := t.tx.SendBatch(ctx, &observations).Close(); err != nil {
		return nil, pg.Explain(err)
	}
	past, err := t.ReadPast(ctx)
	if err != nil {
		return nil, err
	}
	past.addJournal(run, past.loads[len(past.loads)-1].Dated, written)
	if len(loads) > 0 {
		t.State.Corrections = t.correctionsWith(run, loads)
	}
	u := t.newUndo(past, nil, t.State.Corrections)
	u.undoing.KeepRows, u.undoing.Fresh = true, written.Made.Clone()
	// The run itself has dealt with what its changed files still say.
	u.compare(func(load storedLoad) bool { return load.Run == run && u.times[load.At] })
	u.addNewNotes(run)
	u.undoing.Reordered = min(u.undoing.Reordered, late)
	if late != history.Open {
		u.Versions.Or(written.Made)
		u.Versions.Or(written.Touched)
		u.addUnsteady(run, late)
	}

	// The replaced loads may have reopened or moved versions that another tool made.
	const query = "select touched from dimload.journal where table_id = $1 and run_id = any($2)"
	return u, t.scan(ctx, query, [][]byte{u.runsParam()}, 1, 1, func(r row.Row) error {
		touched, err := decode(r[0])
		u.Versions.Or(roaring64.AndNot(touched, past.made))
		return err
	})
}

// addUnsteady adds what a late run saw and some complete load from then on did not. Even an
// unchanged row shows that its key was there before, so that such a load's lack of it now counts.
func (u *Undo) addUnsteady(run int64, late row.Time) {
	seen := history.NewMarks()
	for load := range u.past.standing(history.Marks{}) {
		if load.Run == run {
			seen.Add(load.Seen)
		}
	}
	for load := range u.past.standing(seen) {
		if load.Run != run && load.Dated && load.Complete && load.At > late && u.counts(load) {
			u.Versions.Or(roaring64.AndNot(seen.Versions, load.Seen.Versions))
			u.events.Or(roaring64.AndNot(seen.Events, load.Seen.Events))
		}
	}
}

// addNewNotes adds the events that a run's changed files list, and the loads that they replace did not.
// A row that now has an ignored NULL still lists its version, so only its note shows that the value is gone.
func (u *Undo) addNewNotes(run int64) {
	now, before := roaring64.New(), roaring64.New()
	for load := range u.past.standing(history.Marks{Versions: roaring64.New()}) {
		switch {
		case load.Run == run && u.times[load.At]:
			now.Or(load.Seen.Events)
		case u.replaced[load.id] && !u.past.replaced[load.id]:
			before.Or(load.Seen.Events)
		}
	}
	u.events.Or(roaring64.AndNot(now, before))
}

func (t *Table) correctionsWith(run int64, loads []int64) map[int64][]int64 {
	corrections := map[int64][]int64{run: loads}
	maps.Copy(corrections, t.State.Corrections)
	return corrections
}

// replacedLoads returns the IDs of the loads that any of the corrections replaces.
func replacedLoads(corrections map[int64][]int64) map[int64]bool {
	replaced := map[int64]bool{}
	for _, loads := range corrections {
		for _, id := range loads {
			replaced[id] = true
		}
	}
	return replaced
}
