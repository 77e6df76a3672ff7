package model

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/dimload/dimload/scd"
)

// captureDawn is the first_start of the scenarios that have one.
var captureDawn = time.Date(1900, 1, 1, 0, 0, 0, 0, time.UTC)

// capturedRow is a row of the source. Tracked has its tracked values.
type capturedRow struct {
	ID            int
	Tracked, Note string
	Filtered      bool
	// At is its effective_at, in the scenarios that have one.
	At time.Time
}

const capturedValuesSQL = "concat(v, '/', left(big, 1), length(big)), coalesce(note, '~')"

// logged is the source just after a commit, and the keys that the commit touched.
type logged struct {
	at      time.Time
	touched []int
	rows    []capturedRow
}

// capturedSight is one observation of a key. Its row is nil if the key was gone.
type capturedSight struct {
	run int64
	at  time.Time
	row *capturedRow
}

// captureModel has each key's observations that stand, in order.
type captureModel struct {
	sights [capturedKeys][]capturedSight
	// tookBack means that the values which make no versions may have been cleared.
	tookBack bool
	// inexact means that a load could not make a version of each change.
	inexact bool
	// sold means that there are facts.
	sold bool
}

func everyCapturedKey() (keys []int) {
	for key := range capturedKeys {
		keys = append(keys, key)
	}
	return keys
}

func (w *captureWorld) sourceRows() []capturedRow {
	// A connection of its own sees only what is committed.
	conn, err := pgx.Connect(w.ctx, w.url)
	w.must(err)
	defer conn.Close(w.ctx)
	rows, _ := conn.Query(w.ctx, "select id, "+capturedValuesSQL+", v = 'C' and $1, coalesce(at, 'epoch') from src", w.has["where"])
	found, err := pgx.CollectRows(rows, pgx.RowToStructByPos[capturedRow])
	w.must(err)
	return found
}

// see adds what a run saw of some keys. In a log, the delete of a key that is gone already says nothing.
func (w *captureWorld) see(run int64, seen logged, inLog bool) {
	for _, key := range slices.Compact(slices.Sorted(slices.Values(seen.touched))) {
		sight, sights := capturedSight{run: run, at: seen.at}, &w.model.sights[key]
		if i := slices.IndexFunc(seen.rows, func(r capturedRow) bool { return r.ID == key }); i >= 0 {
			sight.row = &seen.rows[i]
		}
		if sight.row != nil && sight.row.Filtered {
			if !w.has["missing: close"] {
				continue
			}
			sight.row = nil
		}
		if w.has["date bounds"] {
			sight.at = sight.at.Truncate(24 * time.Hour)
		} else if sight.row != nil && w.has["effective_at"] {
			sight.at = placeDated(*sights, sight)
		}
		if sight.row != nil || !inLog || len(*sights) > 0 && last(inOrderOfTime(*sights)).row != nil {
			*sights = append(*sights, sight)
		}
	}
}

func (w *captureWorld) load(o scd.Options) {
	o.AllowMissing = true
	if w.has["little memory"] {
		o.Memory = 1000
	}
	fmt.Fprintf(&w.transcript, "load, full: %t\n", o.Full)
	before := w.history()
	o.DryRun = true
	dry, err := w.warehouse.Load(w.ctx, w.dimension, o)
	w.must(err)
	w.expect("the history after a dry run", w.history(), before)
	o.DryRun = false
	ctx := w.ctx
	if w.has["continuous"] {
		ctx = w.hub.Follow(ctx)
	}
	result, err := w.warehouse.Load(ctx, w.dimension, o)
	w.must(err)
	fmt.Fprintf(&w.transcript, "  %+v\n", result)
	if result.Method == scd.MethodLog {
		w.expect("the dry run's counts", fmt.Sprint(dry.Counts), fmt.Sprint(result.Counts))
	}
	warnings := strings.Join(result.Warnings, "\n")
	w.expect("a warning of a gap", fmt.Sprint(strings.Contains(warnings, "are unknown")), fmt.Sprint(w.lost))
	if strings.Contains(warnings, "long value") {
		// A long value can be nowhere only if the dimension may lag behind its source, or has just its hash.
		hashWillNotDo := w.has["lookup"] && w.dimension.MaskKey != ""
		mayLag := w.has["where"] || w.model.tookBack
		w.expect("a cause for a lost long value", fmt.Sprint(mayLag || hashWillNotDo), "true")
	}
	w.model.inexact = w.model.inexact || strings.Contains(warnings, "long value")
	// The log cannot tell such a trade from a row that came and left. That matters only after an undo.
	w.model.inexact = w.model.inexact || w.twinsTraded && strings.Contains(result.Reason, "another kind of run")

	if !w.lost && len(w.waiting) > 0 {
		var run int64
		w.must(w.conn.QueryRow(w.ctx, "select coalesce(max(id), 0) from dimload.runs where method = 'log'").Scan(&run))
		for _, commit := range w.waiting {
			w.see(run, commit, true)
		}
	}
	if result.Method == scd.MethodFull {
		w.see(result.RunID, logged{at: result.At, touched: everyCapturedKey(), rows: w.sourceRows()}, false)
	}
	w.waiting, w.lost, w.twinsTraded = nil, false, false
	w.check()
}

