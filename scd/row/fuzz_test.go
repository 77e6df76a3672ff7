package row_test

import (
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/internal/testing/pgtest"
	"github.com/dimload/dimload/scd/row"
)

// typedTexts are a type and a value for each of Parse's readers.
var typedTexts = [][2]string{
	{"numeric", "-1.50e3"}, {"numeric(6,2)", "12.5"}, {"smallint", "007"}, {"real", "0.1"}, {"bool", "Yes"},
	{"uuid", "{123e4567e89b12d3a456426614174000}"}, {"char(3)", "a "}, {"name", "Åse"}, {`"char"`, `\303`},
	{"money", "-$1,234.5"}, {"time", "2:30:15.25 PM"}, {"timetz", "24:00+05:30"}, {"inet", "10.0.0.1"}, {"bytea", `\x00ff`},
	{"interval", "@ 1 year -2.5 days, 03:04:05.25 ago"}, {"interval", "P1Y2.5DT3M"}, {"interval", "1-2 3 4:05"},
	{"jsonb", `{"a": [1.50, "\"1.0"]}`}, {"numeric[]", `[0:1]={1.0, NULL}`}, {"text[]", `{{a\,b ,"c\""},{"null",""}}`},
	{"numrange", `[ "1.0",2 )`}, {"int4multirange", "{[1,2], empty}"}, {"numrange[]", `{"(,1.50]"}`},
	{"interval[]", `{"24 hours"}`}, {"point", "(1.5,-2e3)"},
}

// FuzzTypesAndValues has PostgreSQL judge how ParseType names a type, and how Parse reads a value.
func FuzzTypesAndValues(f *testing.F) {
	for i, seed := range typedTexts {
		f.Add(uint8(i), seed[1])
		f.Add(uint8(len(typedTexts)), seed[0])
	}
	database := pg.At(pgtest.URL(f))
	caster := pg.NewCaster(database)
	f.Cleanup(caster.Close)
	conn, release, err := database.Connect(f.Context())
	if err != nil {
		f.Fatal(err)
	}
	f.Cleanup(release)
	f.Fuzz(func(t *testing.T, choice uint8, text string) {
		at := int(choice) % (len(typedTexts) + 1)
		if at == len(typedTexts) {
			checkTypeName(t, conn, text)
			return
		}
		checkValue(t, conn, caster, row.MustType(typedTexts[at][0]), text)
	})
}

// serverType returns a type as the server names it, or "" if it knows none such.
func serverType(t *testing.T, conn *pgx.Conn, sql string) (name string) {
	described, err := conn.PgConn().Prepare(t.Context(), "", "select null::"+sql, nil)
	if err != nil {
		return ""
	}
	if len(described.Fields) != 1 {
		t.Fatalf("%q is more than a type", sql)
	}
	field := described.Fields[0]
	err = conn.QueryRow(t.Context(), "select format_type($1, $2)", field.DataTypeOID, field.TypeModifier).Scan(&name)
	if err != nil {
		t.Fatal(err)
	}
	return name
}

func checkTypeName(t *testing.T, conn *pgx.Conn, sql string) {
	typ, err := row.ParseType(sql)
	if err != nil {
		return
	}
	if again, err := row.ParseType(typ.Name); err != nil || again != typ {
		t.Fatalf("%q is %#v, and then %#v, %v", sql, typ, again, err)
	}
	got := serverType(t, conn, typ.Name)
	if want := serverType(t, conn, sql); want != "" && got != want || typ.Kind != row.KindOther && got != typ.Name {
		t.Fatalf("%q is named %q, which the server takes for %q, not %q", sql, typ.Name, got, want)
	}
}

func checkValue(t *testing.T, conn *pgx.Conn, caster *pg.Caster, typ row.Type, text string) {
	format := &row.Format{Decimal: "."}
	parsed, err := typ.Parse([]byte{}, row.Text(text), format)
	if err != nil {
		return
	}
	casts := []pg.Cast{{Value: parsed}, {Value: row.Text(text)}}
	if err := caster.Cast(t.Context(), typ, typ.Name, casts); err != nil {
		t.Fatal(err)
	}
	printed, unaided := casts[0], casts[1]
	if typ.IsPrinted(parsed) && (printed.Fault != nil || !printed.Value.Equal(parsed)) {
		t.Fatalf("%s %q: Parse gives %q, and the server %q, %v", typ, text, parsed, printed.Value, printed.Fault)
	}
	if printed.Fault != nil {
		return
	}
	if unaided.Fault == nil && !typ.Equal(unaided.Value, printed.Value) {
		t.Fatalf("%s %q: Parse makes it %q, and the server alone %q", typ, text, printed.Value, unaided.Value)
	}
	if _, err := typ.Parse(nil, printed.Value, format); err != nil {
		t.Fatalf("%s %q: the server prints %q, which Parse refuses: %v", typ, text, printed.Value, err)
	}
	if typ.HasLooseEquality() {
		key, equal := typ.EqualityKey(printed.Value), false
		query := strings.ReplaceAll("select $1::T = $2::T", "T", typ.Name)
		err := conn.QueryRow(t.Context(), query, string(key), string(printed.Value)).Scan(&equal)
		if err != nil || !equal {
			t.Fatalf("%s %q: its key %q is not equal to it: %v", typ, printed.Value, key, err)
		}
	}
}
