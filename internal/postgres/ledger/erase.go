package ledger

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/row"
)

// Erasure is a key to remove from the ledger.
type Erasure struct {
	// Name is the dimension.
	Name string
	// Keys are the key's spellings in the ledger, and KeyTypes names its columns' types.
	Keys     []string
	KeyTypes string
	// Parts has the spellings of the key's value in each of Columns. A NULL has none.
	Columns []string
	Parts   [][]string
	// Watermarks are the values of its versions that a watermark may hold.
	Watermarks []string
	Versions   []int64
	// Vanished are other keys that have no version, and whose images may be this key's from before an edit by hand.
	Vanished []string
	// At is the time before which no row brings the key back.
	At row.Time
}

// Traces is what the ledger holds of a key.
type Traces struct {
	Rejects int64
	// Observed means that it has events or images.
	Observed bool
}

// ownEntries returns the IDs of the table's entry, and of those that its dimension left
// behind with tables that are gone. No other erasure can reach those.
func (t *Table) ownEntries(ctx context.Context, name string) (ids []int32, err error) {
	in := catalogOf(t.version)
	query := fmt.Sprintf(`select array[$1::int] || array(select t.id from %s t
		where t.id in (select table_id from dimload.runs
				where name = $2 or name in (select name from dimload.runs where table_id = $1))
			and not exists (select from %s l join pg_catalog.pg_class c on c.oid = l.relation
				where l.table_id = t.id and c.oid <> $3)
			and not exists (select from pg_catalog.pg_tables
				where (schemaname, tablename) = (t.schema_name, t.table_name)))`, in.tables, in.links)
	err = t.tx.QueryRow(ctx, query, t.entry.id, name, t.table.OID).Scan(&ids)
	return ids, pg.Explain(err)
}

// rejectsOf returns the rejects r that belong to a key, as SQL and its arguments: the table's own
// that have it, or that have no key and a cell with a part of it; and facts' that name it.
func (t *Table) rejectsOf(ctx context.Context, e Erasure, entries []int32) (sql string, args []any, err error) {
	references, err := t.References(ctx)
	if err != nil {
		return "", nil, err
	}
	param := func(value any) string {
		args = append(args, value)
		return fmt.Sprint("$", len(args))
	}
	const anyCell = "exists (select from jsonb_each_text(nullif(r.cells, 'null')) c where c.value = any(%s))"
	sql = fmt.Sprintf("dimload.rejects r where r.table_id = any(%s) "+
		"and (r.key = any(%s) or r.key is null and "+anyCell+")",
		param(entries), param(e.Keys), param(slices.Concat(e.Parts...)))
	// A reject's own key may be from a time when the table had another.
	sql += " or r.table_id = any($1)"
	for i, name := range e.Columns {
		sql += fmt.Sprintf(" and r.cells ->> %s::text = any(%s)", param(name), param(e.Parts[i]))
	}
	for _, reference := range references {
		sql += " or r.table_id = " + param(reference.facts)
		for i, name := range reference.Match {
			if i >= len(e.Parts) || len(e.Parts[i]) == 0 {
				continue
			}
			// A reject from before the column was renamed has it under another name.
			column, spellings := param(name)+"::text", param(e.Parts[i])
			sql += fmt.Sprintf(" and case when r.cells ? %s then r.cells ->> %s = any(%s) else "+anyCell+" end",
				column, column, spellings, spellings)
		}
	}
	return sql, args, nil
}

// RejectedCells calls f with each text that a cell has in the rejects of the table or of its facts.
func (t *Table) RejectedCells(ctx context.Context, f func(text row.Value)) error {
	if t.entry.id == 0 {
		return nil
	}
	query := `select distinct c.value from dimload.rejects r, jsonb_each_text(nullif(r.cells, 'null')) c
		where c.value is not null and (r.table_id = $1
			or r.table_id in (select table_id from ` + catalogOf(t.version).references + ` f where dimension_id = $1))`
	return pg.Scan(ctx, t.tx, query, [][]byte{fmt.Append(nil, t.entry.id)}, 0, 1, func(r row.Row) error {
		f(r[0])
		return nil
	})
}

// OtherKey is a key that the ledger holds, other than an erasure's.
type OtherKey struct {
	Key                   []byte
	HasImages, HasRejects bool
	// NamesVersion means that one of its events is about a version of the erased key.
	NamesVersion bool
}

// OtherKeys calls f with each such key. Without all, it leaves out those that have only events about other versions.
func (t *Table) OtherKeys(ctx context.Context, e Erasure, all bool, f func(OtherKey) error) error {
	var versions pg.Array
	for _, id := range e.Versions {
		versions.AddInt(id)
	}
	// In these kinds of event, the version is the tag of a column. In others it is 0 if they are about none.
	names := fmt.Sprintf("(version = any($3::bigint[]) and version <> 0 and abs(kind) not in (%d, %d, %d))",
		history.KeptValue, history.KeptAtFirst, history.BeforeDelete)
	query := fmt.Sprintf(`select bool_or(image), bool_or(reject), bool_or(names), key from (
			select true, false, false, key from dimload.images where table_id = $1
			union all select false, true, false, key from dimload.rejects where table_id = $1
			union all select false, false, %[1]s, key from dimload.events where table_id = $1 and (%[2]t or %[1]s)
		) keys (image, reject, names, key) where key is not null and key <> all($2::text[]) group by key`, names, all)
	params := [][]byte{textArray(e.Keys), versions.Param()}
	return t.scan(ctx, query, params, 3, 4, func(r row.Row) error {
		return f(OtherKey{HasImages: r[0][0] == 1, HasRejects: r[1][0] == 1, NamesVersion: r[2][0] == 1, Key: r[3]})
	})
}

