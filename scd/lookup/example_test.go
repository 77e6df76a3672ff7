package lookup_test

import (
	"context"
	"fmt"
	"log"

	"github.com/dimload/dimload/dynlookup"
	"github.com/dimload/dimload/internal/testing/pgtest"
	"github.com/dimload/dimload/scd/lookup"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/source"
	"github.com/dimload/dimload/scd/source/postgres"
)

// The rate in force on a day: the last one that starts on or before it.
func Example() {
	url, drop := pgtest.New()
	rates := lookup.Lookup{
		Name: "rates",
		Source: postgres.Source{URL: url, OrderBy: []string{"since"},
			Query: "select * from (values (date '2024-01-01', 1.10), ('2024-02-01', 1.08)) r(since, rate)"},
		Definition: dynlookup.Definition{
			Match: dynlookup.MustConditions("since <= day"), Return: []string{"rate"}, Multiple: dynlookup.MultipleLast,
		},
	}
	bound, err := rates.Open(context.Background(), source.Request{}, dynlookup.Layout{Columns: []row.Column{{Name: "day"}}})
	if err != nil {
		log.Fatal(err)
	}
	defer drop()
	defer bound.Close()
	for _, day := range []string{"2023-12-31", "2024-01-31", "1 Feb 2024"} {
		fmt.Println(bound.Value(row.Of(day)))
	}
	// Output:
	// NULL <nil>
	// 1.10 <nil>
	// 1.08 <nil>
}
