package target

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/dimload/dimload/checksum"
	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/engine/mask"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/row"
)

// Stored is a version as it is read. It is valid during the call that it is passed to.
type Stored struct {
	history.Version
	// Handle is the surrogate key as text, where that differs from the ID.
	Handle row.Value
	// Unidentified means that the surrogate key is NULL. Only InOrder and Unidentified pass such rows on.
	Unidentified bool
}

// Detached returns the version in a form that stays valid after the call that it was passed to.
func (v *Stored) Detached() history.Version {
	detached := v.Version
	detached.Values = v.Values.Clone()
	return detached
}

// SurrogateKey returns the surrogate key as text.
func (v *Stored) SurrogateKey() string {
	if v.Handle != nil || v.Unidentified {
		return v.Handle.String()
	}
	return strconv.FormatInt(v.ID, 10)
}

// selection says what to read of each version. Values at other positions are NULL.
type selection struct {
	positions []int
	// ends means that the versions may be closed. Otherwise End is not read.
	ends  bool
	since row.Time
	// lenient passes on rows without a surrogate key.
	lenient bool
}

func (t *Table) everything() selection {
	s := selection{ends: true, since: history.Never}
	for i := range t.Values {
		s.positions = append(s.positions, i)
	}
	return s
}

// read runs "select ... from table t" + rest. If tagged, rest joins keys whose tag is passed on.
func (t *Table) read(
	ctx context.Context, tx pgx.Tx, s selection, rest string, params [][]byte, tagged bool,
	f func(tag int, v *Stored) error,
) error {
	if !t.Exists() {
		return nil
	}
	list := []string{t.idSQL(), t.startSQL(s.since)}
	add := func(wanted bool, sql string) int {
		if !wanted {
			return -1
		}
		list = append(list, sql)
		return len(list) - 1
	}
	closedEnd := "nullif(t." + pg.Quote(t.End.Name) + "::timestamp, 'infinity')"
	end := add(s.ends, "case when "+t.ActiveSQL()+" then 'infinity' else "+closedEnd+" end")
	tag := add(tagged, "u.n")
	binary := len(list)
	sum := add(t.Checksum != "", t.valueSQL(t.Checksum))
	handle := add(!t.Numbered() || t.Descending, t.valueSQL(t.SurrogateKey.Name))
	first := len(list)
	for _, i := range s.positions {
		c := t.Values[i]
		value := t.valueSQL(c.Name)
		if stored := t.Column(c.Name); stored != nil && stored.Type != c.Type && mask.Find(t.Clear, i) == nil {
			value += "::" + c.Type.String() // as it will be, once widened
		}
		list = append(list, value)
	}

	v := Stored{Version: history.Version{End: history.Open, Values: make(row.Row, len(t.Values))}}
	masker := t.newMasker(s.positions)
	var failed error
	query := "select " + strings.Join(list, ", ") + " from " + t.fromSQL() + rest
	err := pg.Scan(ctx, tx, query, params, binary, len(list), func(r row.Row) error {
		v.Start = history.Never
		if r[1] != nil {
			v.Start = pg.BinaryTime(r[1])
		}
		v.ID, v.Unidentified = 0, r[0] == nil
		if !v.Unidentified {
			v.ID = pg.BinaryInt(r[0])
		} else if !s.lenient {
			return fmt.Errorf("a row has no %s; `dimload verify --repair` mends that", t.SurrogateKey.Name)
		}
		if end >= 0 {
			v.End = Endless
			if r[end] != nil {
				v.End = pg.BinaryTime(r[end])
			}
		}
		if sum >= 0 {
			v.Sum, _ = checksum.Parse(r[sum])
		}
		if handle >= 0 {
			v.Handle = r[handle]
		}
		for n, i := range s.positions {
			v.Values[i] = r[first+n]
		}
		masker.apply(v.Values)
		n := 0
		if tag >= 0 {
			n = int(pg.BinaryInt(r[tag]))
		}
		failed = f(n, &v)
		return failed
	})
	if err != nil && failed == nil {
		return fmt.Errorf("read %s: %w", t, err)
	}
	return err
}

