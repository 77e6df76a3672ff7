package dynlookup_test

import (
	"fmt"
	"log"
	"os"

	"github.com/dimload/dimload/dynlookup"
	"github.com/dimload/dimload/scd/row"
)

func rows(all ...row.Row) dynlookup.Rows {
	return func(yield func(row.Row, error) bool) {
		for _, r := range all {
			if !yield(r, nil) {
				return
			}
		}
	}
}

// A range lookup with a default.
func Example() {
	integer := row.MustType("integer")
	source := dynlookup.Layout{Columns: []row.Column{{Name: "grade"}, {Name: "low", Type: integer}, {Name: "high", Type: integer}}}
	def := dynlookup.Definition{
		Match:    dynlookup.MustConditions("low <= salary", "high > salary"),
		Return:   []string{"grade"},
		Defaults: map[string]string{"grade": "none"},
	}
	cache, err := dynlookup.NewStatic(def, source, rows(row.Of("junior", "0", "900"), row.Of("senior", "900", "10000")))
	if err != nil {
		log.Fatal(err)
	}
	grades, err := dynlookup.New(def, source, dynlookup.Layout{Columns: []row.Column{{Name: "salary"}}}, cache)
	if err != nil {
		log.Fatal(err)
	}
	for _, salary := range []string{"95", "900", "10000"} {
		matches, err := grades.Match(row.Of(salary))
		fmt.Println(salary, matches, err)
	}
	// Output:
	// 95 [junior] <nil>
	// 900 [senior] <nil>
	// 10000 [none] <nil>
}

// Henry comes twice, and the cache knows him the second time.
func ExampleDynamic() {
	cache, err := dynlookup.NewDynamic(dynlookup.DynamicConfig{
		Fields: []dynlookup.Field{
			{Column: row.Column{Name: "name"}, Input: 0, Key: true},
			{Column: row.Column{Name: "salary"}, Input: 1},
		},
		OutputOld: true,
	})
	if err != nil {
		log.Fatal(err)
	}
	if _, err := cache.Add(row.Of("Michael", "8000")); err != nil {
		log.Fatal(err)
	}
	for _, input := range []row.Row{row.Of("Michael", "8000"), row.Of("Henry", "7000"), row.Of("Henry", "10000")} {
		outcome, err := cache.Pass(input)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%s: NewLookupRow %d, old salary %s\n", input, outcome.NewLookupRow, outcome.Values[1])
	}
	// Output:
	// Michael, 8000: NewLookupRow 0, old salary 8000
	// Henry, 7000: NewLookupRow 1, old salary NULL
	// Henry, 10000: NewLookupRow 2, old salary 7000
}

// New customers get keys from a Sequence-ID.
func ExampleDynamicTable() {
	table, err := dynlookup.NewDynamicTable(
		dynlookup.Definition{Match: dynlookup.MustConditions("name = customer"), Return: []string{"key"}},
		dynlookup.Changes{Sequence: "key"},
		dynlookup.Layout{Columns: []row.Column{{Name: "key", Type: row.MustType("bigint")}, {Name: "name"}}},
		rows(row.Of("41", "John")))
	if err != nil {
		log.Fatal(err)
	}
	customers, err := table.Bind(dynlookup.Layout{Columns: []row.Column{{Name: "customer"}}})
	if err != nil {
		log.Fatal(err)
	}
	for _, name := range []string{"John", "Linda", "Linda"} {
		fmt.Println(customers.Pass(row.Of(name)))
	}
	// Output:
	// 41 0 <nil>
	// 42 1 <nil>
	// 42 0 <nil>
}

func ExamplePersistent() {
	dir, err := os.MkdirTemp("", "caches")
	if err != nil {
		log.Fatal(err)
	}
	def := dynlookup.Definition{Match: dynlookup.MustConditions("code = country"), Return: []string{"name"}}
	edition := "2024"
	file := dynlookup.Persistent{
		Dir: dir, Name: "countries", Definition: def, Source: "the atlas",
		Stamp: func() (string, error) { return edition, nil },
		Build: func() (*dynlookup.Static, error) {
			fmt.Println("building from edition", edition)
			return dynlookup.NewStatic(def, dynlookup.Layout{Columns: []row.Column{{Name: "code"}, {Name: "name"}}}, rows(row.Of("NO", "Norway")))
		},
	}
	for _, edition = range []string{"2024", "2024", "2025"} {
		if _, err := file.Open(); err != nil {
			log.Fatal(err)
		}
	}
	_ = os.RemoveAll(dir)
	// Output:
	// building from edition 2024
	// building from edition 2025
}
