package ledger

import (
	"context"
	"slices"

	"github.com/dimload/dimload/internal/postgres/pg"
)

// Erasure is a key to remove from the ledger.
type Erasure struct {
	// Name is the dimension.
	Name string
	// Keys are the key's spellings in the ledger, and Values its parts.
	Keys, Values []string
	Versions     []int64
}

// A reject whose key could not be read goes if any of its cells is a part of the
// key. So does a rejected fact that names the key.
const erasedRejects = `dimload.rejects r where table_id = $1 and (key = any($2) or r.key is null and exists (
		select from jsonb_each_text(nullif(cells, 'null')) c where c.value = any($3)))
	or exists (select from dimload.fact_references p join dimload.tables f using (schema_name, table_name)
			join dimload.tables d on (d.schema_name, d.table_name) = (p.dimension_schema, p.dimension_table)
		where d.id = $1 and f.id = r.table_id and array(select r.cells ->> c from unnest(p.match_columns) c) @> $3)`

// CountRejects returns how many rejects Erase would remove.
func (t *Table) CountRejects(ctx context.Context, e Erasure) (rejects int64, err error) {
	if t.ID != 0 {
		err = t.tx.QueryRow(ctx, "select count(*) from "+erasedRejects, t.ID, e.Keys, e.Values).Scan(&rejects)
	}
	return rejects, pg.Explain(err)
}

// Erase removes what the ledger holds of a key, and the texts of the
// dimension's errors, any of which may quote it, and of facts' errors that do.
// It returns how many rejects went.
func (t *Table) Erase(ctx context.Context, e Erasure) (rejects int64, err error) {
	// The watermark may be a key. Without it, the next load reads all of the source.
	if slices.ContainsFunc(t.State.Watermarks, func(w Watermark) bool { return slices.Contains(e.Values, w.Value) }) {
		t.State.Watermarks = nil
	}
	err = t.tx.QueryRow(ctx, `
		with events as (delete from dimload.events where table_id = $1 and key = any($2)),
			images as (delete from dimload.images where table_id = $1 and key = any($2)),
			handles as (delete from dimload.handles where table_id = $1 and id = any($4)),
			watermarks as (update dimload.runs set watermarks = null where table_id = $1 and exists (
				select from jsonb_array_elements(watermarks) w where w ->> 'value' = any($3))),
			errors as (update dimload.runs set error = '(erased)' where error is not null
				and (name = $5 or name in (select name from dimload.runs where table_id = $1)
					or kind = 'fact' and exists (select from unnest($3::text[]) v where strpos(error, v) > 0))),
			rejects as (delete from `+erasedRejects+` returning 1)
		select count(*) from rejects`, t.ID, e.Keys, e.Values, e.Versions, e.Name).Scan(&rejects)
	return rejects, pg.Explain(err)
}
