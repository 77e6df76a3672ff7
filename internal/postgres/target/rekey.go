package target

import (
	"cmp"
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
	// Distribution, Partition and Place locate the row for as long as the table is locked.
	// The first is its value in the column by which Citus distributes the table, or "".
	Distribution string
	Partition    uint32
	Place        string
}

// Strays lists the rows without a surrogate key, and all but the earliest of those that share one.
func (t *Table) Strays(ctx context.Context, tx pgx.Tx) ([]Stray, error) {
	key, start, end := pg.Quote(t.SurrogateKey.Name), pg.Quote(t.Start.Name), pg.Quote(t.End.Name)
	var unsound bool
	// Most tables have none, which this finds out without a sort.
	err := tx.QueryRow(ctx, fmt.Sprintf("select exists (select 1 from %s group by %s having count(*) > 1 or %[2]s is null)",
		t.SQL(), key)).Scan(&unsound)
	if err != nil || !unsound {
		return nil, pg.Explain(err)
	}
	rows, _ := tx.Query(ctx, fmt.Sprintf(`select k::text, distribution, part, place::text from (
			select *, row_number() over (partition by k order by since, until desc nulls first, part, place) as n
			from (select %[1]s as k, %[5]s as distribution, tableoid as part, ctid as place, %[2]s as since, %[3]s as until
				from %[4]s t offset 0) located) numbered
		where n > 1 or k is null order by since, part, place`, key, start, end, t.SQL(), t.distributionSQL()))
	strays, err := pgx.CollectRows(rows, pgx.RowToStructByPos[Stray])
	return strays, pg.Explain(err)
}

func (t *Table) distributionSQL() string {
	if t.DistributedBy == "" {
		return "''::text"
	}
	return "t." + pg.Quote(t.DistributedBy) + "::text"
}

// Rekey gives the strays surrogate keys with the IDs after last, and returns what each new key has replaced.
func (t *Table) Rekey(ctx context.Context, tx pgx.Tx, strays []Stray, last int64) (map[string]*string, error) {
	replaced := map[string]*string{}
	var keys, formers, distributions, partitions, places pg.Array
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
		formers.Add(row.Text(*cmp.Or(stray.SurrogateKey, new(""))))
		distributions.Add(row.Text(stray.Distribution))
		partitions.AddInt(int64(stray.Partition))
		places.Add(row.Text(stray.Place))
	}
	// The former key is compared too, since the copies of a table that Citus replicates may place their rows otherwise.
	located := "unnest($1::text[], $2::text[], $3::text[], $4::oid[], $5::tid[]) u (key, former, distribution, part, place)"
	on := fmt.Sprintf("coalesce(%s::text, '') = u.former and t.tableoid = u.part and t.ctid = u.place", t.valueSQL(t.SurrogateKey.Name))
	if t.DistributedBy != "" {
		// The offset has the coordinator do the cast, which Citus will not leave to its workers.
		located = fmt.Sprintf("(select *, distribution::%s as typed from %s offset 0) u", t.Column(t.DistributedBy).Declared, located)
		on += " and " + t.valueSQL(t.DistributedBy) + " = u.typed"
	}
	err := t.setKeys(ctx, tx, located, on, &keys, &formers, &distributions, &partitions, &places)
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
