package target

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/engine/mask"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/row"
)

// masker masks the values of the Clear columns as they are read. A nil masker has none to mask.
type masker struct {
	hasher  *mask.Hasher
	columns []mask.Column
	room    []byte
}

// newMasker returns the masker for a query that reads the values at some positions.
func (t *Table) newMasker(positions []int) *masker {
	if len(t.Clear) == 0 {
		return nil
	}
	isUnread := func(c mask.Column) bool { return !slices.Contains(positions, c.Position) }
	return &masker{hasher: t.MaskKey.NewHasher(), columns: slices.DeleteFunc(slices.Clone(t.Clear), isUnread)}
}

func (m *masker) apply(values row.Row) {
	if m != nil {
		m.room = m.hasher.Apply(m.room[:0], m.columns, values)
	}
}

// maskChange returns what a Clear column needs before it can hold hashes.
func (t *Table) maskChange(c history.Column) Change {
	change, stored := Change{Column: c, Masks: true}, t.Column(c.Name)
	if stored.Declared == c.Type.Name {
		return change
	}
	// A cast may spell a value otherwise than it is printed.
	const alter = "alter table %s alter %s type text using case when num_nonnulls(%[2]s) > 0 then concat(%[2]s) end"
	change.From, change.SQL = stored.Type, fmt.Sprintf(alter, t.SQL(), pg.Quote(c.Name))
	return change
}

// AnalyzeColumns renews the statistics of some columns, which hold samples of their values.
func (t *Table) AnalyzeColumns(ctx context.Context, tx pgx.Tx, names []string) error {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = pg.Quote(name)
	}
	return t.Exec(ctx, tx, "analyze", fmt.Sprintf("analyze %s (%s)", t.SQL(), strings.Join(quoted, ", ")))
}

// AnalyzeAll is AnalyzeColumns for every column.
func (t *Table) AnalyzeAll(ctx context.Context, tx pgx.Tx) error {
	return t.Exec(ctx, tx, "analyze", "analyze "+t.SQL())
}