// queueVanished deletes what may be an erasure's values under a key that has vanished.
func (t *Table) queueVanished(batch *pgx.Batch, e *Erasure) {
	if e != nil && len(e.Vanished) > 0 {
		batch.Queue("delete from dimload.images where table_id = $1 and key = any($2)", t.ID, e.Vanished)
		batch.Queue("delete from dimload.rejects where table_id = $1 and key = any($2)", t.ID, e.Vanished)
	}
}

// Traces looks for a key in the ledger.
func (t *Table) Traces(ctx context.Context, e Erasure) (traces Traces, err error) {
	if t.entry.id == 0 {
		return traces, nil
	}
	entries, err := t.ownEntries(ctx, e.Name)
	if err != nil {
		return traces, err
	}
	rejects, args, err := t.rejectsOf(ctx, e, entries)
	if err != nil {
		return traces, err
	}
	if err := t.tx.QueryRow(ctx, "select count(*) from "+rejects, args...).Scan(&traces.Rejects); err != nil {
		return traces, pg.Explain(err)
	}
	var ids pg.Array
	for _, id := range entries {
		ids.AddInt(int64(id))
	}
	err = t.scan(ctx, `select 1 from dimload.events where (table_id = $1 or table_id = any($3)) and key = any($2)
		union select 1 from dimload.images where (table_id = $1 or table_id = any($3)) and key = any($2)`,
		[][]byte{textArray(e.Keys), ids.Param()}, 0, 1, func(row.Row) error {
			traces.Observed = true
			return nil
		})
	return traces, err
}

// ownRunsSQL is the condition for the runs of the table $1, of its dimension $2, or of the entries $3.
const ownRunsSQL = `table_id = any($3)
	or table_id is null and (name = $2 or name in (select name from dimload.runs where table_id = $1))`

// forgetOthersWatermarksSQL is about the entries $1 but for the entry $2.
const forgetOthersWatermarksSQL = `update dimload.tables set state = state - 'watermarks'
	where id = any($1) and id <> $2 and state ? 'watermarks'`

// Erase removes what the ledger holds of a key, and keeps a salted hash of it. What cannot be
// shown to be another key's is blanked: the rejects that have no key, and the errors of the
// dimension and of its facts.
func (t *Table) Erase(ctx context.Context, e Erasure) error {
	entries, err := t.ownEntries(ctx, e.Name)
	if err != nil {
		return err
	}
	rejects, args, err := t.rejectsOf(ctx, e, entries)
	if err != nil {
		return err
	}
	values := slices.Concat(slices.Concat(e.Parts...), e.Watermarks)
	// Without its watermarks, the next load reads all of the source.
	holdsValue := func(w Watermark) bool {
		return slices.Contains(values, w.Value) || slices.Contains(values, w.Greatest) || slices.Contains(values, w.Pending)
	}
	if slices.ContainsFunc(t.State.Watermarks, holdsValue) {
		t.State.Watermarks = nil
	}
	var batch pgx.Batch
	batch.Queue("delete from dimload.events where table_id = any($1) and key = any($2)", entries, e.Keys)
	batch.Queue("delete from dimload.images where table_id = any($1) and key = any($2)", entries, e.Keys)
	batch.Queue("delete from dimload.handles where table_id = $1 and id = any($2)", t.ID, e.Versions)
	batch.Queue("delete from "+rejects, args...)
	batch.Queue(`update dimload.rejects set (reason, cells) = ('(erased)', null)
		where table_id = any($1) and key is null and reason <> '(erased)'`, entries)
	batch.Queue(`update dimload.runs set watermarks = null where table_id = any($1)
		and exists (select from jsonb_array_elements(watermarks) w
			where w ->> 'value' = any($2) or w ->> 'greatest' = any($2) or w ->> 'pending' = any($2))`, entries, values)
	batch.Queue(forgetOthersWatermarksSQL, entries, t.ID)
	// A fact whose first load failed has left no reference.
	batch.Queue(`update dimload.runs set error = '(erased)' where error <> '(erased)' and (`+ownRunsSQL+`
		or table_id in (select table_id from dimload.fact_references where dimension_id = $1)
		or kind = 'fact' and exists (select from unnest($4::text[]) v where strpos(error, v) > 0))`,
		t.ID, e.Name, entries, slices.Concat(e.Parts...))
	t.queueVanished(&batch, &e)
	t.queueErasures(&batch, e)
	queueResample(&batch)
	if err := t.tx.SendBatch(ctx, &batch).Close(); err != nil {
		return fmt.Errorf("erase the key from the ledger: %w", pg.Explain(err))
	}
	return nil
}