// Endless is the End of a version that has NULL or infinity there, and is not active.
const Endless = history.Open - 1

func untagged(f func(*Stored) error) func(int, *Stored) error {
	return func(_ int, v *Stored) error { return f(v) }
}

// Active calls f with the active versions.
// Only the values at the given positions are read, and a start before since
// reads as history.Never, which spares the server a column.
func (t *Table) Active(
	ctx context.Context, tx pgx.Tx, positions []int, since row.Time, f func(*Stored) error,
) error {
	s, where := selection{positions: positions, since: since}, " where "+t.ActiveSQL()
	// In the order of an index, the scan jumps about the table and loses the order
	// of the source, on which the cache counts for its speed.
	if _, err := tx.Exec(ctx, "set local enable_indexscan = off; set local synchronize_seqscans = off"); err != nil {
		return err
	}
	if err := t.read(ctx, tx, s, where, nil, false, untagged(f)); err != nil {
		return err
	}
	_, err := tx.Exec(ctx, "set local enable_indexscan to default")
	return err
}

// ActiveByKey calls f with the active versions of the keys, and each one's key's tag.
func (t *Table) ActiveByKey(ctx context.Context, tx pgx.Tx, keys *Keys, f func(tag int, v *Stored) error) error {
	s := t.everything()
	s.ends = false
	return keys.each(t, func(join string, params [][]byte) error {
		return t.read(ctx, tx, s, join+" where "+t.ActiveSQL(), params, true, f)
	})
}

// CountActive returns the number of active versions.
func (t *Table) CountActive(ctx context.Context, tx pgx.Tx) (n int64, err error) {
	err = tx.QueryRow(ctx, "select count(*) from "+t.SQL()+" t where "+t.ActiveSQL()).Scan(&n)
	return n, pg.Explain(err)
}

// Count returns the number of versions.
func (t *Table) Count(ctx context.Context, tx pgx.Tx) (n int64, err error) {
	err = tx.QueryRow(ctx, "select count(*) from "+t.SQL()).Scan(&n)
	return n, pg.Explain(err)
}

// ClosedKeys calls f, in order, with each key that has a version which is not active.
func (t *Table) ClosedKeys(ctx context.Context, tx pgx.Tx, f func(key row.Row) error) error {
	query := fmt.Sprintf("select distinct %s from %s t where (%s) is not true order by %[1]s",
		t.keyList("t."), t.SQL(), t.ActiveSQL())
	return pg.Scan(ctx, tx, query, nil, 0, t.Keys, f)
}

// ClosedAfter calls f with the ID and key of each closed version that ends after a time.
func (t *Table) ClosedAfter(ctx context.Context, tx pgx.Tx, after row.Time, f func(*Stored) error) error {
	where := fmt.Sprintf(" where t.%s > $1::timestamp and not %s", pg.Quote(t.End.Name), t.ActiveSQL())
	return t.read(ctx, tx, t.keysOnly(), where, [][]byte{after.Append(nil)}, false, untagged(f))
}

// All calls f with every version, in the order in which they are stored.
func (t *Table) All(ctx context.Context, tx pgx.Tx, f func(*Stored) error) error {
	return t.read(ctx, tx, t.everything(), "", nil, false, untagged(f))
}

// AllKeys calls f with the key of every version.
func (t *Table) AllKeys(ctx context.Context, tx pgx.Tx, f func(*Stored) error) error {
	return t.read(ctx, tx, t.keysOnly(), "", nil, false, untagged(f))
}

