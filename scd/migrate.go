package scd

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/dimload/dimload/internal/engine/dimension"
	"github.com/dimload/dimload/internal/engine/run"
)

// Init makes or migrates the dimload schema. Loads do so by themselves.
func (w *Warehouse) Init(ctx context.Context) error {
	_, err := w.Migrate(ctx, nil, true)
	return err
}

// Migrate returns the DDL that the dimload schema and the dimensions' tables
// need for their sources as they are now, and runs it if apply is set. It lets
// an owner prepare for a loading role that may not change tables.
func (w *Warehouse) Migrate(ctx context.Context, dimensions []Dimension, apply bool) ([]string, error) {
	statements, err := run.MigrateLedger(ctx, w.database(), apply)
	if err != nil {
		return nil, err
	}
	for _, d := range dimensions {
		more, err := dimension.Migrate(ctx, w.database(), &d, apply)
		if err != nil {
			return statements, fmt.Errorf("%s: %w", d.Name, err)
		}
		for _, statement := range more {
			// The captured tables of one database share a publication.
			if !strings.Contains(statement, "create publication") || !slices.Contains(statements, statement) {
				statements = append(statements, statement)
			}
		}
	}
	return statements, nil
}
