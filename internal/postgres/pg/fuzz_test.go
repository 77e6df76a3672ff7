package pg_test

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/row"
)

// FuzzQuoting checks that two texts come back whole from a line of COPY, from
// an array as pgx reads it, and from a table's quoted name.
func FuzzQuoting(f *testing.F) {
	f.Add("a\tb", `\N`, true)
	f.Add(`\\t`, "\r\n", false)
	f.Add(`a."b`, "NULL", false)
	types := pgtype.NewMap()
	f.Fuzz(func(t *testing.T, a, b string, null bool) {
		want := row.Of(a, b)
		if null {
			want[0] = nil
		}
		line := pg.AppendField(append(pg.AppendField(nil, want[0]), '\t'), want[1])
		if got := pg.SplitFields(line); !slices.EqualFunc(got, want, row.Value.Equal) {
			t.Errorf("%q reads as %q, want %q", line, got, want)
		}
		if !utf8.ValidString(a) || !utf8.ValidString(b) || strings.Contains(a+b, "\x00") {
			return
		}

		var array pg.Array
		array.Add(want[0])
		array.Add(want[1])
		var elements []pgtype.Text
		err := types.Scan(pgtype.TextArrayOID, pgtype.TextFormatCode, array.Param(), &elements)
		wantElements := []pgtype.Text{{String: string(want[0]), Valid: !null}, {String: b, Valid: true}}
		if err != nil || !slices.Equal(elements, wantElements) {
			t.Errorf("%s reads as %v, %v", array.Param(), elements, err)
		}

		schema, table, err := pg.SplitTable(pg.Quote(a, b))
		fits := a != "" && b != "" && len(a) <= pg.MaxName && len(b) <= pg.MaxName
		if fits != (err == nil) || fits && (schema != a || table != b) {
			t.Errorf("%s reads as %q and %q, %v", pg.Quote(a, b), schema, table, err)
		}
	})
}
