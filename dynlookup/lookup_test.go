package dynlookup

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/dimload/dimload/scd/row"
)

func TestConditionsCompareByType(t *testing.T) {
	tests := []struct{ column, value, condition, input, given, want string }{
		{"k integer", "7", "k = x", "x", "007", "hit"},
		{"k integer", "7", "k = x", "x numeric", "7.5", "~"},
		{"k integer", "900", "k <= x", "x", "95", "~"},
		{"k integer", "900", "k <= x", "x", "900.5", "hit"},
		{"k numeric(5,2)", "1.50", "k = x", "x", "1.5", "hit"},
		{"k numeric", "-1", "k > x", "x", "-1.5", "hit"},
		{"k numeric", "NaN", "k > x", "x", "Infinity", "hit"},
		{"k real", "1e+20", "k = x", "x", "100000000000000000000", "hit"},
		{"k text", "900", "k <= x", "x", "95", "hit"},
		{"k text", "", "k = x", "x", "~", "~"},
		{"k text", "~", "k = x", "x", "~", "hit"},
		{"k text", "~", "k != x", "x", "a", "~"},
		{"k text", "a", "k != x", "x", "~", "~"},
		{"k varchar(2)", "ab", "k = x", "x", "abc", "~"},
		{"k char(4)", "ab  ", "k = x", "x", "ab", "hit"},
		{"k date", "2021-07-25", "k = x", "x", "25 Jul 2021", "hit"},
		{"k date", "2021-07-25", "k < x", "x timestamp", "2021-07-25 12:00:00", "hit"},
		{"k date", "0044-03-15 BC", "k < x", "x date", "0001-01-01", "hit"},
		{"k date", "2021-07-26", "k = x", "x timestamptz", "2021-07-25 22:00:00+00", "hit"},
		{"k timestamptz", "2021-07-25 22:00:00+00", "k = x", "x", "2021-07-26", "hit"},
		{"k timestamp", "infinity", "k > x", "x", "9999-12-31", "hit"},
		{"k boolean", "t", "k = x", "x", "Yes", "hit"},
	}
	for _, tt := range tests {
		def := Definition{Match: MustConditions(tt.condition), Return: []string{"v"}}
		source, input := layout(tt.column, "v"), layout(tt.input)
		source.Printed, input.Format.Zone = true, time.FixedZone("east", 2*60*60)
		l := must(New(def, source, input, must(NewStatic(def, source, rowsOf(tt.value+",hit")))))
		if got, err := l.Match(parseRow(tt.given)); show(got...) != tt.want || err != nil {
			t.Errorf("%+v: got %s, %v", tt, show(got...), err)
		}
	}
}

func TestWrongDefinitions(t *testing.T) {
	source, input := layout("k integer", "t text", "j jsonb", "v integer"), layout("x", "d date", "n integer")
	for want, def := range map[string]Definition{
		"match is empty":               {Return: []string{"v"}},
		"return is empty":              {Match: MustConditions("k = x")},
		"source has no column nope":    {Match: MustConditions("nope = x"), Return: []string{"v"}},
		"input has no column nope":     {Match: MustConditions("k = nope"), Return: []string{"v"}},
		"integer and d of type date":   {Match: MustConditions("k = d"), Return: []string{"v"}},
		"text and n of type integer":   {Match: MustConditions("t < n"), Return: []string{"v"}},
		"only with = and !=":           {Match: MustConditions("j < x"), Return: []string{"v"}},
		`multiple is "some"`:           {Match: MustConditions("k = x"), Return: []string{"v"}, Multiple: "some"},
		`default of v is "none"`:       {Match: MustConditions("k = x"), Return: []string{"v"}, Defaults: map[string]string{"v": "none"}},
		"which return does not list":   {Match: MustConditions("k = x"), Return: []string{"v"}, Defaults: map[string]string{"t": "a"}},
		"return lists v twice; remove": {Match: MustConditions("k = x"), Return: []string{"v", "v"}},
	} {
		_, err := New(def, source, input, nil)
		wantError(t, err, want)
	}
}

func TestRowErrorsNameTheirValuesAndAreNotFinal(t *testing.T) {
	def, source := Definition{Match: MustConditions("k = x"), Return: []string{"v"}}, layout("k integer", "v")
	l := must(New(def, source, layout("x"), must(NewStatic(def, source, rowsOf("1,two", "1,one", "2,only")))))
	for given, want := range map[string]string{"1": "x = 1 matches (one) and (two): multiple", "abc": `x is "abc"`} {
		_, err := l.Match(parseRow(given))
		if _, ok := errors.AsType[*RowError](err); !ok {
			t.Errorf("%s: got %v, want a RowError", given, err)
		}
		wantError(t, err, want)
	}
	if got := must(l.Value(parseRow("2"))); string(got) != "only" {
		t.Errorf("got %s after the errors", got)
	}
}

