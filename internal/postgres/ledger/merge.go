package ledger

import (
	"context"
	"fmt"
	"sort"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/row"
)

// A continuous load makes a run twice a second. The older ones are merged, so that the ledger is as if one run had
// taken all their changes. That keeps the first one's ID. Events and images keep the IDs that they were written with,
// since nothing finds them by their run, and are given the merged run's as they are read.

const (
	// singleRuns is how many of a table's latest runs are never merged. mergeEvery is how many come between two merges.
	singleRuns, mergeEvery = 1000, 200
	// The runs of one minute are merged, and after minutesFor those of one hour.
	minutesFor = 7 * 24 * time.Hour
)

// mergeVersion is the schema's first that has merged runs, totals, and events that cover others.
const mergeVersion = 5

// Merging is how far a table's continuous runs have been merged. Its JSON form is stored.
type Merging struct {
	// From is the first run that may still be merged, or 0 if there never was one.
	From int64 `json:"from"`
	// Waiting counts the continuous runs since the last merge.
	Waiting int `json:"waiting"`
}

// IsMerged reports whether the run stands for several.
func (r *Run) IsMerged() bool { return r.LastID > r.ID }

// AllowMerging marks a continuous run as one that may be merged. Now and then it merges the older ones.
func (t *Table) AllowMerging(ctx context.Context, run *Run, id int64) error {
	merging := &t.State.Merging
	run.LastID = id
	if merging.From == 0 {
		merging.From = id
	}
	merging.Waiting++
	if merging.Waiting < mergeEvery {
		return nil
	}
	merging.Waiting = 0
	return t.MergeRuns(ctx, singleRuns, run.StartedAt)
}

// mergeCandidate is a run as MergeRuns sees it.
type mergeCandidate struct {
	ID        int64
	Name      string
	StartedAt time.Time
	Mergeable bool
}

// MergeRuns merges the table's continuous runs that follow one another, but for so many of the latest.
func (t *Table) MergeRuns(ctx context.Context, spared int, now time.Time) error {
	rows, _ := t.tx.Query(ctx, `select id, name, started_at, last_id is not null and undone_by is null
		from dimload.runs where table_id = $1 and id >= $2 order by id`, t.ID, t.State.Merging.From)
	runs, err := pgx.CollectRows(rows, pgx.RowToStructByPos[mergeCandidate])
	if err != nil {
		return fmt.Errorf("merge the older runs: %w", pg.Explain(err))
	}
	runs = runs[:max(len(runs)-spared, 0)]
	hoursUntil := now.Add(-minutesFor).Truncate(time.Hour)
	var groups [][]int64
	for len(runs) > 0 {
		period := time.Minute
		if runs[0].StartedAt.Before(hoursUntil) {
			period, t.State.Merging.From = time.Hour, runs[0].ID
		}
		group := leadingGroup(runs, period)
		if len(group) > 1 {
			groups = append(groups, group)
		}
		runs = runs[len(group):]
	}
	if err := t.mergeGroups(ctx, groups, hoursUntil); err != nil {
		return fmt.Errorf("merge the older runs: %w", pg.Explain(err))
	}
	return nil
}

// leadingGroup returns the IDs of the first run, and of those after it that can be merged into it.
func leadingGroup(runs []mergeCandidate, period time.Duration) []int64 {
	first := runs[0]
	group := []int64{first.ID}
	for _, run := range runs[1:] {
		samePeriod := run.StartedAt.Truncate(period).Equal(first.StartedAt.Truncate(period))
		if !first.Mergeable || !run.Mergeable || run.Name != first.Name || !samePeriod {
			break
		}
		group = append(group, run.ID)
	}
	return group
}

// mergeRunsSQL merges the runs $1 into the first of them, $2. A fact's load tells a run's rows from an edit by hand
// by their transaction ids, so those are kept if the runs started after $3.
const mergeRunsSQL = `
	with members as (select *, xmin::text::bigint as own from dimload.runs where id = any($1)),
		others as (delete from dimload.runs where id = any($1) and id <> $2),
		rejects as (update dimload.rejects set run_id = $2 where run_id = any($1) and run_id <> $2)
	update dimload.runs set
		(last_id, loaded_at, wrote, seconds, read, fetched, new, changed, unchanged, overwritten, deleted, rejected) = (
			select max(last_id), max(loaded_at), bool_or(wrote), sum(seconds), sum(read), sum(fetched),
				sum(new), sum(changed), sum(unchanged), sum(overwritten), sum(deleted), sum(rejected) from members),
		transactions = case when started_at >= $3 then array(select unnest(transactions || own) from members) end
	where id = $2`

