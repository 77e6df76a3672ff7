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
	// Rank counts it among the rows with its surrogate key, from 1.
	Rank int64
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
	rows, _ := tx.Query(ctx, fmt.Sprintf(`select k::text, distribution, part, place::text, n from (
			select *, row_number() over (partition by k order by since, until desc nulls first, part, place) as n
			from (select %[1]s as k, %[5]s as distribution, tableoid as part, ctid as place,
				%[2]s as since, %[3]s as until from %[4]s t offset 0) located) numbered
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

// rekeying has the strays that one statement reaches, with their new keys.
type rekeying struct{ keys, formers, partitions, places, ranks pg.Array }

// Rekey gives the strays surrogate keys with the IDs after last, and returns what each new key has replaced.
func (t *Table) Rekey(ctx context.Context, tx pgx.Tx, strays []Stray, last int64) (map[string]*string, error) {
	replaced, byDistribution := map[string]*string{}, map[string]*rekeying{}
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
		group := cmp.Or(byDistribution[stray.Distribution], new(rekeying))
		byDistribution[stray.Distribution] = group
		group.keys.Add(key)
		group.formers.Add(row.Text(*cmp.Or(stray.SurrogateKey, new(""))))
		group.ranks.AddInt(stray.Rank)
		group.partitions.AddInt(int64(stray.Partition))
		group.places.Add(row.Text(stray.Place))
	}
	for distribution, group := range byDistribution {
		from, on, params := t.locateSQL(group, distribution)
		if err := t.setKeys(ctx, tx, from, on, params); err != nil {
			return nil, err
		}
	}
	return replaced, t.Issued(ctx, tx, last)
}

// locateSQL returns the join that finds the rows of some strays.
func (t *Table) locateSQL(group *rekeying, distribution string) (from, on string, params [][]byte) {
	key := t.valueSQL(t.SurrogateKey.Name)
	if t.OnCitus && t.DistributedBy == "" {
		// Each copy of a reference table has its rows in places of its own, so each counts them for itself.
		from = fmt.Sprintf(`unnest($1::text[], $2::text[], $3::bigint[]) u (key, former, n)
			join (select ctid as place, coalesce(%[1]s::text, '') as former,
				row_number() over (partition by %[1]s order by %[2]s, %[3]s desc nulls first, t::text) as n
				from %[4]s t) r on r.former = u.former and r.n = u.n`,
			key, pg.Quote(t.Start.Name), pg.Quote(t.End.Name), t.SQL())
		return from, "t.ctid = r.place", [][]byte{group.keys.Param(), group.formers.Param(), group.ranks.Param()}
	}
	from = "unnest($1::text[], $2::text[], $3::oid[], $4::tid[]) u (key, former, part, place)"
	on = "t.tableoid = u.part and t.ctid = u.place and coalesce(" + key + "::text, '') = u.former"
	params = [][]byte{group.keys.Param(), group.formers.Param(), group.partitions.Param(), group.places.Param()}
	if t.DistributedBy != "" {
		on += " and " + t.valueSQL(t.DistributedBy) + " = $5"
		params = append(params, row.Text(distribution))
	}
	return from, on, params
}

// Unkey takes back what Rekey did.
func (t *Table) Unkey(ctx context.Context, tx pgx.Tx, former, present *pg.Array) error {
	on := fmt.Sprintf("%s = u.present::%s", t.valueSQL(t.SurrogateKey.Name), t.typeSQL(t.SurrogateKey))
	return t.setKeys(ctx, tx, "unnest($1::text[], $2::text[]) u (key, present)", on, [][]byte{former.Param(), present.Param()})
}

// setKeys sets the surrogate key to u.key in the rows that are joined to u.
func (t *Table) setKeys(ctx context.Context, tx pgx.Tx, from, on string, params [][]byte) error {
	sql := fmt.Sprintf("update %s t set %s = u.key::%s from %s where %s",
		t.SQL(), pg.Quote(t.SurrogateKey.Name), t.typeSQL(t.SurrogateKey), from, on)
	if _, err := tx.Conn().PgConn().ExecParams(ctx, sql, params, nil, nil, nil).Close(); err != nil {
		return fmt.Errorf("set %s in %s: %w", t.SurrogateKey.Name, t, pg.Explain(err))
	}
	return nil
}
