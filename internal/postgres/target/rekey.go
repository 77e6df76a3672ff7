package target

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/row"
)

// Stray is a row that its surrogate key does not identify, and that is to get another.
type Stray struct {
	// SurrogateKey is nil for NULL.
	SurrogateKey *string
	// Partition and Place locate the row for as long as the table is locked.
	Partition uint32
	Place     string
}

// Strays lists the rows without a surrogate key, and all but the earliest of those that share one.
func (t *Table) Strays(ctx context.Context, tx pgx.Tx) ([]Stray, error) {
	key, start, end := pg.Quote(t.SurrogateKey.Name), pg.Quote(t.Start.Name), pg.Quote(t.End.Name)
	var unsound bool
	// Most tables have none, which this finds out on Citus too, where rows have no place.
	err := tx.QueryRow(ctx, fmt.Sprintf("select exists (select 1 from %s group by %s having count(*) > 1 or %[2]s is null)",
		t.SQL(), key)).Scan(&unsound)
	if err != nil || !unsound {
		return nil, pg.Explain(err)
	}
	if t.DistributedBy != "" {
		return nil, fmt.Errorf("%s is NULL or repeated in %s, and a distributed table's rows cannot be told apart without it; "+
			"give those rows values of their own, and repair the rest then", t.SurrogateKey.Name, t)
	}
	rows, _ := tx.Query(ctx, fmt.Sprintf(`select k::text, tableoid, ctid::text from (
			select %[1]s as k, tableoid, ctid, %[2]s as since,
				row_number() over (partition by %[1]s order by %[2]s, %[3]s desc nulls first, ctid) as n
			from %[4]s) s
		where n > 1 or k is null order by since, tableoid, ctid`, key, start, end, t.SQL()))
	strays, err := pgx.CollectRows(rows, pgx.RowToStructByPos[Stray])
	return strays, pg.Explain(err)
}

// Rekey gives the strays surrogate keys with the IDs after last, and returns what each new key has replaced.
func (t *Table) Rekey(ctx context.Context, tx pgx.Tx, strays []Stray, last int64) (map[string]*string, error) {
	replaced := map[string]*string{}
	var keys, partitions, places pg.Array
	for _, stray := range strays {
		last += t.Step()
		if last == 0 {
			last += t.Step() // 0 is the unknown row's
		}
		key := t.handle(last, 0)
		if t.Numbered() {
			key = t.AppendKey(nil, last)
		}
		replaced[string(key)] = stray.SurrogateKey
		keys.Add(key)
		partitions.AddInt(int64(stray.Partition))
		places.Add(row.Text(stray.Place))
	}
	err := t.setKeys(ctx, tx, "unnest($1::text[], $2::oid[], $3::tid[]) u (key, part, place)",
		"t.tableoid = u.part and t.ctid = u.place", &keys, &partitions, &places)
	if err != nil {
		return nil, err
	}
	return replaced, t.Issued(ctx, tx, last)
}

// Unkey takes back what Rekey did.
func (t *Table) Unkey(ctx context.Context, tx pgx.Tx, former, present *pg.Array) error {
	on := fmt.Sprintf("%s = u.present::%s", t.valueSQL(t.SurrogateKey.Name), t.typeSQL(t.SurrogateKey))
	return t.setKeys(ctx, tx, "unnest($1::text[], $2::text[]) u (key, present)", on, former, present)
}

// setKeys sets the surrogate key to u.key in the rows that are joined to u.
func (t *Table) setKeys(ctx context.Context, tx pgx.Tx, from, on string, arrays ...*pg.Array) error {
	params := make([][]byte, len(arrays))
	for i, array := range arrays {
		params[i] = array.Param()
	}
	sql := fmt.Sprintf("update %s t set %s = u.key::%s from %s where %s",
		t.SQL(), pg.Quote(t.SurrogateKey.Name), t.typeSQL(t.SurrogateKey), from, on)
	if _, err := tx.Conn().PgConn().ExecParams(ctx, sql, params, nil, nil, nil).Close(); err != nil {
		return fmt.Errorf("set %s in %s: %w", t.SurrogateKey.Name, t, pg.Explain(err))
	}
	return nil
}
