package fact

import (
	"context"

	"github.com/dimload/dimload/internal/engine/facts"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd"
	"github.com/dimload/dimload/scd/scdtype"
)

// The settings of a fact. Package scdtype documents their fields.
type (
	// Fact describes one fact table and where its rows come from.
	Fact = scdtype.Fact
	// Column holds the settings of one stored column: its Type, From and Optional.
	Column = scdtype.Column
	// Reference is a column that holds a dimension's surrogate keys.
	Reference = scdtype.Reference
	// Unmatched says what to do with a fact whose key the dimension lacks.
	Unmatched = scdtype.Unmatched
)

// The values of Reference.Unmatched.
const (
	UnmatchedError   = scdtype.UnmatchedError
	UnmatchedUnknown = scdtype.UnmatchedUnknown
	UnmatchedInfer   = scdtype.UnmatchedInfer
)

// The values of Fact.Missing.
const (
	MissingKeep   = scdtype.MissingKeep
	MissingDelete = scdtype.MissingDelete
)

// FirstLoaded is the column that keeps the time of a fact without At.
const FirstLoaded = scdtype.FirstLoaded

// Load reads a fact's sources into its table, in one transaction. A fact has no
// MaxChanged and no late rows, so those options have nothing to act on.
func Load(ctx context.Context, w *scd.Warehouse, f Fact, o scd.Options) (scd.Result, error) {
	return facts.Load(ctx, (*pg.Database)(w), &f, o)
}

// Migrate returns the DDL that a fact's table needs for its sources as they are
// now, and runs it if apply is set. See scd.Warehouse.Migrate, which comes first.
func Migrate(ctx context.Context, w *scd.Warehouse, f Fact, apply bool) (statements []string, err error) {
	return facts.Migrate(ctx, (*pg.Database)(w), &f, apply)
}

// Check is scd.Warehouse.Check for a fact.
func Check(ctx context.Context, w *scd.Warehouse, f Fact) scd.Checked {
	return facts.Check(ctx, (*pg.Database)(w), &f)
}