func TestSortedInputMustBeGrouped(t *testing.T) {
	def := Definition{Match: MustConditions("k = x"), Return: []string{"v"}, Sorted: true}
	must(NewStatic(def, layout("k", "v"), rowsOf("b,1", "b,2", "a,3")))
	_, err := NewStatic(def, layout("k", "v"), rowsOf("a,1", "b,2", "a,3"))
	wantError(t, err, "(a) comes again", "grouped")
}

func TestLazyCacheIsBuiltOnceAtTheFirstRow(t *testing.T) {
	def, source, builds := Definition{Match: MustConditions("k = x"), Return: []string{"v"}}, layout("k", "v"), 0
	cache := Lazy(sync.OnceValues(func() (*Static, error) {
		builds++
		return NewStatic(def, source, rowsOf("a,1", "a,2"))
	}))
	var group sync.WaitGroup
	lookups := map[string]*Lookup{}
	for want, policy := range map[string]Multiple{"1": MultipleFirst, "2": MultipleLast, "1 2": MultipleAll} {
		variant := def
		variant.Multiple = policy
		lookups[want] = must(New(variant, source, layout("x"), cache))
	}
	if builds != 0 {
		t.Fatal("the cache was built before the first row")
	}
	for want, l := range lookups {
		group.Go(func() {
			if got, err := l.Match(parseRow("a")); show(got...) != want {
				t.Errorf("got %s, %v, want %s", show(got...), err, want)
			}
		})
	}
	if group.Wait(); builds != 1 {
		t.Errorf("the cache was built %d times", builds)
	}
}

func TestCacheOfAnotherDefinitionIsRefused(t *testing.T) {
	def, source := Definition{Match: MustConditions("k = x"), Return: []string{"v"}}, layout("k", "v")
	cache := must(NewStatic(def, source, rowsOf("a,1")))
	def.Match = MustConditions("k < x")
	_, err := must(New(def, source, layout("x"), cache)).Match(parseRow("a"))
	wantError(t, err, "another definition")
}

// bands yields n rows of id, low, high and a label that is in no order.
func bands(n int) (Layout, Rows) {
	source := layout("id bigint", "low integer", "high integer", "label text")
	source.Printed = true
	return source, func(yield func(row.Row, error) bool) {
		values := make(row.Row, 4)
		for i := range n {
			values[0] = fmt.Append(values[0][:0], i)
			values[1], values[2] = fmt.Append(values[1][:0], i*10), fmt.Append(values[2][:0], i*10+10)
			values[3] = fmt.Appendf(values[3][:0], "L%08x", uint32(i)*2654435761)
			if !yield(values, nil) {
				return
			}
		}
	}
}

func TestRangesAreNeverAScan(t *testing.T) {
	const rows, probes = 20_000, 200
	for name, def := range map[string]Definition{
		"band":            {Match: MustConditions("low <= x", "high > x")},
		"band, reversed":  {Match: MustConditions("high > x", "low <= x"), Multiple: MultipleAll},
		"as of":           {Match: MustConditions("low <= x"), Multiple: MultipleLast, OrderedBy: []string{"low"}},
		"next":            {Match: MustConditions("low > x"), Multiple: MultipleFirst, OrderedBy: []string{"low"}},
		"first by return": {Match: MustConditions("low <= x"), Multiple: MultipleFirst},
		"any other":       {Match: MustConditions("low != x"), Multiple: MultipleAny},
	} {
		def.Return = []string{"label"}
		source, all := bands(rows)
		l := must(New(def, source, layout("x"), must(NewStatic(def, source, all))))
		random := rand.New(rand.NewPCG(1, 1))
		for range probes {
			if must(l.Value(row.Of(fmt.Sprint(random.IntN(rows*10-10))))) == nil {
				t.Fatalf("%s: no match", name)
			}
		}
		if visits := l.search.visits / probes; visits > 60 {
			t.Errorf("%s: a probe looks at %d of %d rows", name, visits, rows)
		}
	}
}

func TestProbesDoNotAllocate(t *testing.T) {
	for _, match := range [][]Condition{MustConditions("low = x"), MustConditions("low <= x", "high > x")} {
		def := Definition{Match: match, Return: []string{"label"}}
		source, all := bands(100)
		l, input := must(New(def, source, layout("x"), must(NewStatic(def, source, all)))), row.Of("500")
		if n := testing.AllocsPerRun(10, func() { must(l.Match(input)) }); n != 0 {
			t.Errorf("%v: %v allocations per probe", match, n)
		}
	}
}