// mergedRun is what a group of runs saw and wrote.
type mergedRun struct {
	seen    history.Marks
	journal Journal
	// at is the latest of their times. loads has the IDs of their observations, in order.
	at    row.Time
	loads []int64
}

func (t *Table) mergeGroups(ctx context.Context, groups [][]int64, hoursUntil time.Time) error {
	if len(groups) == 0 {
		return nil
	}
	merged, err := t.readGroups(ctx, groups)
	if err != nil {
		return err
	}
	for _, group := range groups {
		first, m := group[0], merged[group[0]]
		t.deferred.Queue(mergeRunsSQL, group, first, hoursUntil)
		t.deferred.Queue("delete from dimload.observations where table_id = $1 and id = any($2)", t.ID, m.loads)
		t.deferred.Queue("delete from dimload.journal where table_id = $1 and run_id = any($2)", t.ID, group)
		if len(m.loads) > 0 {
			t.queueLoggedLoad(m.loads[0], history.Snapshot{Run: first, At: m.at, Seen: m.seen})
		}
		t.AddJournal(first, true, m.journal)
		t.State.mergeShown(group)
	}
	batch := t.takeDeferred()
	return t.tx.SendBatch(ctx, &batch).Close()
}

// readGroups returns the same mergedRun for each run of a group.
func (t *Table) readGroups(ctx context.Context, groups [][]int64) (map[int64]*mergedRun, error) {
	merged := map[int64]*mergedRun{}
	var ids pg.Array
	for _, group := range groups {
		m := &mergedRun{seen: history.NewMarks(), journal: NewJournal(), at: history.Never}
		for _, id := range group {
			merged[id] = m
			ids.AddInt(id)
		}
	}
	params := [][]byte{ids.Param()}
	const loads = `select run_id, id, at, versions, events from dimload.observations
		where table_id = $1 and run_id = any($2) order by id`
	err := t.scan(ctx, loads, params, 5, 5, func(r row.Row) error {
		m := merged[pg.BinaryInt(r[0])]
		m.loads, m.at = append(m.loads, pg.BinaryInt(r[1])), max(m.at, pg.BinaryTime(r[2]))
		seen, err := decodeMarks(r[3], r[4])
		m.seen.Add(seen)
		return err
	})
	if err != nil {
		return nil, err
	}
	const journal = "select run_id, made, touched, closed from dimload.journal where table_id = $1 and run_id = any($2)"
	return merged, t.scan(ctx, journal, params, 4, 4, func(r row.Row) error {
		return merged[pg.BinaryInt(r[0])].journal.addStored(r[1:])
	})
}

// mergedRuns has the first and the last ID of each of a table's merged runs, in order.
type mergedRuns [][2]int64

// of returns the ID that one of the table's runs is now listed under.
func (m mergedRuns) of(id int64) int64 {
	i := sort.Search(len(m), func(i int) bool { return m[i][1] >= id })
	if i < len(m) && m[i][0] < id {
		return m[i][0]
	}
	return id
}

// relist gives an image the IDs that its runs are now listed under.
func (m mergedRuns) relist(image *history.Image) {
	image.Run = m.of(image.Run)
	for _, cell := range image.Cells {
		if cell.Handover == nil {
			continue
		}
		for _, supplier := range []*history.Supplier{cell.Handover.From, cell.Handover.To} {
			if supplier != nil {
				supplier.Run = m.of(supplier.Run)
			}
		}
	}
}

// readMerged reads the table's merged runs, once.
func (t *Table) readMerged(ctx context.Context) error {
	if t.merged != nil || t.State.Merging.From == 0 {
		return nil
	}
	t.merged = mergedRuns{}
	const query = "select id, last_id from dimload.runs where table_id = $1 and last_id > id order by id"
	return t.scan(ctx, query, nil, 2, 2, func(r row.Row) error {
		t.merged = append(t.merged, [2]int64{pg.BinaryInt(r[0]), pg.BinaryInt(r[1])})
		return nil
	})
}

// lastIDSQL is the last run that a row of dimload.runs stands for.
func (t *Table) lastIDSQL() string {
	if t.version < mergeVersion {
		return "id"
	}
	return "coalesce(last_id, id)"
}

// Missing returns the error for an ID that no run is listed under.
func Missing(ctx context.Context, tx pgx.Tx, id int64) error {
	var merged bool
	err := tx.QueryRow(ctx, `select exists (select from dimload.runs
		where id < $1 and (to_jsonb(runs) ->> 'last_id')::bigint >= $1)`, id).Scan(&merged)
	if err != nil || !merged {
		return NoSuchRun(id)
	}
	return fmt.Errorf("run %d is no longer listed by itself, since older continuous runs are merged; "+
		"`dimload runs --before %[1]d` shows the one that has it", id)
}
