package row_test

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/dimload/dimload/scd/row"
)

func TestPackAndCloneKeepNullApartFromEmpty(t *testing.T) {
	value := rapid.OneOf(rapid.Just(row.Value(nil)), rapid.Map(rapid.StringN(0, 2, -1), row.Text), rapid.Map(rapid.StringN(120, 130, -1), row.Text))
	rapid.Check(t, func(t *rapid.T) {
		want := row.Row(rapid.SliceOf(value).Draw(t, "row"))
		got := make(row.Row, len(want))
		rest := got.Unpack(append(want.Pack(nil), '!'))
		if string(rest) != "!" || !slices.EqualFunc(got, want, row.Value.Equal) || !slices.EqualFunc(want.Clone(), want, row.Value.Equal) {
			t.Fatalf("got %q, then %q", got, rest)
		}
	})
}

func TestIndex(t *testing.T) {
	columns := []row.Column{{Name: "ID"}, {Name: "id"}, {Name: "Full Name"}, {Name: "%"}}
	for name, want := range map[string]int{"ID": 0, "id": 1, "Id": -1, "full_name": 2, "%": 3, "#": -1} {
		if got := row.Index(columns, name); got != want {
			t.Errorf("%s: got %d, want %d", name, got, want)
		}
	}
}

func TestParseTypeRefusesWhatIsNoType(t *testing.T) {
	for _, sql := range []string{"", "int; drop table t", "text)--", "int(4)", "varchar(0)", "numeric(1001)", "timestamp(7)", "date with time zone"} {
		if typ, err := row.ParseType(sql); err == nil {
			t.Errorf("%q passed as %s", sql, typ)
		}
	}
}
