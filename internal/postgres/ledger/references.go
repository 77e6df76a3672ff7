package ledger

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/row"
)

// Reference is a column of a fact table that holds a dimension's surrogate keys.
type Reference struct {
	Schema, Table, Column string
	// At is the column of the facts' times, and Zone the zone that it is in if its type has none.
	At, Zone string
	// Match are the columns with the dimension's natural key.
	Match []string
	// Unmatched says what a key that the dimension lacks gets.
	Unmatched string
	// Newest is no earlier than any fact's time, so a change after it moves no fact.
	Newest row.Time
	// Unknown means that some facts may point to the unknown row.
	Unknown bool
}

// The values of Reference.Unmatched that give a fact a row.
const (
	UnmatchedInfer   = "infer"
	UnmatchedUnknown = "unknown"
)

// References returns the fact columns that point to a dimension, in the order in which to lock them.
func References(ctx context.Context, tx pgx.Tx, dimension pg.Relation) ([]Reference, error) {
	rows, _ := tx.Query(ctx, `select schema_name, table_name, column_name, at_column, zone, match_columns, unmatched, newest, unknown
		from dimload.fact_references where dimension_schema = $1 and dimension_table = $2
		order by lower(schema_name || '.' || table_name) collate "C", column_name`, dimension.Schema, dimension.Name)
	references, err := pgx.CollectRows(rows, pgx.RowToStructByPos[Reference])
	if err != nil {
		return nil, fmt.Errorf("read which facts point to %s: %w", dimension, pg.Explain(err))
	}
	return references, nil
}

// Refer notes that a fact column points to a dimension.
func Refer(ctx context.Context, tx pgx.Tx, dimension pg.Relation, r Reference) error {
	_, err := tx.Exec(ctx, `insert into dimload.fact_references values ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)
		on conflict (schema_name, table_name, column_name) do update
		set (dimension_schema, dimension_table, at_column, zone, match_columns, unmatched, newest, unknown) =
			($4, $5, $6, $7, $8, $9, $10, $11)`,
		r.Schema, r.Table, r.Column, dimension.Schema, dimension.Name, r.At, r.Zone, r.Match, r.Unmatched, int64(r.Newest), r.Unknown)
	if err != nil {
		return fmt.Errorf("note that %s.%s points to %s: %w", r.Table, r.Column, dimension, pg.Explain(err))
	}
	return nil
}

// Unrefer forgets the references of a fact table, but for those of some columns.
func Unrefer(ctx context.Context, tx pgx.Tx, facts pg.Relation, keep []string) error {
	_, err := tx.Exec(ctx, "delete from dimload.fact_references where schema_name = $1 and table_name = $2 and column_name <> all($3)", facts.Schema, facts.Name, keep)
	return pg.Explain(err)
}

// SaveState writes the state of a dimension to which a fact load has added rows.
func (t *Table) SaveState(ctx context.Context) error {
	state, err := json.Marshal(t.State)
	if err == nil {
		_, err = t.tx.Exec(ctx, "update dimload.tables set state = $2 where id = $1", t.ID, string(state))
	}
	return pg.Explain(err)
}
