package pg

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
)

// Listed is a table of a database.
type Listed struct {
	Schema, Name string
	// Visible means that its name alone leads to it.
	Visible bool
	// PrimaryKey has that key's columns in its order, or none.
	PrimaryKey []string
}

// Tables lists the users' tables by name. A partitioned table stands for its partitions.
func Tables(ctx context.Context, db *Database) ([]Listed, error) {
	tx, err := db.Begin(ctx, pgx.ReadOnly)
	if err != nil {
		return nil, err
	}
	defer tx.Close()
	rows, _ := tx.Query(ctx, `
		select n.nspname::text, c.relname::text, pg_table_is_visible(c.oid), array(
			select a.attname::text from pg_constraint k
				cross join unnest(k.conkey) with ordinality part (number, place)
				join pg_attribute a on a.attrelid = c.oid and a.attnum = part.number
			where k.conrelid = c.oid and k.contype = 'p' order by part.place)
		from pg_class c join pg_namespace n on n.oid = c.relnamespace
		where c.relkind in ('r', 'p') and not c.relispartition
			and n.nspname not in ('information_schema', 'dimload') and n.nspname not like 'pg\_%'
		order by 1, 2`)
	tables, err := pgx.CollectRows(rows, pgx.RowToStructByPos[Listed])
	if err != nil {
		return nil, fmt.Errorf("list the tables: %w", Explain(err))
	}
	return tables, nil
}
