package fact_test

import (
	"context"
	"fmt"
	"log"

	"github.com/dimload/dimload/internal/testing/pgtest"
	"github.com/dimload/dimload/scd"
	"github.com/dimload/dimload/scd/fact"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/source"
)

func ExampleLoad() {
	url, drop := pgtest.New()
	ctx := context.Background()
	warehouse, err := scd.Open(url)
	if err != nil {
		log.Fatal(err)
	}
	customers := scd.Dimension{
		Name: "customers", Key: []string{"id"},
		Sources: []source.Source{source.Rows([]string{"id", "name"}, row.Of("1", "Linda"))},
	}
	if _, err := warehouse.Load(ctx, customers, scd.Options{}); err != nil {
		log.Fatal(err)
	}
	defer drop()
	orders := fact.Fact{
		Name: "orders", Key: []string{"number"}, At: "placed",
		Sources: []source.Source{source.Rows([]string{"number", "customer", "placed"},
			row.Of("100", "1", "2024-01-05"), row.Of("101", "2", "2024-01-06"))},
		References: []fact.Reference{
			{Column: "customer_key", Dimension: customers, Match: []string{"customer"}, Unmatched: fact.UnmatchedInfer},
		},
	}
	for range 2 {
		result, err := fact.Load(ctx, warehouse, orders, scd.Options{})
		fmt.Println(result.New, "new,", result.Unchanged, "unchanged,", err)
	}
	// Output:
	// 2 new, 0 unchanged, <nil>
	// 0 new, 2 unchanged, <nil>
}
