package ledger

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/row"
)

// AppendKeyPart appends the nth canonical value of a natural key as the ledger
// spells keys: as a row in COPY's text format. The result is never nil, which stands for no key.
func AppendKeyPart(dst []byte, n int, v row.Value) []byte {
	if dst == nil {
		dst = []byte{} // an empty text appends nothing
	}
	if n > 0 {
		dst = append(dst, '\t')
	}
	return pg.AppendField(dst, v)
}

// SplitKey reads what AppendKeyPart wrote.
func SplitKey(text []byte) row.Row { return pg.SplitFields(text) }

// Events calls f with the events of each key, and that key's position.
func (t *Table) Events(ctx context.Context, keys *pg.Array, f func(key int, e history.Event)) error {
	if err := t.readMerged(ctx); err != nil {
		return err
	}
	return t.EventsAsStored(ctx, keys, func(key int, e history.Event) {
		e.Run = t.merged.of(e.Run)
		f(key, e)
	})
}

// EventsAsStored is Events with the IDs that merged runs had. Those are in the same order, which is all that a load needs.
func (t *Table) EventsAsStored(ctx context.Context, keys *pg.Array, f func(key int, e history.Event)) error {
	return t.scanEvents(ctx, "select "+eventColumns+", null::bigint from "+t.byKeySQL("dimload.events"), keys, f)
}

const eventColumns = "n, id, run_id, kind::bigint, at, claimed, version"

// scanEvents runs a query of eventColumns, and of what each event covers.
func (t *Table) scanEvents(ctx context.Context, query string, keys *pg.Array, f func(key int, e history.Event)) error {
	if t.State.LastEvent == 0 {
		return nil
	}
	return t.scan(ctx, query, [][]byte{keys.Param()}, 8, 8, func(r row.Row) error {
		e := history.Event{ID: pg.BinaryInt(r[1]), Run: pg.BinaryInt(r[2]), Version: pg.BinaryInt(r[6])}
		e.At, e.Effective = pg.BinaryTime(r[4]), pg.BinaryTime(r[5])
		kind := history.EventKind(pg.BinaryInt(r[3]))
		e.Kind, e.Withdrawn = max(kind, -kind), kind < 0
		if r[7] != nil {
			e.Covers = pg.BinaryInt(r[7])
		}
		f(int(pg.BinaryInt(r[0]))-1, e)
		return nil
	})
}

// byKeySQL joins the keys in $2, numbered n, to their rows among the events or images.
//
// The offset has each key looked up by itself. Statistics often know nothing of this table's rows there,
// and the server would then read all of them for each batch. Respelt keys are in no index.
func (t *Table) byKeySQL(table string) string {
	fence := " offset 0"
	if t.respelling != nil {
		fence = ""
	}
	return fmt.Sprintf(`unnest($2::text[]) with ordinality u (key, n),
		lateral (select * from %s r where r.table_id = $1 and r.key = u.key%s) found`, table, fence)
}

// EventKeys calls f with the ID and the key of every event, but for the marks of rejected rows.
func (t *Table) EventKeys(ctx context.Context, f func(id int64, key []byte) error) error {
	query := fmt.Sprintf("select id, key from dimload.events where table_id = $1 and kind <> %d", history.Rejected)
	return t.scan(ctx, query, nil, 1, 2, func(r row.Row) error { return f(pg.BinaryInt(r[0]), r[1]) })
}

// Absences returns the IDs of the events that say that a load lacked a key.
func (t *Table) Absences(ctx context.Context) (*roaring64.Bitmap, error) {
	ids := roaring64.New()
	query := fmt.Sprintf("select id from dimload.events where table_id = $1 and kind = %d", history.Absent)
	return ids, t.scan(ctx, query, nil, 1, 1, func(r row.Row) error {
		ids.Add(uint64(pg.BinaryInt(r[0])))
		return nil
	})
}

// storedKind is an event's kind, negated if the event is withdrawn.
func storedKind(e *history.Event) int64 {
	if e.Withdrawn {
		return -int64(e.Kind)
	}
	return int64(e.Kind)
}

// Newest calls f with one event of each key that bears on its next row.
// That is one that awaits a row if there is any, and otherwise, if rows are dated, its newest observation.
// The kind is Restated where only the rules can tell which that is.
func (t *Table) Newest(ctx context.Context, dated bool, f func(key []byte, e history.Event) error) error {
	if t.State.LastEvent == 0 {
		return nil
	}
	awaits := fmt.Sprintf("kind in (%d, %d)", history.AwaitsFixed, history.AwaitsIgnored)
	where := awaits
	if dated {
		where = fmt.Sprintf("(%s or kind between %d and %d or kind = %d)",
			awaits, history.Seen, history.Ended, history.Restated)
	}
	query := fmt.Sprintf(`select distinct on (key)
			id, case when claimed < max(claimed) over instant or kind = %[4]d and count(*) over instant > 1
				then %[1]d else kind end::bigint, at, claimed, key
		from dimload.events where table_id = $1 and %[2]s
		window instant as (partition by key, at)
		order by key, %[3]s desc, kind = %[1]d desc, at desc, id desc`, history.Restated, where, awaits, history.Origin)
	return t.scan(ctx, query, nil, 4, 5, func(r row.Row) error {
		e := history.Event{ID: pg.BinaryInt(r[0]), Kind: history.EventKind(pg.BinaryInt(r[1]))}
		e.At, e.Effective = pg.BinaryTime(r[2]), pg.BinaryTime(r[3])
		return f(r[4], e)
	})
}

