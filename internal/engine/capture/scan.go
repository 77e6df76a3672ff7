package capture

import (
	"context"
	"fmt"
	"strings"

	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/row"
)

// fetchRows is how many rows are asked for at once.
const fetchRows = 200

// scan calls f with the snapshot's rows that agree with any of some rows in the matched columns, or with all
// its rows if none are given. They have only the selected columns, and are valid during the call.
func (d *described) scan(ctx context.Context, selected, matched []int, rows []row.Row, f func(row.Row) error) error {
	names := make([]string, len(selected))
	for i, at := range selected {
		names[i] = pg.Quote(d.columns[at].Name)
	}
	query := "select " + strings.Join(names, ", ") + " from " + d.Relation.SQL()
	if err := d.learnEqualities(ctx); err != nil {
		return err
	}
	condition, params := d.matchSQL(matched, rows)
	if condition != "" {
		query += " where " + condition
	}
	values := make(row.Row, len(d.columns))
	return pg.Scan(ctx, d.Tx, query, params, 0, len(selected), func(found row.Row) error {
		for i, at := range selected {
			values[at] = found[i]
		}
		return f(values)
	})
}

// learnEqualities finds out, once, how to compare the columns' values.
func (d *described) learnEqualities(ctx context.Context) (err error) {
	if d.equalities != nil {
		return nil
	}
	types := make([]uint32, len(d.Columns))
	for at, c := range d.Columns {
		types[at] = c.Type
	}
	d.equalities, err = pg.Equalities(ctx, d.Tx, types)
	return err
}

func (d *described) matchSQL(matched []int, rows []row.Row) (condition string, params [][]byte) {
	alternatives := make([]string, len(rows))
	for n, values := range rows {
		terms := make([]string, len(matched))
		for i, at := range matched {
			column, equality := pg.Quote(d.columns[at].Name), d.equalities[d.Columns[at].Type]
			terms[i] = pg.IsNullSQL(column, d.columns[at].Type)
			if values[at] != nil {
				params = append(params, values[at])
				terms[i] = equality.SQL(column, fmt.Sprint("$", len(params)))
			}
		}
		alternatives[n] = strings.Join(terms, " and ")
	}
	return strings.Join(alternatives, " or "), params
}
