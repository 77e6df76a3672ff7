package target

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/jackc/pgx/v5"

	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/row"
)

// Sample describes a row, as pairs of a column and its text. The first pair finds the
// row, and the others tell it from another row that has taken its place.
type Sample []string

// The lengths of a dimension's Sample that has its start, and its checksum too.
const (
	SampleWithStart    = 4
	SampleWithChecksum = 6
)

// Samples describes the rows with the lowest and the highest surrogate key. Both are
// nil for an empty table. The unknown row, which every dimension has alike, is taken only if it is alone.
func (t *Table) Samples(ctx context.Context, tx pgx.Tx) (first, last Sample, err error) {
	key, names := t.valueSQL(t.SurrogateKey.Name), []string{t.SurrogateKey.Name, t.Start.Name}
	if t.Checksum != "" {
		names = append(names, t.Checksum)
	}
	query := fmt.Sprintf("select %s from %s t where %s is not null", textsSQL(names), t.SQL(), key)
	known := fmt.Sprintf("%s and %s::text <> '0' order by %[2]s", query, key)
	results, err := pg.QueryAll(ctx, tx, known+" limit 1", known+" desc limit 1", "select 1 from "+t.SQL()+" limit 1")
	if err != nil || len(results[2].Rows) == 0 {
		return nil, nil, err
	}
	if len(results[0].Rows) == 0 {
		return Sample{names[0], "0"}, Sample{names[0], "0"}, nil
	}
	for i, name := range names {
		first = append(first, name, string(results[0].Rows[0][i]))
		last = append(last, name, string(results[1].Rows[0][i]))
	}
	return first, last, nil
}

func textsSQL(names []string) string {
	list := pg.Quote(names[0]) + "::text"
	for _, name := range names[1:] {
		list += ", " + pg.Quote(name) + "::text"
	}
	return list
}

// Sightings says what became of some samples. A sample whose row is gone counts as none of these.
type Sightings struct {
	// Empty means that the table has no rows at all.
	Empty bool
	// Same rows are as described, Edited ones partly so, and Other ones not at all.
	Same, Edited, Other int
	// Found rows had nothing to compare.
	Found int
}

// LookFor looks for the rows that samples describe. Columns that the table lacks are not compared.
func (c *Catalog) LookFor(ctx context.Context, tx pgx.Tx, samples ...Sample) (Sightings, error) {
	if !c.Exists() {
		return Sightings{Empty: true}, nil
	}
	queries := []string{"select 1 from " + c.SQL() + " limit 1"}
	var wanted [][]string
	for _, sample := range samples {
		if len(sample) == 0 || c.Column(sample[0]) == nil {
			continue
		}
		var names, texts []string
		for pair := range slices.Chunk(sample, 2) {
			if c.Column(pair[0]) != nil {
				names, texts = append(names, pair[0]), append(texts, pair[1])
			}
		}
		wanted = append(wanted, texts[1:])
		queries = append(queries, fmt.Sprintf("select %s from %s where %s limit 1",
			textsSQL(names), c.SQL(), c.findSQL(sample)))
	}
	results, err := pg.QueryAll(ctx, tx, queries...)
	if err != nil {
		return Sightings{}, fmt.Errorf("read %s: %w", c, err)
	}
	found := Sightings{Empty: len(results[0].Rows) == 0}
	for i, result := range results[1:] {
		if len(result.Rows) > 0 {
			found.add(wanted[i], result.Rows[0][1:])
		}
	}
	return found, nil
}

func (s *Sightings) add(want []string, got [][]byte) {
	agreeing := 0
	for i, text := range want {
		if text == string(got[i]) || sameTime(row.Text(text), got[i]) {
			agreeing++
		}
	}
	switch {
	case len(want) == 0:
		s.Found++
	case agreeing == len(want):
		s.Same++
	case agreeing == 0:
		s.Other++
	default:
		s.Edited++
	}
}

// sameTime sees through a change between the types date, timestamp and timestamptz.
func sameTime(a, b row.Value) bool {
	first, firstErr := row.ParseTime(a, nil)
	second, secondErr := row.ParseTime(b, nil)
	return firstErr == nil && secondErr == nil && first == second
}

// findSQL returns the condition for a sample's row, in a form that can use an index.
func (c *Catalog) findSQL(sample Sample) string {
	if c.isNumbered(sample) {
		return pg.Quote(sample[0]) + " = " + sample[1]
	}
	return pg.Quote(sample[0]) + "::text = " + pg.Literal(sample[1])
}

// isNumbered reports whether a sample's row is found by an integer.
func (c *Catalog) isNumbered(sample Sample) bool {
	_, err := strconv.ParseInt(sample[1], 10, 64)
	column := c.Column(sample[0])
	return err == nil && column != nil && IsNumber(column.Type)
}

// IsNumber reports whether a surrogate key of a type is itself a version's ID.
func IsNumber(t row.Type) bool { return t.Kind == row.KindInteger || t.Kind == row.KindNumeric }

// HoldsBetween reports whether any row has a surrogate key that the table had
// when two samples were taken. ledger is the table's ID there.
func (c *Catalog) HoldsBetween(ctx context.Context, tx pgx.Tx, first, last Sample, ledger int32) (bool, error) {
	key := pg.Quote(last[0])
	if c.isNumbered(first) && c.isNumbered(last) {
		return c.has(ctx, tx, fmt.Sprintf("%s between %s and %s and %[1]s <> 0", key, first[1], last[1]))
	}
	return c.has(ctx, tx, fmt.Sprintf("%s::text in (select handle from dimload.handles where table_id = %d)", key, ledger))
}

// CountKeys returns how many of some natural keys have rows. columns are the key's.
func (c *Catalog) CountKeys(ctx context.Context, tx pgx.Tx, columns []row.Column, keys *Keys) (found int64, err error) {
	table := &Table{Catalog: c, Keys: len(columns)}
	for _, column := range columns {
		table.Values = append(table.Values, history.Column{Column: column})
	}
	err = keys.each(table, func(join string, params [][]byte) error {
		return pg.Scan(ctx, tx, "select distinct u.n from "+c.SQL()+" t"+join, params, 1, 1, func(row.Row) error {
			found++
			return nil
		})
	})
	return found, err
}
