package scd

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/dimload/dimload/internal/engine/intake"
	"github.com/dimload/dimload/internal/postgres/ledger"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/internal/store"
)

// Init makes or migrates the dimload schema. Loads do so by themselves.
func (w *Warehouse) Init(ctx context.Context) error {
	_, err := w.Migrate(ctx, nil, true)
	return err
}

// Migrate returns the DDL that the dimload schema and the dimensions' tables
// need for their sources as they are now, and runs it if apply is set. It lets
// an owner prepare for a loading role that may not change tables.
func (w *Warehouse) Migrate(ctx context.Context, dimensions []Dimension, apply bool) (statements []string, err error) {
	if statements, err = w.migrateLedger(ctx, apply); err != nil {
		return nil, err
	}
	for _, d := range dimensions {
		if err := d.Validate(); err != nil {
			return statements, err
		}
		more, err := w.migrateTable(ctx, &d, apply)
		if err != nil {
			return statements, fmt.Errorf("%s: %w", d.Name, err)
		}
		statements = append(statements, more...)
	}
	return statements, nil
}

func (w *Warehouse) migrateLedger(ctx context.Context, apply bool) ([]string, error) {
	tx, err := w.database().Begin(ctx, pgx.ReadOnly)
	if err != nil {
		return nil, err
	}
	defer tx.Close()
	statements, err := ledger.Pending(ctx, tx)
	if err != nil || !apply {
		return statements, err
	}
	return statements, ledger.Ensure(ctx, tx, w.database(), 0)
}

func (w *Warehouse) migrateTable(ctx context.Context, d *Dimension, apply bool) (statements []string, err error) {
	mode := store.Dry
	if apply {
		mode = store.Write
	}
	l := &load{Warehouse: w, d: d, o: Options{Full: true}, kind: "load", settings: d.settings()}
	if l.session, err = store.Begin(ctx, w.database(), d.table(), mode, 0); err != nil {
		return nil, err
	}
	s := l.session
	defer s.Close()
	if err := l.chooseSnapshots(ctx); err != nil || len(d.Sources) == 0 || l.dated && len(l.snapshots) == 0 {
		return nil, err
	}
	table, err := l.open(ctx)
	if intake.CloseAll(l.parts); err != nil {
		return nil, err
	}
	t := table.Table
	if !t.Exists() {
		exists, err := pg.SchemaExists(ctx, s.Tx, t.Schema)
		if err != nil {
			return nil, err
		}
		if !exists {
			statements = append(statements, "create schema if not exists "+pg.Quote(t.Schema))
		}
		statements = append(append(statements, t.CreateSQL()...), t.IndexSQL()...)
	}
	for _, change := range t.Changes() {
		statements = append(statements, change.SQL)
	}
	if !apply || len(statements) == 0 {
		return statements, nil
	}
	// The ledger's state stays as it is, so that the next load still knows the columns as new.
	if err := t.Exec(ctx, s.Tx, "migrate", statements...); err != nil {
		return nil, err
	}
	return statements, s.Tx.Commit(ctx)
}
