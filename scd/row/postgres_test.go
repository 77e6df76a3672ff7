package row_test

import (
	"fmt"
	"math"
	"strconv"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"pgregory.net/rapid"

	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/internal/testing/pgtest"
	"github.com/dimload/dimload/scd/row"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

func floats(bits int) *rapid.Generator[string] {
	return rapid.OneOf(
		rapid.Map(rapid.Uint64(), func(n uint64) string {
			n *= 0x9e3779b97f4a7c15 // rapid favours small numbers
			if bits == 32 {
				return strconv.FormatFloat(float64(math.Float32frombits(uint32(n>>32))), 'g', -1, 32)
			}
			return strconv.FormatFloat(math.Float64frombits(n), 'g', -1, 64)
		}),
		rapid.StringMatching(`-?[0-9]{1,3}(\.[0-9]{1,3})?(e-?[12]?[0-9])?`),
	)
}

// TestPostgreSQLAgrees has the server judge what Parse accepts, what it prints
// and how Compare orders it. The server casts each text to the type, and also to
// a wider one, which shows whether the first cast lost anything.
func TestPostgreSQLAgrees(t *testing.T) {
	const date = `([0-9]{3}[1-9]|[1-3][0-9]{4,5})-(0[1-9]|1[0-2])-[0-3][0-9]`
	var (
		numbers = rapid.StringMatching(`[-+]?[0-9]{1,5}(\.[0-9]{0,2}0{0,2}|[0-9]{4,15})?(e-?[0-4])?|NaN|-?Infinity`)
		times   = rapid.StringMatching(date + `( [0-2][0-9]:[0-5][0-9]:[0-5][0-9](\.[0-9]{1,6})?)?( BC)?|-?infinity`)
		offsets = rapid.StringMatching(date + `[ T][01][0-9]:[0-5][0-9]:[0-5][0-9](\.[0-9]{1,6})?(Z|[-+]0[0-9](:30)?)`)
		local   = rapid.StringMatching(`(19[0-9]|20[0-9])[0-9]-(03|04|10|11)-[0-2][1-8] (00|05|12|23):[0-5][0-9]`)
		texts   = rapid.StringMatching(`[aBé ]{0,3}[aBé]?`)
	)
	conn, err := pg.Connect(t.Context(), pgtest.URL(t))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(t.Context())
	if _, err := conn.Exec(t.Context(), `set timezone = 'UTC'; set datestyle = 'ISO'`); err != nil {
		t.Fatal(err)
	}
	format := &row.Format{Decimal: ".", Zone: zone(t, "America/New_York")}
	for _, c := range []struct {
		sql, wide string
		texts     *rapid.Generator[string]
	}{
		{"smallint", "$1::text::numeric", numbers}, {"int", "$1::text::numeric", numbers}, {"bigint", "$1::text::numeric", numbers},
		{"numeric", "$1::text::numeric", numbers}, {"numeric(6,2)", "$1::text::numeric", numbers},
		{"numeric(3,-1)", "$1::text::numeric", numbers}, {"numeric(3,4)", "$1::text::numeric", numbers},
		{"real", "$1::text::real", floats(32)}, {"float8", "$1::text::float8", floats(64)},
		{"date", "$1::text::timestamp", rapid.StringMatching(`[0-9]{4}-[01][0-9]-[0-3][0-9]( 00:0[01])?( BC)?|-?infinity`)},
		{"timestamp", "$1::text::timestamp", times}, {"timestamp(2)", "$1::text::timestamp", times},
		{"timestamptz", "$1::text::timestamptz", offsets}, {"timestamptz", "($1::text::timestamp at time zone 'America/New_York')", local},
		{"varchar(3)", `$1::text collate "C"`, texts}, {"char(3)", `$1::text::bpchar collate "C"`, texts},
		{"uuid", "$1::text::uuid", rapid.StringMatching(`([0-9a-fA-F]{4}-?){7}[0-9a-f]{3,4}`)},
		{"bool", "$1::text::bool", rapid.StringMatching(`t|F|true|No|on|OFF|[012]`)},
	} {
		t.Run(c.sql, func(t *testing.T) {
			typ := row.MustType(c.sql)
			var last []byte
			rapid.Check(t, func(rt *rapid.T) {
				text := c.texts.Draw(rt, "text")
				got, err := typ.Parse([]byte{}, row.Text(text), format)
				var want string
				var intact, before, after bool
				refusal := conn.QueryRow(t.Context(), fmt.Sprintf(`select format('%%s', v), v = wide,
						coalesce(v < $2::text::%[2]s, false), coalesce(v > $2::text::%[2]s, false)
					from (select %[1]s as wide, %[1]s::%[2]s as v) s`, c.wide, typ), pgx.QueryExecModeCacheStatement, text, pgtype.Text{String: string(last), Valid: last != nil}).
					Scan(&want, &intact, &before, &after)
				if fits := refusal == nil && intact; fits != (err == nil) || fits && string(got) != want {
					rt.Fatalf("Parse gave %q, %v; PostgreSQL gave %q, %v", got, err, want, refusal)
				}
				if err != nil {
					return
				}
				if last != nil {
					if order := typ.Compare(got, last); order < 0 != before || order > 0 != after {
						rt.Fatalf("%q compares to %q as %d", got, last, order)
					}
				}
				last = got
			})
		})
	}
}

func TestTypeNamesAreTheServers(t *testing.T) {
	url := pgtest.URL(t)
	for _, sql := range []string{
		"INT", "varchar( 5 )", "char", "decimal(6)", "numeric(3,-1)", "float", "timestamptz(3)", "timestamp(0) with time zone", "time", "int8[3][]", "varbit(4)",
	} {
		want := pgtest.Query(t, url, "create temp table t (c "+sql+"); select format_type(atttypid, atttypmod) from pg_attribute where attrelid = 't'::regclass and attnum = 1")
		if got := row.MustType(sql).Name; got != want[0] {
			t.Errorf("%s: got %s, want %s", sql, got, want[0])
		}
	}
}