// Placeholders calls f with the surrogate key of each placeholder, and first with
// those of the special rows, which have no event if the table's owner inserted them.
func (t *Table) Placeholders(ctx context.Context, f func(version int64)) error {
	for _, id := range t.State.SpecialRows() {
		f(id)
	}
	if t.State.LastEvent == 0 {
		return nil
	}
	query := fmt.Sprintf("select version from dimload.events where table_id = $1 and kind = %d", history.Placeholder)
	return t.scan(ctx, query, nil, 1, 1, func(r row.Row) error {
		f(pg.BinaryInt(r[0]))
		return nil
	})
}

// Retracted calls f with each version that a corrected file has withdrawn, and its key.
func (t *Table) Retracted(ctx context.Context, f func(version int64, key []byte)) error {
	if t.State.LastEvent == 0 {
		return nil
	}
	query := fmt.Sprintf("select version, key from dimload.events where table_id = $1 and kind = %d", history.Retracted)
	return t.scan(ctx, query, nil, 1, 2, func(r row.Row) error {
		f(pg.BinaryInt(r[0]), r[1])
		return nil
	})
}

// Images calls f with the images of each key, and that key's position.
func (t *Table) Images(ctx context.Context, keys *pg.Array, f func(key int, image history.Image)) error {
	if err := t.readMerged(ctx); err != nil {
		return err
	}
	order := ""
	if len(t.merged) > 0 {
		order = " order by n, run_id" // nothing else orders the images of a merged run
	}
	return t.scan(ctx, "select n, run_id, late, cells from "+t.byKeySQL("dimload.images")+order,
		[][]byte{keys.Param()}, 3, 4, func(r row.Row) error {
			image := history.Image{Run: pg.BinaryInt(r[1]), Late: pg.BinaryTime(r[2])}
			if err := json.Unmarshal(r[3], &image.Cells); err != nil {
				return fmt.Errorf("read dimload.images: %w", err)
			}
			for i := range image.Cells {
				image.Cells[i].Column = t.State.imageColumn(image.Cells[i].Column)
			}
			t.merged.relist(&image)
			f(int(pg.BinaryInt(r[0]))-1, image)
			return nil
		})
}

// Writes gathers what plans add to the ledger, key by key.
type Writes struct {
	events, images    pg.Rows
	dropKeys, dropIDs pg.Array
	drops             bool
}

// NeedsKey reports whether Add would store anything of a plan.
func NeedsKey(plan *history.Plan) bool {
	return len(plan.AddEvents)+len(plan.DropEvents)+len(plan.Images) > 0
}

// Add notes a key's plan.
func (w *Writes) Add(t *Table, key []byte, plan *history.Plan) error {
	for _, e := range plan.AddEvents {
		w.events.Int(int64(t.ID))
		w.events.Value(key)
		w.events.Int(e.ID)
		w.events.Int(e.Run)
		w.events.Int(storedKind(&e))
		w.events.Time(e.At)
		w.events.Time(e.Effective)
		w.events.Int(e.Version)
		if e.Covers == 0 {
			w.events.Value(nil)
		} else {
			w.events.Int(e.Covers)
		}
		w.events.End()
	}
	for _, id := range plan.DropEvents {
		w.dropKeys.Add(key)
		w.dropIDs.AddInt(id)
		w.drops = true
	}
	for _, image := range plan.Images {
		cells, err := json.Marshal(t.State.withImageNames(image.Cells))
		if err != nil {
			return err
		}
		w.images.Int(int64(t.ID))
		w.images.Value(key)
		w.images.Int(image.Run)
		w.images.Time(image.Late)
		w.images.Value(cells)
		w.images.End()
	}
	return nil
}

// Flush stores what was gathered.
func (w *Writes) Flush(ctx context.Context, t *Table) error {
	// An event that changes is dropped and added again.
	if err := w.dropEvents(ctx, t); err != nil {
		return err
	}
	if _, err := w.events.Copy(ctx, t.tx, "dimload.events", false); err != nil {
		return err
	}
	_, err := w.images.Copy(ctx, t.tx, "dimload.images", false)
	return err
}

func (w *Writes) dropEvents(ctx context.Context, t *Table) error {
	if !w.drops {
		return nil
	}
	keys, ids := string(w.dropKeys.Param()), string(w.dropIDs.Param())
	w.dropKeys, w.dropIDs, w.drops = pg.Array{}, pg.Array{}, false
	// Each is looked up by itself, as in byKeySQL.
	_, err := t.tx.Exec(ctx, `delete from dimload.events where ctid = any(array(
		select (select ctid from dimload.events e where e.table_id = $1 and e.key = u.key and e.id = u.id)
		from unnest($2::text[], $3::bigint[]) u (key, id)))`, t.ID, keys, ids)
	return pg.Explain(err)
}
