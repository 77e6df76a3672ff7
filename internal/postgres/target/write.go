package target

import (
	"context"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/postgres/pg"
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
	renumbering      renumbering
	readBack         readBack
	scratch          []byte
	// open is the open end, unless that is NULL.
	open row.Time

	// Handles has the surrogate keys of the versions to update or delete, by ID,
	// if the table is not Numbered.
	Handles map[int64]string
	// Freeze is for a table made in this subtransaction. It spares the server
	// rewriting every page of the first load later.
	Freeze bool
}

// NewWriter returns an empty Writer.
func (t *Table) NewWriter() *Writer {
	w := &Writer{table: t, Handles: map[int64]string{}, renumbering: newRenumbering(t), scratch: make([]byte, 0, 64)}
	var types []row.Type
	for _, c := range t.inserted() {
		types = append(types, c.Type)
	}
	w.inserts = pg.NewRows(types)
	if len(t.OpenEnds) > 0 {
		w.open, _ = row.ParseTime(row.Text(t.OpenEnds[0]), nil) // the server's own text, or a validated setting
	}
	return w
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
		keys.AddInt(w.table.keyOf(id))
	} else {
		keys.Add(row.Text(w.Handles[id]))
	}
}

// Insert notes a version to insert.
func (w *Writer) Insert(v *history.Version) {
	t := w.table
	w.inserted++
	w.readBack.expect(t, v, false)
	if t.Numbered() {
		w.inserts.Int(t.keyOf(v.ID))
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
	if t.UpdatedAt != "" {
		w.inserts.Time(v.Start)
	}
	w.inserts.Time(v.Start)
	switch {
	case v.End != history.Open:
		w.inserts.Time(v.End)
	case len(t.OpenEnds) > 0:
		w.inserts.Time(w.open)
	default:
		w.inserts.Value(nil)
	}
	w.inserts.End()
}

// Flush writes what was gathered. Versions give up their time before others
// take it, so that no unique index or exclusion constraint sees two at once.
func (w *Writer) Flush(ctx context.Context, tx pgx.Tx) error {
	t := w.table
	if err := w.renumbering.makeRoom(ctx, tx, t); err != nil {
		return err
	}
	var batch pgconn.Batch
	var want []int64
	if w.deleted > 0 {
		batch.ExecParams(fmt.Sprintf("delete from %s t where %s = any($1::%s[])",
			t.SQL(), t.valueSQL(t.SurrogateKey.Name), t.SurrogateKey.Type),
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
	var names []string
	for _, c := range t.inserted() {
		names = append(names, pg.Quote(c.Name))
	}
	got, err := w.inserts.Copy(ctx, tx, t.SQL()+" ("+strings.Join(names, ", ")+")", w.Freeze)
	if err == nil {
		_, err = w.handles.Copy(ctx, tx, "dimload.handles", false)
	}
	if err != nil {
		return fmt.Errorf("insert into %s: %w", t, err)
	}
	if err := t.checkCount("insert", got, inserted); err != nil {
		return err
	}
	return w.readBack.check(ctx, tx, t)
}

func (t *Table) checkCount(verb string, got, want int64) error {
	if got == want {
		return nil
	}
	return fmt.Errorf("an %s of %s reached %d rows, not %d; "+
		"look for repeated values of %s with `dimload verify`, and for triggers, rules or row security on the table",
		verb, t, got, want, t.SurrogateKey.Name)
}

// inserted lists the columns in the order that Insert writes them.
func (t *Table) inserted() []row.Column {
	columns := []row.Column{t.SurrogateKey}
	for _, c := range t.Values {
		columns = append(columns, c.Column)
	}
	if t.Checksum != "" {
		columns = append(columns, row.Column{Name: t.Checksum})
	}
	if t.UpdatedAt != "" {
		updatedAt := row.Column{Name: t.UpdatedAt, Type: t.Start.Type}
		if stored := t.Column(t.UpdatedAt); stored != nil {
			updatedAt = stored.Column
		}
		columns = append(columns, updatedAt)
	}
	return append(columns, t.Start, t.End)
}

func param(params [][]byte) string { return "$" + strconv.Itoa(len(params)) }
