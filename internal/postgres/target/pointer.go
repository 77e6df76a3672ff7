package target

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/row"
)

// Pointer is a column of a fact table that holds the surrogate keys of a dimension.
type Pointer struct {
	Facts     *Catalog
	Dimension *Table
	// Column is the pointer itself, and At the column of the facts' times.
	Column, At *Column
	// Zone is the zone that At is in, if its type has none.
	Zone *time.Location
}

// String names the column for messages.
func (p Pointer) String() string { return p.Facts.String() + "." + p.Column.Name }

func (p Pointer) columnSQL() string { return "f." + pg.Quote(p.Column.Name) }

func (p Pointer) exec(ctx context.Context, tx pgx.Tx, sql string, params ...[]byte) (int64, error) {
	tag, err := tx.Conn().PgConn().ExecParams(ctx, sql, params, nil, nil, nil).Close()
	if err != nil {
		return 0, fmt.Errorf("repoint %s: %w", p, pg.Explain(err))
	}
	return tag.RowsAffected(), nil
}

// Moves gathers where facts belong.
type Moves struct {
	from, to     pg.Array
	since, until []row.Time
}

// Add says that the facts of one version belong to another if since <= time < until.
func (m *Moves) Add(from, to row.Value, since, until row.Time) {
	m.from.Add(from)
	m.to.Add(to)
	m.since, m.until = append(m.since, since), append(m.until, until)
}

// Len returns how many moves were added.
func (m *Moves) Len() int { return len(m.since) }

// Move repoints facts, and returns how many moved. With one list to join, the
// server has no order of joins to get wrong, though it knows nothing of the list.
func (p Pointer) Move(ctx context.Context, tx pgx.Tx, m *Moves) (int64, error) {
	// Citus refuses an update that compares a time that has a zone with one that has none.
	timeType := "timestamp"
	if p.At.Type.Kind == row.KindTimestamptz {
		timeType = "timestamptz"
	}
	sql := fmt.Sprintf(`update %s f set %s = m.new
		from unnest($1::%s[], $2::%[3]s[], $3::%[6]s[], $4::%[6]s[]) m (old, new, since, until)
		where %[4]s = m.old and %[5]s >= m.since and (%[5]s < m.until or m.until = 'infinity')`,
		p.Facts.SQL(), pg.Quote(p.Column.Name), p.Column.Declared, p.columnSQL(), "f."+pg.Quote(p.At.Name), timeType)
	return p.exec(ctx, tx, sql, m.from.Param(), m.to.Param(), p.times(m.since), p.times(m.until))
}

// times spells instants as the column At does.
func (p Pointer) times(instants []row.Time) []byte {
	var array pg.Array
	var text []byte
	for _, t := range instants {
		if p.At.Type.Kind != row.KindTimestamptz && t != math.MinInt64 && t != math.MaxInt64 {
			_, offset := t.Time().In(p.Zone).Zone()
			t = row.TimeOf(t.Time().Add(time.Duration(offset) * time.Second))
		}
		text = t.Append(text[:0])
		array.Add(text)
	}
	return array.Param()
}

func (p Pointer) instant(v row.Value) (row.Time, error) {
	if v == nil {
		return history.Never, nil
	}
	return row.ParseTime(v, &row.Format{Zone: p.Zone})
}

// Waiting calls f with each combination of the match columns' values among the facts
// on some versions. texts are the values cast to text, as Adopt takes them.
func (p Pointer) Waiting(
	ctx context.Context, tx pgx.Tx, match []string, on *pg.Array, f func(values, texts row.Row),
) error {
	list := textsSQL(match)
	for _, name := range match {
		list += ", " + pg.Quote(name)
	}
	query := fmt.Sprintf("select distinct %s from %s f where %s = any($1::%s[])",
		list, p.Facts.SQL(), p.columnSQL(), p.Column.Declared)
	err := pg.Scan(ctx, tx, query, [][]byte{on.Param()}, 0, 2*len(match), func(r row.Row) error {
		f(r[len(match):], slices.Clip(r[:len(match)]))
		return nil
	})
	if err != nil {
		return fmt.Errorf("read %s: %w", p, err)
	}
	return nil
}

