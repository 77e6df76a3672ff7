package target

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/row"
)

// TriggerError is a write that the table did not store as it was given.
type TriggerError struct{ Table, Triggers, Column string }

func (e *TriggerError) Error() string {
	return fmt.Sprintf("a trigger or rule of %s (%s) changes %s as it is written, so the table would not hold what "+
		"was loaded; disable the trigger, or have it leave that column alone", e.Table, e.Triggers, e.Column)
}

// Redacted returns the whole message, which quotes no row.
func (e *TriggerError) Redacted() string { return e.Error() }

// readBack checks the writes to a table that has triggers. They may fill in columns
// that no source feeds, such as the time of the last change, and no others.
type readBack struct{ want map[int64]writtenVersion }

type writtenVersion struct {
	history.Version
	// partial means that a NULL may be a value that was not read.
	partial bool
}

func (b *readBack) expect(t *Table, v *history.Version, partial bool) {
	if t.Triggers == "" {
		return
	}
	if b.want == nil {
		b.want = map[int64]writtenVersion{}
	}
	written := writtenVersion{*v, partial}
	written.Values = v.Values.Clone()
	b.want[v.ID] = written
}

func (b *readBack) check(ctx context.Context, tx pgx.Tx, t *Table) error {
	want := b.want
	if len(want) == 0 {
		return nil
	}
	b.want = nil
	var ids pg.Array
	for id := range want {
		ids.AddInt(id)
	}
	err := t.ByID(ctx, tx, &ids, func(got *Stored) error {
		written, expected := want[got.ID]
		delete(want, got.ID)
		if !expected {
			return t.triggerError(t.SurrogateKey.Name)
		}
		if column := written.firstDifference(t, &got.Version); column != "" {
			return t.triggerError(column)
		}
		return nil
	})
	if err == nil && len(want) > 0 {
		return t.triggerError(t.SurrogateKey.Name)
	}
	return err
}

func (w *writtenVersion) firstDifference(t *Table, got *history.Version) (column string) {
	switch {
	case w.Start != got.Start && w.Start != history.Never:
		return t.Start.Name
	case w.End != got.End:
		return t.End.Name
	}
	for i, value := range w.Values {
		c := &t.Values[i]
		if c.Role != history.Kept && (value != nil || !w.partial) && !sameValue(&c.Type, value, got.Values[i]) {
			return c.Name
		}
	}
	return ""
}

func sameValue(t *row.Type, a, b row.Value) bool { return t.Canonical(a).Equal(t.Canonical(b)) }

func (c *Catalog) triggerError(column string) error {
	return &TriggerError{Table: c.String(), Triggers: c.Triggers, Column: column}
}

// CheckWritten reads facts back, and refuses what the table's triggers have changed.
func (f *Facts) CheckWritten(ctx context.Context, tx pgx.Tx, written []row.Row) error {
	t := &f.table
	var keys Keys
	for i, values := range written {
		keys.Add(i, values[:t.Keys])
	}
	found := 0
	err := f.ByKey(ctx, tx, &keys, func(tag int, got row.Row) error {
		found++
		for i := range got {
			if c := &t.Values[i]; !sameValue(&c.Type, written[tag][i], got[i]) {
				return t.triggerError(c.Name)
			}
		}
		return nil
	})
	if err == nil && found < len(written) {
		return t.triggerError("the key")
	}
	return err
}
