package ledger

import (
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/row"
)

// Respelling lists the keys whose spelling has changed with the types of their columns.
type Respelling struct{ Old, New []string }

// StoredKeys calls f once with each key that the ledger holds. hasVersions means that the
// table had rows of it.
func (t *Table) StoredKeys(ctx context.Context, f func(key []byte, hasVersions bool) error) error {
	return t.scan(ctx, `select bool_or(has_versions), key from (
			select version <> 0, key from dimload.events where table_id = $1
			union all select true, key from dimload.images where table_id = $1
			union all select false, key from dimload.rejects where table_id = $1 and key is not null
		) keys (has_versions, key) group by key`,
		nil, 1, 2, func(r row.Row) error { return f(r[1], r[0][0] == 1) })
}

// Respell gives keys their new spellings. Without write, only this Table reads them so.
func (t *Table) Respell(ctx context.Context, keys Respelling, write bool) error {
	if len(keys.Old) == 0 {
		return nil
	}
	if !write {
		t.respelling = [][]byte{textArray(keys.Old), textArray(keys.New)}
		return nil
	}
	t.respelled = true
	var batch pgx.Batch
	for _, table := range []string{"events", "images", "rejects"} {
		batch.Queue("update dimload."+table+` set key = m.new from unnest($2::text[], $3::text[]) m (old, new)
			where table_id = $1 and key = m.old`, t.ID, keys.Old, keys.New)
	}
	return pg.Explain(t.tx.SendBatch(ctx, &batch).Close())
}

func textArray(texts []string) []byte {
	var array pg.Array
	for _, text := range texts {
		array.Add(row.Text(text))
	}
	return array.Param()
}

var toRespelt = strings.NewReplacer("dimload.events", "respelt_events", "dimload.images", "respelt_images")

// respelt makes a query of events or images see the spellings that a run which only reads could not store.
func (t *Table) respelt(query string, params [][]byte) (string, [][]byte) {
	if t.respelling == nil || toRespelt.Replace(query) == query {
		return query, params
	}
	return fmt.Sprintf(`with respelling (old, new) as (select * from unnest($%d::text[], $%d::text[])),
		respelt_events as (select table_id, coalesce(new, key) as key, id, run_id, kind, at, claimed, version
			from dimload.events left join respelling on key = old where table_id = $1),
		respelt_images as (select table_id, coalesce(new, key) as key, run_id, late, cells
			from dimload.images left join respelling on key = old where table_id = $1)
		select * from (%s) query`, len(params)+1, len(params)+2, toRespelt.Replace(query)), append(params, t.respelling...)
}
