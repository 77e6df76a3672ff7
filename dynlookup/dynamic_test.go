package dynlookup

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/dimload/dimload/scd/row"
)

func TestDynamicProperties(t *testing.T) {
	inputs := []string{"1,Ann,10.0", "1,Ann,20", "1,Anna,~", "2,Bob,5", "02,Bob,6"}
	tests := map[string]struct {
		changes  Changes
		updateIf func(input, cached row.Row) (bool, error)
		want     string
	}{
		"insert else update": {want: "0:Ann,10 2:Ann,20 2:Anna,~ 1:Bob,5 2:Bob,6"},
		"update else insert": {changes: Changes{Mode: UpdateElseInsert}, want: "0:Ann,10 2:Ann,20 2:Anna,~ 1:Bob,5 2:Bob,6"},
		"insert only":        {changes: Changes{Mode: InsertOnly}, want: "0:Ann,10 0:Ann,10 0:Ann,10 1:Bob,5 0:Bob,5"},
		"update only":        {changes: Changes{Mode: UpdateOnly}, want: "0:Ann,10 2:Ann,20 2:Anna,~ 0:none,~ 0:none,~"},
		"old values":         {changes: Changes{OutputOld: true}, want: "0:Ann,10 2:Ann,10 2:Ann,20 1:~,~ 2:Bob,5"},
		"ignore nulls":       {changes: Changes{IgnoreNulls: []string{"pay"}}, want: "0:Ann,10 2:Ann,20 2:Anna,20 1:Bob,5 2:Bob,6"},
		"ignore in comparison": {
			changes: Changes{IgnoreInComparison: []string{"pay"}}, want: "0:Ann,10 0:Ann,10 2:Anna,~ 1:Bob,5 0:Bob,5",
		},
		"update condition": {
			updateIf: func(input, cached row.Row) (bool, error) { return cached == nil || !input[1].Equal(cached[0]), nil },
			want:     "0:Ann,10 0:Ann,10 2:Anna,~ 1:Bob,5 0:Bob,5",
		},
	}
	for name, tt := range tests {
		def := Definition{Match: MustConditions("id = emp"), Return: []string{"name", "pay"}, Defaults: map[string]string{"name": "none"}}
		tt.changes.Associate = map[string]string{"pay": "salary"}
		table := must(NewDynamicTable(def, tt.changes, layout("id integer", "name text", "pay numeric"), rowsOf("1,Ann,10")))
		l := must(table.Bind(layout("emp", "name", "salary")))
		l.UpdateIf = tt.updateIf
		var got []string
		for _, input := range inputs {
			values, flag, err := l.Pass(parseRow(input))
			if err != nil {
				t.Fatal(name, err)
			}
			got = append(got, fmt.Sprintf("%d:%s", flag, show(values)))
		}
		if strings.Join(got, " ") != tt.want {
			t.Errorf("%s: got %s, want %s", name, got, tt.want)
		}
	}
}

func TestSequenceGoesOnWrapsAndRunsOut(t *testing.T) {
	def := Definition{Match: MustConditions("code = code"), Return: []string{"id"}}
	table := must(NewDynamicTable(def, Changes{Sequence: "id"}, layout("code", "id smallint"), rowsOf("a,3", "b,32766")))
	l := must(table.Bind(layout("code")))
	for _, step := range []string{"c,32767", "a,3", "~,1", "e,2", "~,1"} {
		if got, _, err := l.Pass(parseRow(step)); err != nil || !got[0].Equal(parseRow(step)[1]) {
			t.Errorf("%s: got %s, %v", step, got, err)
		}
	}
	_, _, err := l.Pass(parseRow("f"))
	wantError(t, err, "run out of Sequence-IDs")
}

func TestWrongDynamicLookups(t *testing.T) {
	for want, tt := range map[string]struct {
		condition string
		changes   Changes
		rows      []string
	}{
		"only = conditions":          {condition: "k < k"},
		"every column is ignored":    {condition: "k = k", changes: Changes{IgnoreInComparison: []string{"v"}}},
		"which return does not list": {condition: "k = k", changes: Changes{IgnoreNulls: []string{"w"}}},
		"cannot take a Sequence-ID":  {condition: "k = k", changes: Changes{Sequence: "v"}},
		"key (a): multiple rows":     {condition: "k = k", rows: []string{"a,1", "a,2"}},
	} {
		def := Definition{Match: MustConditions(tt.condition), Return: []string{"v"}}
		_, err := NewDynamicTable(def, tt.changes, layout("k", "v"), rowsOf(tt.rows...))
		wantError(t, err, want)
	}
}

func TestDynamicAgreesWithAMapAsItGrows(t *testing.T) {
	cache := must(NewDynamic(DynamicConfig{Fields: []Field{{Key: true}, {Input: 1}}, OutputOld: true}))
	model := map[string]string{}
	for i := range 30_000 {
		key, value := strconv.Itoa(i*7919%9001), strings.Repeat("x", 1+i/3%200)
		old, known := model[key]
		want := Updated
		if !known {
			want = Inserted
		} else if old == value {
			want = Unchanged
		}
		model[key] = value
		if got := must(cache.Pass(row.Of(key, value))); got.NewLookupRow != want || string(got.Values[1]) != old {
			t.Fatalf("row %d: got %v, want %d and %q", i, got, want, old)
		}
	}
	for key, value := range model {
		if got := cache.At(cache.Find(row.Of(key))); show(got) != key+","+value || cache.Len() != len(model) {
			t.Fatalf("key %s holds %s, among %d", key, got, cache.Len())
		}
	}
}