// undo takes back the last load that changed the table, or any earlier one but the first.
func (w *captureWorld) undo() {
	rows, _ := w.conn.Query(w.ctx, "select id from dimload.runs where kind = 'load' and wrote and undone_by is null and id > 1")
	runs, err := pgx.CollectRows(rows, pgx.RowTo[int64])
	w.must(err)
	if len(runs) == 0 {
		return
	}
	slices.Sort(runs)
	o := scd.UndoOptions{Run: append(runs, 0)[w.IntN(len(runs)+1)]}
	undone, err := w.warehouse.Undo(w.ctx, w.dimension, o)
	w.must(err)
	fmt.Fprintln(&w.transcript, "undo", undone.Runs)
	for key, sights := range w.model.sights {
		w.model.sights[key] = filter(sights, func(s capturedSight) bool { return !slices.Contains(undone.Runs, s.run) })
	}
	w.model.tookBack = true
	w.check()
}

func (w *captureWorld) expect(what, got, want string) {
	w.Helper()
	if got != want {
		w.Fatalf("%s%s\n got %s\nwant %s", &w.transcript, what, got, want)
	}
}

// capturedVersion is a row of the dimension, or one that the model expects.
type capturedVersion struct {
	ID            int
	Tracked, Note string
	Start, End    time.Time
}

var capturedOpenEnd = time.Date(9999, 12, 31, 0, 0, 0, 0, time.UTC)

func (w *captureWorld) versions() []capturedVersion {
	var exists bool
	w.must(w.conn.QueryRow(w.ctx, "select to_regclass('dim') is not null").Scan(&exists))
	if !exists {
		return nil
	}
	rows, _ := w.conn.Query(w.ctx, "select id, "+capturedValuesSQL+", start_date::timestamp, end_date::timestamp "+
		"from (select dim_key, id, v, note, coalesce(plain, big) as big, start_date, end_date "+
		"from dim left join hashes on hash = big where dim_key <> 0) dim order by id, start_date, end_date, dim_key")
	versions, err := pgx.CollectRows(rows, pgx.RowToStructByPos[capturedVersion])
	w.must(err)
	return versions
}

func (w *captureWorld) history() string { return fmt.Sprint(w.versions()) }

// expected works the versions out from the observations.
func (w *captureWorld) expected() (versions []capturedVersion) {
	for key, sights := range w.model.sights {
		first, note := len(versions), ""
		for _, s := range inOrderOfTime(sights) {
			if s.row != nil && (len(versions) == first || w.has["overwrite"]) {
				note = s.row.Note
			}
			if len(versions) > first && last(versions).End.Equal(capturedOpenEnd) {
				if s.row != nil && s.row.Tracked == last(versions).Tracked {
					continue
				}
				versions[len(versions)-1].End = s.at
			}
			if s.row != nil {
				versions = append(versions, capturedVersion{key, s.row.Tracked, s.row.Note, s.at, capturedOpenEnd})
			}
		}
		for i := first; i < len(versions) && (w.has["overwrite"] || w.has["fixed"]); i++ {
			versions[i].Note = note
		}
		if w.has["first_start"] && len(versions) > first {
			versions[first].Start = captureDawn
		}
	}
	return versions
}

// showVersions prints as much of some versions as the rules promise.
func (w *captureWorld) showVersions(versions []capturedVersion) string {
	var shown []capturedVersion
	loose := w.model.tookBack || w.has["date bounds"]
	// A key that goes and returns unchanged within a day keeps its version, and so its ignored value.
	noteMayStay := w.has["date bounds"] && !w.has["overwrite"] && !w.has["fixed"]
	for _, v := range versions {
		if w.model.tookBack || noteMayStay {
			v.Note = ""
		}
		// With date bounds, it is not promised which of a day's versions keeps first_start after an undo.
		if w.model.inexact || w.model.tookBack && w.has["date bounds"] {
			if v.End.Equal(capturedOpenEnd) && !w.has["where"] {
				shown = append(shown, capturedVersion{ID: v.ID, Tracked: v.Tracked})
			}
			continue
		}
		switch n := len(shown) - 1; {
		case loose && v.Start.Equal(v.End):
		case loose && n >= 0 && shown[n].ID == v.ID && shown[n].Tracked == v.Tracked && shown[n].End.Equal(v.Start):
			shown[n].End = v.End
		default:
			shown = append(shown, v)
		}
	}
	var text strings.Builder
	for _, v := range shown {
		const layout = "2006 15:04:05.000000"
		fmt.Fprintf(&text, "\n  %d %s %s [%s, %s)", v.ID, v.Tracked, v.Note, v.Start.UTC().Format(layout), v.End.UTC().Format(layout))
	}
	return text.String()
}

func (w *captureWorld) check() {
	w.expect("the history", w.showVersions(w.versions()), w.showVersions(w.expected()))
	w.checkMask()
	w.checkLookup()
	w.checkFacts()
	_, err := w.warehouse.Verify(w.ctx, w.dimension, func(f scd.Finding) error {
		if f.Fault {
			return fmt.Errorf("verify found %s of %s: %s", f.Kind, *f.Key[0], f.Detail)
		}
		return nil
	})
	w.must(err)
}
