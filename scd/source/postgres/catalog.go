package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/row"
)

func findTable(ctx context.Context, tx pgx.Tx, name string) (pg.Relation, error) {
	table, err := pg.Resolve(ctx, tx, name)
	if err == nil && table.OID == 0 {
		return table, errors.New("there is no such table or view; check its name and schema")
	}
	return table, err
}

// uniqueSets lists the indexes that hold for every row that a scan returns.
func uniqueSets(ctx context.Context, tx pgx.Tx, table pg.Relation) ([][]string, error) {
	// An index has an operator class for each key column, and none for those that it only includes.
	rows, _ := tx.Query(ctx, `
		select array_agg(a.attname::text) from pg_index i
			join pg_class c on c.oid = i.indrelid
			join pg_attribute a on a.attrelid = i.indrelid
				and a.attnum = any((i.indkey::int2[])[0:cardinality(i.indclass::oid[]) - 1])
		where i.indrelid = $1 and i.indisunique and i.indisvalid and i.indpred is null and i.indexprs is null
			and (c.relkind = 'p' or not c.relhassubclass)
		group by i.indexrelid having bool_and(a.attnotnull)`, table.OID)
	return pgx.CollectRows(rows, pgx.RowTo[[]string])
}

// looseCollationsVersion is the first that has nondeterministic collations.
const looseCollationsVersion = 12

// checkCollations refuses to match rows by a column whose collation takes different texts for equal.
func checkCollations(ctx context.Context, tx pgx.Tx, from string, columns []row.Column, key [][]string) error {
	if pg.Version(tx.Conn()) < looseCollationsVersion {
		return nil
	}
	rows, _ := tx.Query(ctx, `
		select unnest(array[quote_ident(collname), collnamespace::regnamespace || '.' || quote_ident(collname)])
		from pg_collation where not collisdeterministic`)
	loose, err := pgx.CollectRows(rows, pgx.RowTo[string])
	if err != nil || len(loose) == 0 {
		return err
	}
	for _, name := range slices.Concat(key...) {
		at := row.Index(columns, name)
		if at < 0 || columns[at].Type.Kind != row.KindText {
			continue
		}
		column := pg.Quote(columns[at].Name)
		query := fmt.Sprintf("select coalesce(pg_collation_for((select %s::text from %s limit 0)), '')", column, from)
		var collation string
		if err := tx.QueryRow(ctx, query).Scan(&collation); err != nil {
			return err
		}
		if slices.Contains(loose, collation) {
			return fmt.Errorf("rows are matched by %s, whose collation %s is nondeterministic, "+
				`which dimload cannot follow; read it in a query, as %[1]s collate "default" to match exactly, `+
				"or cast that to citext to ignore case", column, collation)
		}
	}
	return nil
}
