package pg_test

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/row"
)

// BenchmarkCopy writes the same rows of text, as a load has them, in three ways:
// Rows in binary format, Rows in text format, and pgx's CopyFrom.
func BenchmarkCopy(b *testing.B) {
	const count, batch = 200_000, 10_000
	names := []string{"id", "name", "email", "city", "salary", "hired", "changed_at"}
	var types []row.Type
	for _, sql := range []string{"bigint", "text", "text", "text", "numeric(12,2)", "date", "timestamp"} {
		types = append(types, row.MustType(sql))
	}
	all := make([]row.Row, count)
	for i := range all {
		at := time.Unix(int64(1_500_000_000+i*997), 0).UTC()
		all[i] = row.Of(strconv.Itoa(i), fmt.Sprint("Name ", i), fmt.Sprint("user", i, "@example.com"), fmt.Sprint("City ", i%5000),
			fmt.Sprintf("%d.%02d", i%100_000, i%100), at.Format(time.DateOnly), at.Format(time.DateTime))
	}
	tx := begin(b)
	exec := func(b *testing.B, sql string) {
		if _, err := tx.Exec(b.Context(), sql); err != nil {
			b.Fatal(err)
		}
	}
	exec(b, "create table t (id bigint, name text, email text, city text, salary numeric(12,2), hired date, changed_at timestamp)")

	withRows := func(rows pg.Rows) func(*testing.B, []row.Row) (int64, error) {
		return func(b *testing.B, some []row.Row) (int64, error) {
			for _, values := range some {
				for _, v := range values {
					rows.Value(v)
				}
				rows.End()
			}
			return rows.Copy(b.Context(), tx, "t", false)
		}
	}
	// pgx is given values that it can encode directly, which is its fastest way.
	withPgx := func(b *testing.B, some []row.Row) (int64, error) {
		var id pgtype.Int8
		var salary pgtype.Numeric
		var hired, changed time.Time
		values := make([]any, len(names))
		return tx.CopyFrom(b.Context(), pgx.Identifier{"t"}, names, pgx.CopyFromSlice(len(some), func(i int) ([]any, error) {
			r := some[i]
			id.Int64, _ = strconv.ParseInt(string(r[0]), 10, 64)
			id.Valid = true
			hired, _ = time.Parse(time.DateOnly, string(r[5]))
			changed, _ = time.Parse(time.DateTime, string(r[6]))
			err := salary.Scan(string(r[4]))
			return append(values[:0], id, []byte(r[1]), []byte(r[2]), []byte(r[3]), salary, hired, changed), err
		}))
	}
	for _, way := range []struct {
		name string
		send func(*testing.B, []row.Row) (int64, error)
	}{{"binary", withRows(pg.NewRows(types))}, {"text", withRows(pg.Rows{})}, {"pgx", withPgx}} {
		b.Run(way.name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				exec(b, "truncate t")
				for start := 0; start < count; start += batch {
					if n, err := way.send(b, all[start:start+batch]); n != batch || err != nil {
						b.Fatal(n, err)
					}
				}
			}
			b.ReportMetric(float64(b.N*count)/b.Elapsed().Seconds(), "rows/s")
		})
	}
}
