package ledger

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/dimload/dimload/internal/postgres/pg"
)

// Successor returns the ledger of a new table that has taken the name of the entry's own.
// It reuses no surrogate key of the old one, and brings no erased key back.
func (t *Table) Successor() *Table {
	next := Unknown(t.tx, t.version, t.table)
	next.State, next.predecessor = t.State.withoutRows(), t.entry.id
	return next
}

// Bind makes the entry that of the table as it is now, and makes an entry if there is none.
// It writes nothing unless the table has been made, renamed, altered or restored.
func (t *Table) Bind(ctx context.Context) error {
	e := &t.entry
	if e.linked && t.Namesake() && e.was.sameOrigin(e.now) && slices.Equal(e.was.Columns, e.now.Columns) {
		return nil
	}
	if err := t.bind(ctx); err != nil {
		return fmt.Errorf("enter %s in the ledger: %w", t.table, pg.Explain(err))
	}
	return nil
}

func (t *Table) bind(ctx context.Context) (err error) {
	e, schema, name := &t.entry, t.table.Schema, t.table.Name
	if !t.Namesake() {
		_, err = t.tx.Exec(ctx, `update dimload.tables set (schema_name, table_name) = (null, null)
			where (schema_name, table_name) = ($1, $2)`, schema, name)
	}
	if err == nil && e.id == 0 {
		e.id, err = enter(ctx, t.tx, t.table)
		t.ID = e.id
	}
	if err != nil {
		return err
	}
	var batch pgx.Batch
	batch.Queue("update dimload.tables set (schema_name, table_name) = ($2, $3) where id = $1", e.id, schema, name)
	batch.Queue("delete from dimload.links where relation = $2::oid and table_id <> $1", e.id, t.table.OID)
	batch.Queue(`insert into dimload.erasures select $1, hash, key_types, loose_hash, erased_at
		from dimload.erasures where table_id = $2 on conflict do nothing`, e.id, t.predecessor)
	t.queueRenames(&batch)
	if err := t.queueState(&batch); err != nil {
		return err
	}
	e.name = t.table.String()
	return t.tx.SendBatch(ctx, &batch).Close()
}

// enter returns the ID of the entry that has a table's name, which it makes if there is none.
func enter(ctx context.Context, tx pgx.Tx, table pg.Relation) (id int32, err error) {
	err = tx.QueryRow(ctx, `insert into dimload.tables (schema_name, table_name) values ($1, $2)
		on conflict (schema_name, table_name) do update set table_name = excluded.table_name returning id`,
		table.Schema, table.Name).Scan(&id)
	return id, err
}

// queueState writes the state, with the table's link and shape. The run may have made or altered the table.
func (t *Table) queueState(batch *pgx.Batch) error {
	state, err := json.Marshal(t.State)
	batch.Queue(`
		with found as (select to_regclass($3) as relation, `+shapeSQL("to_regclass($3)")+` as shape),
			saved as (update dimload.tables t set (state, shape) = ($2, found.shape) from found
				where id = $1 and (state, t.shape) is distinct from ($2::jsonb, found.shape))
		insert into dimload.links select $1, relation from found
		where relation is not null
			and not exists (select from dimload.links l where (table_id, l.relation) = ($1, found.relation))
		on conflict (table_id) do update set relation = excluded.relation`, t.entry.id, string(state), t.table.SQL())
	return err
}

// SaveState writes the state of a dimension to which a fact load has added rows.
func (t *Table) SaveState(ctx context.Context) error {
	batch := t.takeDeferred()
	if err := t.queueState(&batch); err != nil {
		return err
	}
	return pg.Explain(t.tx.SendBatch(ctx, &batch).Close())
}
