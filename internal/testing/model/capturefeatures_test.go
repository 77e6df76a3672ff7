package model

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/dimload/dimload/dynlookup"
	"github.com/dimload/dimload/internal/engine/run"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd"
	"github.com/dimload/dimload/scd/fact"
	"github.com/dimload/dimload/scd/lookup"
	"github.com/dimload/dimload/scd/source"
	"github.com/dimload/dimload/scd/source/postgres"
)

// touchSQL keeps the effective_at up to date, but for the updates that leave v and the key alone.
const touchSQL = `create function touch() returns trigger language plpgsql as $$
		begin new.at = clock_timestamp(); return new; end $$;
	create trigger touch before insert or update of id, v on src for each row execute function touch()`

// placeDated returns the time that a row with an effective_at counts for, given the key's earlier sights.
func placeDated(earlier []capturedSight, seen capturedSight) time.Time {
	earlier = inOrderOfTime(earlier)
	if len(earlier) == 0 {
		return seen.row.At
	}
	var newest, lastRow time.Time
	gapFrom := capturedOpenEnd
	for _, s := range earlier {
		switch {
		case s.row != nil:
			newest, lastRow, gapFrom = later(newest, s.row.At), s.at, capturedOpenEnd
		case s.at.Before(gapFrom):
			gapFrom = s.at
		}
	}
	state := last(earlier)
	switch {
	case seen.row.At.After(newest) && (seen.row.At.After(state.at) || seen.row.At.After(gapFrom)):
		return seen.row.At
	case state.row != nil && state.row.Tracked == seen.row.Tracked:
		return later(lastRow, seen.row.At)
	}
	return seen.at
}

func later(a, b time.Time) time.Time { return slices.MaxFunc([]time.Time{a, b}, time.Time.Compare) }

// inOrderOfTime leaves out the absences that a row has overruled, by coming later with an earlier time.
func inOrderOfTime(sights []capturedSight) (ordered []capturedSight) {
	for _, s := range sights {
		ordered = filter(ordered, func(e capturedSight) bool { return e.row != nil || s.row == nil || !e.at.After(s.at) })
		ordered = append(ordered, s)
	}
	slices.SortStableFunc(ordered, func(a, b capturedSight) int { return a.at.Compare(b.at) })
	return ordered
}

const capturedMaskKey = "a key that is long enough, for the captured scenarios"

// listHashes makes a table of what each value of the long column is masked as.
func (w *captureWorld) listHashes() {
	w.exec("create table hashes (hash text, plain text)")
	for _, plain := range []string{"short", strings.Repeat("A", 3000), strings.Repeat("B", 3000), strings.Repeat("C", 3000)} {
		mac := hmac.New(sha256.New, []byte(capturedMaskKey))
		mac.Write([]byte(plain))
		_, err := w.conn.Exec(w.ctx, "insert into hashes values ($1, $2)", hex.EncodeToString(mac.Sum(nil)), plain)
		w.must(err)
	}
}

// mask turns the mask of the long column on, with changes still waiting in the log.
func (w *captureWorld) mask() {
	if !w.has["mask"] || w.dimension.MaskKey != "" {
		return
	}
	fmt.Fprintln(&w.transcript, "mask big")
	w.dimension.MaskKey = capturedMaskKey
	w.dimension.Columns = append(w.dimension.Columns, scd.Column{Name: "big", Mask: scd.MaskHash})
	w.load(scd.Options{})
}

func (w *captureWorld) checkMask() {
	if w.dimension.MaskKey != "" {
		w.expectNone("values that are not masked", "select id::text from dim where big not in (select hash from hashes)")
	}
}

// makeLookup returns one that gives each v but B a label.
func (w *captureWorld) makeLookup() lookup.Lookup {
	w.exec("create table labels (letter text, label text); insert into labels values ('A', 'a'), ('C', 'c')")
	labels := lookup.Lookup{Name: "labels", Source: postgres.Source{Table: "labels"}}
	labels.Match, labels.Return = dynlookup.MustConditions("letter = v"), []string{"label"}
	return labels
}

// changeLookup adds a row that none matches, which has the next load read the table all the same.
func (w *captureWorld) changeLookup() {
	if w.has["lookup"] {
		w.exec(fmt.Sprintf("insert into labels values ('%d', 'unused')", w.Int()))
	}
}

func (w *captureWorld) checkLookup() {
	if w.has["lookup"] {
		w.expectNone("versions with the wrong label",
			"select id::text from dim where dim_key <> 0 and label is distinct from lower(nullif(v, 'B'))")
	}
}

// sell loads a fact of each key that the dimension has. Its version may still be waiting in the log.
func (w *captureWorld) sell() {
	if !w.has["facts"] {
		return
	}
	w.exec("insert into sales (id, at) select distinct id, statement_timestamp() from dim where dim_key <> 0")
	_, err := fact.Load(w.ctx, w.warehouse, fact.Fact{
		Name: "facts", Key: []string{"n"}, At: "at", Sources: []source.Source{postgres.Source{Table: "sales"}},
		References: []fact.Reference{{
			Column: "dim_key", Dimension: w.dimension, Match: []string{"id"}, Unmatched: fact.UnmatchedUnknown,
		}},
	}, scd.Options{})
	w.must(err)
	w.model.sold = true
	w.check()
}

// checkFacts allows the unknown row only where an undo may have taken all of a key's versions.
func (w *captureWorld) checkFacts() {
	if !w.model.sold {
		return
	}
	w.expectNone("facts that point to the wrong version", fmt.Sprintf(`select concat_ws(' ', n, id, at, dim_key)
		from facts f where not (dim_key = 0 and %t) and dim_key is distinct from (
			select dim_key from dim d, lateral (select start_date <= f.at at time zone 'UTC' as begun) b where d.id = f.id
			order by start_date = end_date, begun desc, case when begun then start_date end desc, start_date, dim_key desc
			limit 1) and exists (select from dim d where d.id = f.id and start_date < end_date)`, w.model.tookBack))
}

func (w *captureWorld) expectNone(what, query string) {
	w.Helper()
	rows, _ := w.conn.Query(w.ctx, query)
	found, err := pgx.CollectRows(rows, pgx.RowTo[string])
	w.must(err)
	w.expect(what, strings.Join(found, "; "), "")
}

// mergeRuns merges the continuous runs, as a load does once there are many. An undo then takes them back together.
func (w *captureWorld) mergeRuns() {
	if !w.has["continuous"] {
		return
	}
	r, err := run.Begin(w.ctx, pg.At(w.url), run.Job{Name: "dim", Table: "dim", Mode: run.Write})
	w.must(err)
	defer r.Close()
	w.must(r.Table.Ledger.MergeRuns(w.ctx, w.IntN(2), time.Now().AddDate(0, w.IntN(2), 0)))
	w.must(r.Tx.Commit(w.ctx))

	runs, err := w.warehouse.Runs(w.ctx, scd.RunFilter{Name: "dim"})
	w.must(err)
	for _, merged := range filter(runs, func(r scd.Run) bool { return r.LastID != 0 }) {
		fmt.Fprintln(&w.transcript, "merged", merged.ID, "to", merged.LastID)
		for _, sights := range w.model.sights {
			for i, s := range sights {
				if merged.ID < s.run && s.run <= merged.LastID {
					sights[i].run = merged.ID
				}
			}
		}
	}
}