// Bounded calls f with the key of each version that starts or ends at one of the
// times, or that was stretched to firstStart and closed after one.
func (t *Table) Bounded(
	ctx context.Context, tx pgx.Tx, times []row.Time, firstStart row.Time, f func(*Stored) error,
) error {
	var list pg.Array
	for _, at := range times {
		list.Add(at.Append(nil))
	}
	where := fmt.Sprintf(" where t.%s::timestamp = any($1::timestamp[]) or t.%s::timestamp = any($1) "+
		"or t.%[1]s = $2::timestamp and t.%[2]s > $3::timestamp and not %s",
		pg.Quote(t.Start.Name), pg.Quote(t.End.Name), t.ActiveSQL())
	params := [][]byte{list.Param(), firstStart.Append(nil), slices.Min(times).Append(nil)}
	return t.read(ctx, tx, t.keysOnly(), where, params, false, untagged(f))
}

func (t *Table) keysOnly() selection {
	s := t.everything()
	s.positions = s.positions[:t.Keys]
	return s
}

// ByID calls f with the versions that have these IDs.
func (t *Table) ByID(ctx context.Context, tx pgx.Tx, ids *pg.Array, f func(*Stored) error) error {
	return t.read(ctx, tx, t.everything(), " where "+t.hasIDSQL(), [][]byte{ids.Param()}, false, untagged(f))
}

// hasIDSQL returns the condition that a version's ID is in the array $1, in a form that can use an index.
func (t *Table) hasIDSQL() string {
	key := t.valueSQL(t.SurrogateKey.Name)
	switch {
	case t.Descending:
		return key + " = any(array(select -unnest($1::bigint[])))"
	case t.Numbered():
		return fmt.Sprintf("%s = any($1::%s[])", key, t.SurrogateKey.Type)
	}
	return t.idSQL() + " = any($1::bigint[])"
}

// ByKey calls f with every version of the keys, and its key's tag. It refuses a
// version that another tool left open in another way.
func (t *Table) ByKey(ctx context.Context, tx pgx.Tx, keys *Keys, f func(tag int, v *Stored) error) error {
	soon := row.TimeOf(time.Now())
	return keys.each(t, func(join string, params [][]byte) error {
		return t.read(ctx, tx, t.everything(), join, params, true, func(tag int, v *Stored) error {
			switch {
			case v.End == Endless:
				return t.openEndError(row.Text("NULL or infinity"))
			case v.End != history.Open && v.End > soon && looksOpen(v.End):
				return t.openEndError(v.End.Append(nil))
			}
			return f(tag, v)
		})
	})
}

// InOrder calls f with the versions whose key begins with the given values, by
// key and then by time.
func (t *Table) InOrder(ctx context.Context, tx pgx.Tx, prefix row.Row, f func(*Stored) error) error {
	where, params := " where true", [][]byte{}
	for i, v := range prefix {
		c := t.Values[i]
		if len(v) == 0 {
			// A command line cannot tell NULL from the empty string.
			where += fmt.Sprintf(" and (%s or %s::text = '')", pg.IsNullSQL(t.valueSQL(c.Name), c.Type), t.valueSQL(c.Name))
			continue
		}
		params = append(params, v)
		where += " and " + t.equalsSQL(c.Column, param(params)+"::"+t.typeSQL(c.Column))
	}
	order := fmt.Sprintf(" order by %s, t.%s, t.%s, %s",
		t.keyList("t."), pg.Quote(t.Start.Name), pg.Quote(t.End.Name), t.idSQL())
	s := t.everything()
	s.lenient = true
	return t.read(ctx, tx, s, where+order, params, false, untagged(f))
}

// Unidentified calls f with the key of each version whose surrogate key is NULL or repeated.
// Those that share both keys come together.
func (t *Table) Unidentified(ctx context.Context, tx pgx.Tx, f func(*Stored) error) error {
	s, key := t.keysOnly(), pg.Quote(t.SurrogateKey.Name)
	s.lenient = true
	if err := t.read(ctx, tx, s, " where t."+key+" is null", nil, false, untagged(f)); err != nil {
		return err
	}
	// Joined to the first condition by OR, the subquery could be run again for each row.
	repeated := fmt.Sprintf(" where t.%[1]s in (select %[1]s from %[2]s group by 1 having count(*) > 1)", key, t.SQL())
	return t.read(ctx, tx, s, repeated+" order by t."+key+", "+t.keyList("t."), nil, false, untagged(f))
}
