package model

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/dimload/dimload/scd"
)

// world is a scenario under way: the product on one side, and the model on the other.
type world struct {
	ctx       context.Context
	db        *database
	warehouse *scd.Warehouse
	settings  settings

	// What steps have made of the tables and the sources.
	schema, table, factTable string
	renamed                  map[column]string
	retyped                  map[column]string
	sourceTableMade          bool
	folder                   map[instant][]record

	model naiveModel
	// loaded means that a load has succeeded, so the table has all of its columns.
	loaded bool
	runs   []loadRun
	facts  map[int]factRow

	// stored is what the tables held after the last step. It is nil until there is a dimension.
	stored *tables
	// owners has the key of each surrogate key that there has been.
	owners map[string]key

	coverage
	transcript strings.Builder
}

func newWorld(ctx context.Context, db *database, s settings) *world {
	s = maps.Clone(s)
	return &world{
		ctx: ctx, db: db, settings: s, schema: "dw", table: "dim", factTable: "orders",
		renamed: map[column]string{}, retyped: map[column]string{}, folder: map[instant][]record{},
		facts: map[int]factRow{}, owners: map[string]key{},
	}
}

func (w *world) open() {
	w.log("settings %q", w.settings.names())
	w.db.reset(w.ctx)
	if w.settings[newLedger] {
		w.exec("drop schema if exists dimload cascade")
	}
	var err error
	w.warehouse, err = scd.OpenPool(w.db.pool)
	if w.settings[ownConnections] {
		w.warehouse, err = scd.Open(w.db.url)
	}
	must(err)
}

func (w *world) log(format string, args ...any) {
	fmt.Fprintf(&w.transcript, format+"\n", args...)
}

func (w *world) exec(format string, args ...any) []*pgconn.Result {
	return w.db.exec(w.ctx, fmt.Sprintf(format, args...))
}

func (w *world) tableName() string { return w.schema + "." + w.table }

func (w *world) nameOf(c column) string { return cmp.Or(w.renamed[c], string(c)) }

func (w *world) namesOf(columns []column) []string {
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = w.nameOf(c)
	}
	return names
}

// typeOf returns a column's type in the tables that the test makes.
func (w *world) typeOf(c column) string {
	switch {
	case w.retyped[c] != "":
		return w.retyped[c]
	case c == grade, c == sequence, c == id && w.settings[integerKey]:
		return "integer"
	case c == changedAt:
		return "timestamp"
	}
	return "varchar(20)"
}

// verdict is what the model expects of a run. The zero value expects success.
type verdict struct {
	// mustFail is why the run has to be refused.
	mustFail string
	// mayFail is a word of the one refusal that the rules leave open.
	mayFail string
}

func (v *verdict) add(other verdict) {
	v.mustFail = cmp.Or(v.mustFail, other.mustFail)
	v.mayFail = cmp.Or(v.mayFail, other.mayFail)
}

// judge compares a run's error with the verdict, and reports whether the run succeeded.
// A run that is refused must leave the tables as they were.
func (w *world) judge(expected verdict, err error) bool {
	w.steps++
	if err == nil {
		if expected.mustFail != "" {
			w.read()
			fail("refusal", "the run succeeded despite %s", expected.mustFail)
		}
		return true
	}
	w.refused++
	w.log("    refused: %v", err)
	if _, fromServer := errors.AsType[*pgconn.PgError](err); fromServer {
		fail("server error", "the run failed on a statement of its own")
	}
	allowed := expected.mayFail != "" && strings.Contains(strings.ToLower(err.Error()), expected.mayFail)
	if expected.mustFail == "" && !allowed {
		fail("success", "the rules give no reason to refuse this")
	}
	before := w.stored
	w.read()
	if !before.equal(w.stored) {
		fail("all or nothing", "a refused run changed the tables")
	}
	return false
}

// withDryRun makes a dry run and then the real one, which must turn out the same.
func (w *world) withDryRun(options scd.Options, run func(scd.Options) (scd.Result, error)) (scd.Result, error) {
	dryOptions := options
	dryOptions.DryRun = true
	predicted, predictedErr := run(dryOptions)
	result, err := run(options)
	if (predictedErr == nil) != (err == nil) {
		fail("dry run", "it gave the error %v, and the run %v", predictedErr, err)
	}
	if err == nil && predicted.Counts != result.Counts {
		fail("dry run", "it counted %+v, and the run %+v", predicted.Counts, result.Counts)
	}
	return result, err
}
