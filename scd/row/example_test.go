package row_test

import (
	"fmt"
	"time"

	"github.com/dimload/dimload/scd/row"
)

func ExampleType_Parse() {
	pay := row.MustType("numeric(10,2)")
	for _, text := range []string{"9e3", "1,234.5", "1,234", "0.125"} {
		if v, err := pay.Parse(nil, row.Text(text), nil); err != nil {
			fmt.Println(err)
		} else {
			fmt.Println(row.Value(v), pay.Canonical(v))
		}
	}
	// Output:
	// 9000.00 9000
	// 1234.50 1234.5
	// the separator could mark thousands or decimals; set the source's decimal to "." or ","
	// numeric(10,2) would round the number; give the column's type more decimals
}

func ExampleParseTime() {
	fmt.Println(row.ParseTime(row.Text("03/04/2024 9:30"), &row.Format{Date: "DD/MM/YYYY", Zone: time.FixedZone("", 2*60*60)}))
	// Output: 2024-04-03 07:30:00 <nil>
}

func ExampleName() {
	fmt.Println(row.Name(" GICS Sub-Industry "))
	// Output: gics_sub_industry
}