// Adopt points the facts that are on some versions, and whose match columns have certain
// texts, to other versions. keys has an array for each column, then one of the versions' surrogate keys.
func (p Pointer) Adopt(
	ctx context.Context, tx pgx.Tx, match []string, on *pg.Array, keys []pg.Array,
) (int64, error) {
	params, arrays := [][]byte{on.Param()}, []string{}
	for i := range keys {
		params = append(params, keys[i].Param())
		arrays = append(arrays, param(params)+"::text[]")
	}
	names, typed, terms := "", "id::"+p.Column.Declared, ""
	for i, name := range match {
		kind := "text"
		if p.Facts.OnCitus {
			kind = p.Facts.Column(name).Declared // its workers would not print a date in an update
		}
		names += fmt.Sprintf("k%d, ", i)
		typed += fmt.Sprintf(", k%d::%s", i, kind)
		// Arrays are equal when both hold NULL, and unlike IS NOT DISTINCT FROM they can be hashed.
		terms += fmt.Sprintf(" and array[f.%s::%s] = array[u.k%d]", pg.Quote(name), kind, i)
	}
	rows := p.Facts.castRowsSQL(typed, fmt.Sprintf("unnest(%s) u (%sid)", strings.Join(arrays, ", "), names))
	sql := fmt.Sprintf("update %s f set %s = u.id from %s where %s = any($1::%s[])%s",
		p.Facts.SQL(), pg.Quote(p.Column.Name), rows, p.columnSQL(), p.Column.Declared, terms)
	return p.exec(ctx, tx, sql, params...)
}

// Replace points the facts of some versions to another, whatever their time.
func (p Pointer) Replace(ctx context.Context, tx pgx.Tx, old *pg.Array, with row.Value) (int64, error) {
	return p.exec(ctx, tx, fmt.Sprintf("update %s f set %s = $2::%s where %s = any($1::%[3]s[])",
		p.Facts.SQL(), pg.Quote(p.Column.Name), p.Column.Declared, p.columnSQL()), old.Param(), with)
}

// Users calls f for each of some surrogate keys that facts point to, with how many
// do and the time of the earliest.
func (p Pointer) Users(
	ctx context.Context, tx pgx.Tx, keys *pg.Array, f func(key row.Value, facts int64, earliest row.Time),
) error {
	query := fmt.Sprintf("select count(*), %s, min(f.%s) from %s f where %[1]s = any($1::%[4]s[]) group by 2",
		p.columnSQL(), pg.Quote(p.At.Name), p.Facts.SQL(), p.Column.Declared)
	return p.scan(ctx, tx, query, [][]byte{keys.Param()}, func(r row.Row) error {
		earliest, err := p.instant(r[2])
		f(p.Column.Type.Canonical(r[1]), pg.BinaryInt(r[0]), earliest)
		return err
	})
}

// Newest returns the time of the latest fact from a time on, or history.Never.
func (p Pointer) Newest(ctx context.Context, tx pgx.Tx, since row.Time) (newest row.Time, err error) {
	// The planner cannot tell that a block range index will rule out nearly every page.
	if _, err := tx.Exec(ctx, "set local enable_seqscan = off"); err != nil {
		return newest, err
	}
	query := fmt.Sprintf("select 0::bigint, null, max(f.%s) from %s f where f.%[1]s >= ($1::timestamp[])[1]",
		pg.Quote(p.At.Name), p.Facts.SQL())
	err = p.scan(ctx, tx, query, [][]byte{p.times([]row.Time{since})}, func(r row.Row) (err error) {
		newest, err = p.instant(r[2])
		return err
	})
	if err != nil {
		return newest, err
	}
	_, err = tx.Exec(ctx, "set local enable_seqscan to default")
	return newest, err
}

