package target

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/row"
)

// Amendments gathers new values for stored facts.
type Amendments struct {
	keys   Keys
	values []pg.Array
	count  int
}

// Amend notes the values of a row, key first.
func (f *Facts) Amend(a *Amendments, values row.Row) {
	a.count++
	if a.values == nil {
		a.values = make([]pg.Array, len(values)-f.table.Keys)
	}
	a.keys.Add(a.count, values[:f.table.Keys])
	for i, v := range values[f.table.Keys:] {
		a.values[i].Add(v)
	}
}

// Update writes amendments, and returns how many rows they changed. The server
// has the last word on that, since only it can read some types' spellings.
func (f *Facts) Update(ctx context.Context, tx pgx.Tx, a *Amendments) (changed int64, err error) {
	t := &f.table
	err = a.keys.groupwise(t, func(keys, on string, params [][]byte) error {
		u := f.newFactUpdate(a, keys, on, params)
		if err := u.checkShards(ctx, tx); err != nil || len(u.sets) == 0 {
			return err
		}
		tag, err := tx.Conn().PgConn().ExecParams(ctx, u.sql(), u.params, nil, nil, nil).Close()
		changed += tag.RowsAffected()
		return err
	})
	if err != nil {
		return 0, fmt.Errorf("update %s: %w", t, pg.Explain(err))
	}
	return changed, nil
}

// factUpdate is the statement that amends one group of keys. It joins the table t to the rows u, by on.
type factUpdate struct {
	table    *Table
	rows, on string
	params   [][]byte
	// sets has the assignments. stored and given have their two sides.
	sets, stored, given []string
	// moves holds for a row that would change the column by which Citus distributes the table.
	moves string
}

func (f *Facts) newFactUpdate(a *Amendments, keys, on string, params [][]byte) *factUpdate {
	t := &f.table
	u := &factUpdate{table: t, on: on, params: slices.Clip(params)}
	var arrays, aliases []string
	typed := "u.*"
	for i, c := range t.Values[t.Keys:] {
		alias := fmt.Sprintf("v%d", i)
		u.params = append(u.params, a.values[i].Param())
		arrays, aliases = append(arrays, param(u.params)+"::text[]"), append(aliases, alias)
		typed += ", v." + alias + "::" + t.typeSQL(c.Column)
		stored, given := t.valueSQL(c.Name), "u."+alias
		if c.Name == t.DistributedBy {
			u.moves = stored + " is distinct from " + given
			continue
		}
		u.sets = append(u.sets, pg.Quote(c.Name)+" = "+given)
		u.stored, u.given = append(u.stored, stored), append(u.given, given)
	}
	u.rows = t.castRowsSQL(typed, fmt.Sprintf("%s join unnest(%s) with ordinality v (%s, n) using (n)",
		keys, strings.Join(arrays, ", "), strings.Join(aliases, ", ")))
	return u
}

// whereSQL returns a FROM and a WHERE for the amendments that meet a condition.
func (u *factUpdate) whereSQL(condition string) string {
	return fmt.Sprintf("%s join %s t on %s where %s", u.rows, u.table.SQL(), u.on, condition)
}

func (u *factUpdate) sql() string {
	t, rows, where := u.table, u.rows, u.on
	differs := fmt.Sprintf("row(%s)::text <> row(%s)::text", strings.Join(u.stored, ", "), strings.Join(u.given, ", "))
	if t.OnCitus {
		rows = t.castRowsSQL("u.*", u.whereSQL(differs)) // its workers print a row in a query, but not in an update
	} else {
		where += " and " + differs
	}
	return fmt.Sprintf("update %s t set %s from %s where %s", t.SQL(), strings.Join(u.sets, ", "), rows, where)
}

// checkShards refuses an amendment that would take a fact to another shard.
func (u *factUpdate) checkShards(ctx context.Context, tx pgx.Tx) error {
	if u.moves == "" {
		return nil
	}
	t := u.table
	query := "select concat_ws(', ', " + t.keyList("t.") + ") from " + u.whereSQL(u.moves) + " limit 1"
	return pg.Scan(ctx, tx, query, u.params, 0, 1, func(key row.Row) error {
		return fmt.Errorf("the fact %s has another %s now, and Citus cannot change the column that it distributes by; "+
			"delete that fact, and load again", key[0], t.DistributedBy)
	})
}
