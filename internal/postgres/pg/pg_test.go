package pg_test

import (
	"flag"
	"slices"
	"testing"

	"github.com/jackc/pgx/v5"
	"pgregory.net/rapid"

	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/internal/testing/pgtest"
	"github.com/dimload/dimload/scd/row"
)

// The draws repeat unless -rapid.seed says otherwise; 0 draws anew.
func init() { _ = flag.Set("rapid.seed", "1") }

func TestMain(m *testing.M) { pgtest.Main(m) }

func begin(t testing.TB) pg.Tx {
	tx, err := pg.At(pgtest.URL(t)).Begin(t.Context(), pgx.ReadWrite)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(tx.Close)
	return tx
}

// roundTrip copies values into a column, and returns them as the server prints them.
func roundTrip(t testing.TB, tx pg.Tx, rows pg.Rows, kind string, values row.Row) (got row.Row, err error) {
	if _, err := tx.Exec(t.Context(), "drop table if exists t; create table t (v "+kind+")"); err != nil {
		return nil, err
	}
	for _, v := range values {
		rows.Value(v)
		rows.End()
	}
	if _, err := rows.Copy(t.Context(), tx, "t", false); err != nil {
		return nil, err
	}
	return got, pg.Scan(t.Context(), tx, "select v from t", nil, 0, 1, func(r row.Row) error {
		got = append(got, r.Clone()[0])
		return nil
	})
}

func TestBothCopyFormatsKeepEveryValue(t *testing.T) {
	tx := begin(t)
	for kind, texts := range map[string][]string{
		"text":             {"", "a\tb\nc\rd\\e", `\N`, `\.`, "Zoë"},
		"character(3)":     {"a  "},
		"boolean":          {"t", "f"},
		"smallint":         {"-32768", "32767"},
		"integer":          {"-2147483648", "0"},
		"bigint":           {"-9223372036854775808", "9223372036854775807"},
		"numeric":          {"0", "0.000", "1.50", "-0.00001", "10000", "123456789012345678901234567890.123456789", "NaN", "Infinity", "-Infinity"},
		"numeric(10,2)":    {"9000.00", "-0.05"},
		"real":             {"0.1", "-0", "NaN", "-Infinity", "3.4028235e+38"},
		"double precision": {"0.1", "5e-324", "Infinity"},
		"date":             {"1999-12-31", "2000-01-01", "0044-03-15 BC", "12345-01-01", "infinity", "-infinity"},
		"timestamp":        {"1969-12-31 23:59:59.999999", "9999-12-31 00:00:00", "0044-03-15 12:00:00 BC", "infinity", "-infinity"},
		"timestamptz":      {"2024-07-01 12:00:00.045+00"},
		"uuid":             {"123e4567-e89b-12d3-a456-426614174000"},
		"json":             {`{"b": 1,  "a": "\\"}`},
		"jsonb":            {`{"a": 1}`},
		"text[]":           {`{a,"b\\c",NULL}`},
	} {
		values := append(row.Of(texts...), nil)
		for _, rows := range []pg.Rows{{}, pg.NewRows([]row.Type{row.MustType(kind)})} {
			if got, err := roundTrip(t, tx, rows, kind, values); err != nil || !slices.EqualFunc(got, values, row.Value.Equal) {
				t.Fatalf("%s: got %s (%v), want %s", kind, got, err, values)
			}
		}
	}
}

func TestBinaryNumerics(t *testing.T) {
	tx := begin(t)
	rapid.Check(t, func(r *rapid.T) {
		values := row.Of(rapid.SliceOfN(rapid.StringMatching(`(0|-?[1-9][0-9]{0,20})(\.[0-9]{1,20})?`), 1, 20).Draw(r, "values")...)
		got, err := roundTrip(t, tx, pg.NewRows([]row.Type{row.MustType("numeric")}), "numeric", values)
		if err != nil || !slices.EqualFunc(got, values, row.Value.Equal) {
			r.Fatalf("got %s (%v), want %s", got, err, values)
		}
	})
}

func TestUsersTextStaysText(t *testing.T) {
	tx := begin(t)
	const hostile = `a"b'c\d; -- {x,NULL}`
	var list pg.Array
	list.Add(row.Text(hostile))
	list.Add(row.Text("NULL"))
	query := "select " + pg.Quote(hostile) + " from (select " + pg.Literal(hostile) + " || array_to_string($1::text[], '|', '~') as " + pg.Quote(hostile) + ") s"
	var got string
	err := pg.Scan(t.Context(), tx, query, [][]byte{list.Param()}, 0, 1, func(r row.Row) error {
		got = string(r[0])
		return nil
	})
	if want := hostile + hostile + "|NULL"; err != nil || got != want {
		t.Errorf("got %q (%v), want %q", got, err, want)
	}
}

func TestResolvePrefersTheExactName(t *testing.T) {
	url := pgtest.URL(t)
	pgtest.Exec(t, url, `create table "Ab" (); create table ab (); create table "AB" (); create sequence cd; create table "CD" ()`)
	tx, err := pg.At(url).Begin(t.Context(), pgx.ReadOnly)
	if err != nil {
		t.Fatal(err)
	}
	defer tx.Close()
	for name, want := range map[string]string{"ab": "ab", "PUBLIC.AB": "AB", "aB": "Ab", "cd": "CD", "New": "New"} {
		if got, err := pg.Resolve(t.Context(), tx, name); err != nil || got.String() != "public."+want {
			t.Errorf("%s is %s (%v), want %s", name, got, err, want)
		}
	}
}
