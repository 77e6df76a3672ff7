package model

import (
	"maps"
	"slices"
	"time"

	"github.com/dimload/dimload/scd"
	"github.com/dimload/dimload/scd/source"
)

// loadStep loads the scenario's source, or backfills dated files.
type loadStep struct {
	// snapshots has one element for a load, but a drop folder may get several files at once.
	snapshots []snapshot
	backfill  bool
	// guarded leaves the brake on, which refuses to close keys from an empty source.
	guarded bool
	// partial says that the rows are only some of the keys.
	partial bool
	// again runs the step a second time, which must change nothing.
	again bool
	// stacked makes a backfill read one file, in which a column tells the snapshots apart.
	stacked bool
	// addsColumn means that the source has a column that the table lacks.
	addsColumn bool
}

// loadRun is a load that has not been undone.
type loadRun struct {
	id int64
	// before and after are the tables around it.
	before, after *tables
	// files are the drop folder's files that it read.
	files []snapshot
	// first and last are the times of its snapshots.
	first, last instant
	// idle means that no file of its drop folder was due, so that it loaded nothing.
	idle bool
}

func drawLoad(d *drawer) step {
	count := 1
	if d.settings[fromFolder] {
		count = pick(d, 1, 1, 2)
	}
	load := loadStep{snapshots: d.snapshots(count), guarded: d.chance(50), again: d.chance(12)}
	load.partial = d.settings[missingClose] && d.chance(10)
	if !d.settings[fromFolder] && d.chance(5) {
		load.snapshots[0].at = present
	}
	return load
}

func drawBackfill(d *drawer) step {
	return loadStep{snapshots: d.snapshots(2 + d.IntN(2)), backfill: true, stacked: d.chance(35), again: d.chance(12)}
}

// snapshots draws up to count snapshots, of different days and in the order of time.
func (d *drawer) snapshots(count int) []snapshot {
	days := make([]int, count)
	for i := range days {
		days[i] = d.loadDay()
	}
	slices.Sort(days)
	var snapshots []snapshot
	for _, number := range slices.Compact(days) {
		snapshots = append(snapshots, snapshot{at: noon(number), rows: d.rows(number)})
	}
	return snapshots
}

func (l loadStep) simpler() []step {
	var all []step
	add := func(change func(*loadStep)) {
		simple := l
		change(&simple)
		all = append(all, simple)
	}
	if l.again {
		add(func(l *loadStep) { l.again = false })
	}
	if l.stacked {
		add(func(l *loadStep) { l.stacked = false })
	}
	if len(l.snapshots) > 1 {
		for _, fewer := range eachLeftOut(l.snapshots) {
			add(func(l *loadStep) { l.snapshots = fewer })
		}
	}
	for i, s := range l.snapshots {
		for _, rows := range eachLeftOut(s.rows) {
			add(func(l *loadStep) { l.snapshots = replaced(l.snapshots, i, snapshot{at: s.at, rows: rows}) })
		}
	}
	return all
}

func (l loadStep) run(w *world) {
	if !l.once(w) || !l.again {
		return
	}
	before := w.stored
	if !l.once(w) {
		fail("loading again", "it was refused")
	}
	if !before.equal(w.stored) {
		fail("loading again", "it changed the tables")
	}
}

