package model

import (
	"cmp"
	"context"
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
	sourceRows               [][]string
	folder                   map[instant][]record
	factFiles                [factFolderFiles][]factRow

	model naiveModel
	// loaded means that a load has succeeded, so the table has all of its columns.
	loaded bool
	runs   []loadRun
	facts  map[int]factRow
	// onceWithdrawn has the keys whose facts a corrected file has sent to the unknown row.
	onceWithdrawn [allKeys]bool
	// compactedBy is the last run that compacted the table.
	compactedBy   int64
	erasedColumns []erasedColumn

	// stored is what the tables held after the last step. It is nil until there is a dimension.
	stored *tables
	// owners has the key of each surrogate key that there has been.
	owners map[string]key

	coverage
	transcript strings.Builder
	// outcomes has what each load did, for a scenario that is played beside a full read.
	outcomes []string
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
