package target

import (
	"context"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/dimload/dimload/internal/history"
	"github.com/dimload/dimload/internal/pg"
	"github.com/dimload/dimload/scd/row"
)

// Writer gathers plans, and writes them in a few bulk statements.
type Writer struct {
	table            *Table
	inserts, handles pg.Rows
	inserted         int64
	updates          updates
	deletes          pg.Array
	deleted          int64
	scratch          []byte
	// Most versions of a run share their start.
	start     row.Time
	startText []byte

	// Handles has the surrogate keys of the versions to update or delete, by ID,
	// if the table is not Numbered.
	Handles map[int64]string
	// Freeze is for a table made in this subtransaction. It spares the server
	// rewriting every page of the first load later.
	Freeze bool
}

// NewWriter returns an empty Writer.
func (t *Table) NewWriter() *Writer {
	return &Writer{table: t, Handles: map[int64]string{}, scratch: make([]byte, 0, 64)}
}

// Add notes a plan's writes. It keeps nothing of the plan.
func (w *Writer) Add(plan *history.Plan) {
	for _, v := range plan.Deletes {
		w.Delete(v.ID)
	}
	for _, u := range plan.Updates {
		w.Update(u.Old, u.New)
	}
	for _, v := range plan.Inserts {
		w.Insert(v)
	}
}

// Delete notes a version to delete.
func (w *Writer) Delete(id int64) {
	w.addKey(&w.deletes, id)
	w.deleted++
}

func (w *Writer) addKey(keys *pg.Array, id int64) {
	if w.table.Numbered() {
		keys.AddInt(id)
	} else {
		keys.Add(row.Text(w.Handles[id]))
	}
}

// Insert notes a version to insert.
func (w *Writer) Insert(v *history.Version) {
	t := w.table
	if w.inserted++; t.Numbered() {
		w.inserts.Int(v.ID)
	} else {
		handle := t.handle(v.ID, v.Start)
		w.inserts.Value(handle)
		w.handles.Int(int64(t.Ledger))
		w.handles.Int(v.ID)
		w.handles.Value(handle)
		w.handles.End()
	}
	for _, value := range v.Values {
		w.inserts.Value(value)
	}
	if t.Checksum != "" {
		w.inserts.Value(hex.AppendEncode(w.scratch, v.Sum[:]))
	}
	if v.Start != w.start || w.startText == nil {
		w.start, w.startText = v.Start, v.Start.Append(w.startText[:0])
	}
	if t.Stamp != "" {
		w.inserts.Value(w.startText)
	}
	w.inserts.Value(w.startText)
	w.inserts.Value(t.appendEnd(w.scratch, v.End))
	w.inserts.End()
}

// Flush writes what was gathered. Versions give up their time before others
// take it, so that no unique index or exclusion constraint sees two at once.
func (w *Writer) Flush(ctx context.Context, tx pgx.Tx) error {
	t := w.table
	var batch pgconn.Batch
	var want []int64
	if w.deleted > 0 {
		batch.ExecParams(fmt.Sprintf("delete from %s t where %s = any($1::%s[])", t.SQL(), t.valueSQL(t.SurrogateKey.Name), t.SurrogateKey.Type),
			[][]byte{w.deletes.Param()}, nil, nil, nil)
		want = append(want, w.deleted)
	}
	for _, group := range w.updates.inOrder() {
		sql, params := group.statement(t)
		batch.ExecParams(sql, params, nil, nil, nil)
		want = append(want, group.rows)
	}
	inserted := w.inserted
	w.updates, w.deletes, w.deleted, w.inserted = updates{}, pg.Array{}, 0, 0
	clear(w.Handles)

	if len(want) > 0 {
		results, err := tx.Conn().PgConn().ExecBatch(ctx, &batch).ReadAll()
		if err != nil {
			return fmt.Errorf("update %s: %w", t, pg.Explain(err))
		}
		for i, result := range results {
			if err := t.checkCount("update", result.CommandTag.RowsAffected(), want[i]); err != nil {
				return err
			}
		}
	}
	options := ""
	if w.Freeze {
		options = " (freeze)"
	}
	got, err := w.inserts.Copy(ctx, tx, t.SQL()+" ("+t.insertList()+")", options)
	if err == nil {
		_, err = w.handles.Copy(ctx, tx, "dimload.handles", "")
	}
	if err != nil {
		return fmt.Errorf("insert into %s: %w", t, err)
	}
	return t.checkCount("insert", got, inserted)
}

func (t *Table) checkCount(verb string, got, want int64) error {
	if got == want {
		return nil
	}
	return fmt.Errorf("an %s of %s reached %d rows, not %d; look for repeated values of %s with `dimload verify`, and for triggers, rules or row security on the table",
		verb, t, got, want, t.SurrogateKey.Name)
}

func (t *Table) insertList() string {
	names := []string{t.SurrogateKey.Name}
	for _, c := range t.Values {
		names = append(names, c.Name)
	}
	var quoted []string
	for _, name := range append(names, t.Checksum, t.Stamp, t.Start.Name, t.End.Name) {
		if name != "" {
			quoted = append(quoted, pg.Quote(name))
		}
	}
	return strings.Join(quoted, ", ")
}

func param(params [][]byte) string { return "$" + strconv.Itoa(len(params)) }
