package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/source"
)

func findTable(ctx context.Context, tx pgx.Tx, name string) (pg.Relation, error) {
	table, err := pg.Resolve(ctx, tx, name)
	if err == nil && table.OID == 0 {
		return table, errors.New("there is no such table or view; check its name and schema")
	}
	return table, err
}

// describe locks the tables that the session reads, and asks the catalog all that it needs in one round trip.
func (s *Session) describe(ctx context.Context, from string, req source.Request) (err error) {
	var batch pgx.Batch
	if s.table.OID == 0 {
		if s.info.Columns, err = pg.Describe(ctx, s.tx, "select * from "+from); err != nil {
			return err
		}
	}
	batch.Queue(pg.WatchClientSQL(s.tx.Conn()))
	batch.Queue("select from " + from + " limit 0")
	if needsSnapshot(req) {
		queueRewriteCheck(&batch)
	}
	if s.table.OID != 0 {
		pg.QueueColumns(&batch, s.table, &s.info.Columns)
		queueUniqueSets(&batch, s.table, &s.info.Unique)
	}
	var loose []string
	version := pg.Version(s.tx.Conn())
	if version >= looseCollationsVersion {
		queueLooseCollations(&batch, &loose)
	}
	if req.Tracking != nil && version >= pg.MomentVersion {
		s.signs = queueSigns(&batch, s.table)
	}
	if err := s.tx.SendBatch(ctx, &batch).Close(); err != nil {
		return err
	}
	var key []row.Column
	for _, name := range slices.Concat(req.Key...) {
		if at := row.Index(s.info.Columns, name); at >= 0 {
			key = append(key, s.info.Columns[at])
		}
	}
	if err := checkParts(ctx, s.tx, key); err != nil || len(loose) == 0 {
		return err
	}
	return checkCollations(ctx, s.tx, from, key, loose)
}

// checkParts refuses to match rows by a composite or a range whose equal values can differ in text.
func checkParts(ctx context.Context, tx pgx.Tx, key []row.Column) error {
	loose, part, err := pg.FindLoosePart(ctx, tx, key)
	if err != nil || part == "" {
		return err
	}
	return fmt.Errorf("rows are matched by %s, whose type %s holds a %s, and dimload cannot follow its =; "+
		"read its parts as columns in a query, and match by those", pg.Quote(loose.Name), loose.Type, part)
}

// queueUniqueSets lists the indexes that hold for every row that a scan returns.
func queueUniqueSets(batch *pgx.Batch, table pg.Relation, into *[][]string) {
	// An index has an operator class for each key column, and none for those that it only includes.
	batch.Queue(`
		select array_agg(a.attname::text) from pg_index i
			join pg_class c on c.oid = i.indrelid
			join pg_attribute a on a.attrelid = i.indrelid
				and a.attnum = any((i.indkey::int2[])[0:cardinality(i.indclass::oid[]) - 1])
		where i.indrelid = $1 and i.indisunique and i.indisvalid and i.indpred is null and i.indexprs is null
			and (c.relkind = 'p' or not c.relhassubclass)
		group by i.indexrelid having bool_and(a.attnotnull)`, table.OID).Query(func(rows pgx.Rows) (err error) {
		*into, err = pgx.CollectRows(rows, pgx.RowTo[[]string])
		return err
	})
}

// looseCollationsVersion is the first that has nondeterministic collations.
const looseCollationsVersion = 12

// queueLooseCollations lists the collations that take different texts for equal.
func queueLooseCollations(batch *pgx.Batch, into *[]string) {
	batch.Queue(`select unnest(array[quote_ident(collname), collnamespace::regnamespace || '.' || quote_ident(collname)])
		from pg_collation where not collisdeterministic`).Query(func(rows pgx.Rows) (err error) {
		*into, err = pgx.CollectRows(rows, pgx.RowTo[string])
		return err
	})
}

// checkCollations refuses to match rows by a column that has one of the loose collations.
func checkCollations(ctx context.Context, tx pgx.Tx, from string, key []row.Column, loose []string) error {
	for _, c := range key {
		if c.Type.Kind != row.KindText && c.Type.Kind != row.KindOther {
			continue
		}
		column := pg.Quote(c.Name)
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
