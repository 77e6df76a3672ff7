package target

import (
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/row"
)

// Facts is a fact table as a run uses it: one row per key, and no versions.
type Facts struct {
	table Table
	// time is the column of the facts' times.
	time row.Column
	// existed is false for a table that this run makes.
	existed bool
}

// NewFacts describes the columns that a run writes. The first keys of them are
// the key, and the one at the position time has the facts' times.
func NewFacts(catalog *Catalog, columns []row.Column, keys, time int) *Facts {
	f := &Facts{table: Table{Catalog: catalog, Keys: keys}, time: columns[time], existed: catalog.Exists()}
	for _, c := range columns {
		f.table.Values = append(f.table.Values, history.Column{Column: c})
	}
	return f
}

// DDL returns the statements that the table needs before it takes rows, and
// after its first ones. What they do is in words for an existing table.
func (f *Facts) DDL() (before, after, words []string) {
	t := &f.table
	for _, change := range t.Changes() {
		before, words = append(before, change.SQL), append(words, change.String())
	}
	if t.Exists() {
		return before, nil, words
	}
	columns := make([]string, len(t.Values))
	for i, c := range t.Values {
		columns[i] = pg.Quote(c.Name) + " " + c.Type.String()
	}
	before = []string{fmt.Sprintf("create table %s (\n    %s\n)", t.SQL(), strings.Join(columns, ",\n    "))}
	after = []string{
		// A key may have NULLs, so there is no primary key. Without this, no fact could be repointed once it is published.
		"alter table " + t.SQL() + " replica identity full",
		fmt.Sprintf("create unique index on %s (%s) nulls not distinct", t.SQL(), t.keyList("")),
		// This tiny index shows a dimension's load that no fact is as late as its changes.
		fmt.Sprintf("create index on %s using brin (%s) with (autosummarize = on)", t.SQL(), pg.Quote(f.time.Name)),
	}
	return before, after, nil
}

// Apply runs DDL, if there is any, and describes the table again.
func (f *Facts) Apply(ctx context.Context, tx pgx.Tx, statements []string) error {
	if len(statements) == 0 {
		return nil
	}
	t := &f.table
	if err := pg.CreateSchema(ctx, tx, t.Schema); err != nil {
		return fmt.Errorf("create the schema %s: %w", t.Schema, err)
	}
	if err := t.Exec(ctx, tx, "prepare", statements...); err != nil {
		return err
	}
	return t.Refresh(ctx, tx)
}

// Catalog returns the table as it is now.
func (f *Facts) Catalog() *Catalog { return f.table.Catalog }

// Analyze samples the key, so that the next run's searches use its index.
func (f *Facts) Analyze(ctx context.Context, tx pgx.Tx) error {
	t := &f.table
	return t.Exec(ctx, tx, "analyze", "set local default_statistics_target = 5",
		fmt.Sprintf("analyze %s (%s)", t.SQL(), t.keyList("")))
}

// ByKey calls found with the stored rows of the keys, each with its key's tag.
func (f *Facts) ByKey(ctx context.Context, tx pgx.Tx, keys *Keys, found func(tag int, values row.Row) error) error {
	t, list := &f.table, "u.n"
	for _, c := range t.Values {
		list += ", " + t.valueSQL(c.Name)
	}
	err := keys.each(t, func(join string, params [][]byte) error {
		return pg.Scan(ctx, tx, "select "+list+" from "+t.SQL()+" t"+join, params, 1, 1+len(t.Values), func(r row.Row) error {
			return found(int(pg.BinaryInt(r[0])), r[1:])
		})
	})
	if err != nil {
		return fmt.Errorf("read %s: %w", t, err)
	}
	return nil
}

// TimesByKey calls found with the time of each stored row of the keys that has one, and its key's tag.
func (f *Facts) TimesByKey(ctx context.Context, tx pgx.Tx, keys *Keys, found func(tag int, at row.Time)) error {
	t := &f.table
	err := keys.each(t, func(join string, params [][]byte) error {
		query := fmt.Sprintf("select u.n, %s::timestamp from %s t%s where %[1]s is not null",
			t.valueSQL(f.time.Name), t.SQL(), join)
		return pg.Scan(ctx, tx, query, params, 2, 2, func(r row.Row) error {
			found(int(pg.BinaryInt(r[0])), pg.BinaryTime(r[1]))
			return nil
		})
	})
	if err != nil {
		return fmt.Errorf("read %s: %w", t, err)
	}
	return nil
}

// NewRows returns a buffer for Insert.
func (f *Facts) NewRows() *pg.Rows {
	var types []row.Type
	for _, c := range f.table.Values {
		types = append(types, c.Type)
	}
	rows := pg.NewRows(types)
	return &rows
}

// Insert copies count rows in, which have a value for each column.
func (f *Facts) Insert(ctx context.Context, tx pgx.Tx, rows *pg.Rows, count int64) error {
	t := &f.table
	into := t.SQL() + " (" + strings.Join(f.names("", t.Values), ", ") + ")"
	// Frozen rows are indexed faster, and spare the server rewriting every page later.
	freeze := !f.existed
	got, err := rows.Copy(ctx, tx, into, freeze)
	if err != nil {
		return fmt.Errorf("insert into %s: %w", t, err)
	}
	if got != count {
		return fmt.Errorf("an insert into %s reached %d rows, not %d; look for triggers, rules or row security on the table",
			t, got, count)
	}
	return nil
}

func (f *Facts) names(prefix string, columns []history.Column) (names []string) {
	for _, c := range columns {
		names = append(names, prefix+pg.Quote(c.Name))
	}
	return names
}
