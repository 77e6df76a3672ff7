package ledger

import (
	"context"
	"strconv"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/row"
)

// Written is what some runs that stand wrote to a table.
type Written struct {
	Journal
	// Times has each run's own time.
	Times map[int64]row.Time
}

// WrittenBy returns what one run wrote. Its Times is empty unless the run stands on the table's present rows.
func (t *Table) WrittenBy(ctx context.Context, run int64) (Written, error) {
	return t.written(ctx, "r.id = $3", strconv.AppendInt(nil, run, 10))
}

// WrittenSince returns what the runs wrote whose own times are not before since.
func (t *Table) WrittenSince(ctx context.Context, since row.Time) (Written, error) {
	return t.written(ctx, ownTimeSQL+" >= $3::timestamp at time zone 'UTC'", since.Append(nil))
}

// ownTimeSQL is the time of the run r: that of its load, or else when it started.
const ownTimeSQL = "coalesce(r.loaded_at, r.started_at)"

func (t *Table) written(ctx context.Context, condition string, param []byte) (Written, error) {
	w := Written{Journal: NewJournal(), Times: map[int64]row.Time{}}
	query := `select r.id, ` + ownTimeSQL + ` at time zone 'UTC', j.made, j.touched, j.closed
		from dimload.runs r left join dimload.journal j on j.table_id = r.table_id and j.run_id = r.id
		where r.table_id = $1 and r.id > $2 and r.status = 'ok' and r.undone_by is null and ` + condition
	params := [][]byte{strconv.AppendInt(nil, t.State.ResetAfter, 10), param}
	return w, t.scan(ctx, query, params, 5, 5, func(r row.Row) error {
		w.Times[pg.BinaryInt(r[0])] = pg.BinaryTime(r[1])
		return w.addStored(r[2:])
	})
}

// SnapshotTimes returns the times of a run's snapshots, each with whether no earlier run had one then.
func (t *Table) SnapshotTimes(ctx context.Context, run int64) (map[row.Time]bool, error) {
	const query = `select at, not exists (select from dimload.observations e
			where e.table_id = $1 and e.feed = o.feed and e.at = o.at and not e.undone and e.run_id < o.run_id)
		from dimload.observations o where table_id = $1 and run_id = $2`
	times := map[row.Time]bool{}
	return times, t.scan(ctx, query, [][]byte{strconv.AppendInt(nil, run, 10)}, 2, 2, func(r row.Row) error {
		times[pg.BinaryTime(r[0])] = isTrue(r[1])
		return nil
	})
}

// FirstSeen returns the time of the earliest load that saw each of the versions.
func (p *Past) FirstSeen(versions *roaring64.Bitmap) map[int64]row.Time {
	first := map[int64]row.Time{}
	for load := range p.standing(history.Marks{Versions: versions, Events: roaring64.New()}) {
		if p.replaced[load.id] {
			continue
		}
		for id := range roaring64.Values(load.Seen.Versions) {
			at, seen := first[int64(id)]
			if !seen || load.At < at {
				first[int64(id)] = load.At
			}
		}
	}
	return first
}