// Dangling calls f with each surrogate key that facts point to and the dimension lacks.
func (p Pointer) Dangling(ctx context.Context, tx pgx.Tx, f func(key row.Value, facts int64) error) error {
	gathered := ""
	if p.Dimension.OnCitus || p.Facts.OnCitus {
		gathered = "materialized" // Citus cannot join them where they lie
	}
	query := fmt.Sprintf(`with t as %[5]s (select %[4]s from %[3]s)
		select count(*), %[1]s, null from %[2]s f
		where %[1]s is not null and not exists (select from t where t.%[4]s = %[1]s) group by 2 order by 2`,
		p.columnSQL(), p.Facts.SQL(), p.Dimension.SQL(), pg.Quote(p.Dimension.SurrogateKey.Name), gathered)
	return p.scan(ctx, tx, query, nil, func(r row.Row) error { return f(r[1], pg.BinaryInt(r[0])) })
}

// scan runs a query for a count, a surrogate key and a time.
func (p Pointer) scan(ctx context.Context, tx pgx.Tx, query string, params [][]byte, f func(row.Row) error) error {
	if err := pg.Scan(ctx, tx, query, params, 1, 3, f); err != nil {
		return fmt.Errorf("read %s: %w", p, err)
	}
	return nil
}

// Constrained reports whether a foreign key points to the table.
func (t *Table) Constrained(ctx context.Context, tx pgx.Tx) (found bool, err error) {
	const query = "select exists (select from pg_constraint where contype = 'f' and confrelid = $1)"
	err = tx.QueryRow(ctx, query, t.OID).Scan(&found)
	return found, pg.Explain(err)
}

// Remove deletes versions by their surrogate keys.
func (t *Table) Remove(ctx context.Context, tx pgx.Tx, keys *pg.Array) error {
	sql := fmt.Sprintf("delete from %s where %s = any($1::%s[])",
		t.SQL(), pg.Quote(t.SurrogateKey.Name), t.SurrogateKey.Type)
	if _, err := tx.Conn().PgConn().ExecParams(ctx, sql, [][]byte{keys.Param()}, nil, nil, nil).Close(); err != nil {
		return fmt.Errorf("delete from %s: %w", t, pg.Explain(err))
	}
	return nil
}

// KeyOf appends the surrogate key that Writer.Insert gives a version.
func (t *Table) KeyOf(dst []byte, v *history.Version) row.Value {
	if t.Numbered() {
		return t.AppendKey(dst, v.ID)
	}
	return append(dst, t.handle(v.ID, v.Start)...)
}

// Bounds calls f with the ID, bounds and key of every version.
func (t *Table) Bounds(ctx context.Context, tx pgx.Tx, f func(*Stored) error) error {
	return t.read(ctx, tx, t.boundsOnly(), "", nil, false, untagged(f))
}

func (t *Table) boundsOnly() selection {
	s := t.everything()
	s.positions = s.positions[:t.Keys]
	return s
}

// BoundsByKey is Bounds for some keys. It gives each version's key's tag.
func (t *Table) BoundsByKey(ctx context.Context, tx pgx.Tx, keys *Keys, f func(tag int, v *Stored) error) error {
	return keys.each(t, func(join string, params [][]byte) error {
		return t.read(ctx, tx, t.boundsOnly(), join, params, true, f)
	})
}

// BoundsKeyByKey is BoundsByKey with each key's versions one after the other.
func (t *Table) BoundsKeyByKey(ctx context.Context, tx pgx.Tx, keys *Keys, f func(tag int, v *Stored) error) error {
	return keys.each(t, func(join string, params [][]byte) error {
		return t.read(ctx, tx, t.boundsOnly(), join+" order by u.n", params, true, f)
	})
}

// StoredKey returns the surrogate key of a version that was read. handles is as in Writer.
func (t *Table) StoredKey(v *history.Version, handles map[int64]string) row.Value {
	if t.Numbered() {
		return t.KeyOf(nil, v)
	}
	return row.Text(handles[v.ID])
}