// once runs the step, and reports whether it succeeded.
func (l loadStep) once(w *world) bool {
	snapshots, call := l.prepare(w)
	options := w.settings.options(present)
	if !l.backfill && !w.settings[fromFolder] {
		options = w.settings.options(snapshots[0].at)
	}
	options.AllowMissing, options.Partial = !l.guarded, l.partial
	if l.partial {
		w.log("    with --partial")
	}
	endWriting := w.writeBeside()
	result, err := w.withDryRun(options, call)
	endWriting()
	if len(snapshots) > 0 && snapshots[0].at == present {
		snapshots[0].at = instantOf(time.Now())
		if err == nil && !w.settings[dateBounds] {
			snapshots[0].at = instantOf(result.At)
		}
	}

	before := w.model
	seen := sighting{
		run:      result.RunID,
		live:     w.sourceKind().live && !l.backfill,
		partial:  l.partial,
		inFolder: w.settings[fromFolder] && !l.backfill,
	}
	next, expected := before.load(w.settings, seen, w.withoutErasedColumns(snapshots), l.guarded)
	if l.addsColumn && w.settings[newColumnsError] {
		expected.add(mustFail(otherRefusal))
	}
	isFilled := w.settings[newColumnsFill] && (l.addsColumn || w.hasUnusedColumn())
	if isFilled {
		expected = next.fill(expected)
	}
	if !w.judge(expected.verdict, err) {
		return false
	}
	w.log("    run %d %+v", len(w.runs)+1, result.Counts)
	w.model, w.loaded = next, true
	run := loadRun{id: result.RunID, before: w.stored}
	run.first, run.last = timesOf(snapshots)
	w.check()
	run.after = w.stored
	w.noteOutcome(result)
	if seen.inFolder {
		run.files, run.idle = snapshots, len(snapshots) == 0
	}
	w.runs = append(w.runs, run)

	if result.Rejected != int64(expected.rejected) {
		fail("counts", "%d rows were rejected, not %d", result.Rejected, expected.rejected)
	}
	if len(snapshots) == 1 && !isFilled {
		w.checkCounts(&before, snapshots[0], result.Counts)
	}
	w.checkNoVersionWasDeleted(run.before)
	w.checkErasedColumnsAreGone(snapshots)
	w.checkNewestRowsAreActive(&before, result.RunID)
	w.checkCorrectedValues(result.RunID)
	return true
}

// hasUnusedColumn reports whether an adopted table has a tracked column with no value, which counts as a new one.
func (w *world) hasUnusedColumn() bool {
	if len(w.runs) > 0 || w.stored == nil || !w.settings[withCity] {
		return false
	}
	hasCity := func(v version) bool { return v.cells[city] != "" }
	return !slices.ContainsFunc(w.stored.versions[:], func(all versions) bool { return slices.ContainsFunc(all, hasCity) })
}

// prepare writes the sources. It returns the snapshots that the run should read, and the call that runs it.
func (l loadStep) prepare(w *world) ([]snapshot, func(scd.Options) (scd.Result, error)) {
	kind, verb := w.sourceKind(), "load"
	drawn := l.snapshots
	if l.backfill {
		kind, verb = last(sourceKinds()), "backfill"
	} else if !w.settings[fromFolder] {
		drawn = drawn[:1]
	}
	var snapshots []snapshot
	var sources []source.Snapshot
	for _, s := range drawn {
		s.rows = w.settings.shown(s.rows, kind.live && w.settings[uniqueSource])
		w.log("%s at %v %s", verb, s.at, w.settings.describe(s.rows))
		snapshots = append(snapshots, s)
		sources = append(sources, source.Snapshot{At: s.at.time(), Source: w.filtered(kind.write(w, s))})
	}

	d := w.dimension()
	// A stack cannot show a snapshot that has no rows.
	hasNoRows := func(s snapshot) bool {
		return !slices.ContainsFunc(s.rows, func(r record) bool { return r.flaw == sound })
	}
	if l.stacked && !slices.ContainsFunc(snapshots, hasNoRows) {
		w.log("    from one stacked file")
		d.Sources = []source.Source{w.filtered(w.writeStack(snapshots))}
		return snapshots, func(o scd.Options) (scd.Result, error) {
			return w.warehouse.BackfillStacked(w.ctx, d, snapshotColumn, o)
		}
	}
	if l.backfill {
		return snapshots, func(o scd.Options) (scd.Result, error) { return w.warehouse.Backfill(w.ctx, d, sources, o) }
	}
	if w.settings[fromFolder] {
		snapshots = w.unseenFiles()
	}
	d.Sources = []source.Source{sources[0].Source}
	return snapshots, func(o scd.Options) (scd.Result, error) { return w.warehouse.Load(w.ctx, d, o) }
}

// unseenFiles returns the drop folder's files that are new, or differ from when they were last loaded.
func (w *world) unseenFiles() []snapshot {
	loaded := map[instant]string{}
	for _, run := range w.runs {
		for _, s := range run.files {
			loaded[s.at] = w.settings.describe(s.rows)
		}
	}
	var unseen []snapshot
	for _, at := range slices.Sorted(maps.Keys(w.folder)) {
		if loaded[at] != w.settings.describe(w.folder[at]) {
			unseen = append(unseen, snapshot{at: at, rows: w.folder[at]})
		}
	}
	return unseen
}
