package ledger

import (
	"context"
	"strconv"

	"github.com/jackc/pgx/v5"

	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/row"
)

// Table is the ledger of one table, within a transaction.
type Table struct {
	// ID is 0 if the ledger does not know the table's rows. It then reads as empty.
	ID    int32
	State State
	// Referenced is false if no facts are known to point to the table.
	Referenced bool
	// LastLoad and LastSnapshot are the newest times of the loads that stand, and
	// of those among them that are not feeds, or history.Never.
	LastLoad, LastSnapshot row.Time

	tx pgx.Tx
	// version is the schema's.
	version int
	table   pg.Relation
	entry   entry
	// predecessor is the entry of the table that had this one's name before it, or 0.
	predecessor int32
	// rewound and respelling stand for what a run that only reads could not store.
	rewound    bool
	respelling [][]byte
	// respelled means that the transaction has changed the keys of events.
	respelled bool
	// merged is nil until it is needed.
	merged mergedRuns
	// deferred has writes that nothing reads before the run is recorded, and that go along with that.
	deferred pgx.Batch
}

// Unknown returns the ledger of a table that has none. version is the schema's.
func Unknown(tx pgx.Tx, version int, table pg.Relation) *Table {
	return &Table{tx: tx, version: version, table: table, LastLoad: history.Never, LastSnapshot: history.Never}
}

// Forget drops all that was observed of a table whose rows are gone. Its runs
// stay listed but cannot be undone, and its surrogate keys are not issued again.
// Without write, only this Table forgets.
func (t *Table) Forget(ctx context.Context, write bool) error {
	t.State, t.LastLoad, t.LastSnapshot = t.State.withoutRows(), history.Never, history.Never
	if !write || t.ID == 0 {
		t.ID = 0
		return nil
	}
	var batch pgx.Batch
	for _, name := range []string{"observations", "journal", "events", "images", "files", "file_keys", "handles"} {
		batch.Queue("delete from dimload."+name+" where table_id = $1", t.ID)
	}
	batch.Queue("select coalesce(max(id), 0) from dimload.runs where table_id = $1", t.ID).
		QueryRow(func(r pgx.Row) error { return r.Scan(&t.State.ResetAfter) })
	return pg.Explain(t.tx.SendBatch(ctx, &batch).Close())
}

// Rewind forgets how far the sources were read, so that the next load reads all of them.
func (t *Table) Rewind(ctx context.Context, write bool) error {
	t.State.Watermarks, t.State.Bookmark, t.rewound = nil, nil, true
	if !write {
		return nil
	}
	_, err := t.tx.Exec(ctx, "delete from dimload.files where table_id = $1", t.ID)
	return pg.Explain(err)
}

// scan runs a query whose $1 is the table's ID.
func (t *Table) scan(
	ctx context.Context, query string, params [][]byte, binary, columns int, f func(row.Row) error,
) error {
	if t.ID == 0 {
		return nil
	}
	query, params = t.respelt(query, append([][]byte{strconv.AppendInt(nil, int64(t.ID), 10)}, params...))
	return pg.Scan(ctx, t.tx, query, params, binary, columns, f)
}

func (t *Table) takeDeferred() (batch pgx.Batch) {
	batch, t.deferred = t.deferred, pgx.Batch{}
	return batch
}
