package derive_test

import (
	"context"
	"fmt"
	"log"

	"github.com/dimload/dimload/dynlookup"
	"github.com/dimload/dimload/scd/derive"
	"github.com/dimload/dimload/scd/lookup"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/source"
)

// The mapped source can stand in a dimension's Sources, or be read as it is here.
func Example() {
	mapping := derive.Mapping{
		Lookups: []lookup.Lookup{{
			Name:       "departments",
			Source:     source.Rows([]string{"id", "title"}, row.Of("10", "Sales")),
			Definition: dynlookup.Definition{Match: dynlookup.MustConditions("id = dept"), Return: []string{"title"}},
		}},
		Columns: []derive.Column{{Name: "raised", Expr: "salary * 1.1"}},
		Where:   `name != "Test"`,
	}
	staff, err := mapping.Apply(source.Rows([]string{"name", "dept", "salary"}, row.Of("Test", "10", "1"), row.Of("Jennifer", "10", "9000")))
	if err != nil {
		log.Fatal(err)
	}
	reader, err := staff.Open(context.Background(), source.Request{})
	if err != nil {
		log.Fatal(err)
	}
	defer reader.Close()
	fmt.Println(reader.Next())
	// Output: Jennifer, 10, 9000, Sales, 9900.0 <nil>
}
