package file_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/dimload/dimload/scd/source"
	"github.com/dimload/dimload/scd/source/file"
)

// The key finds the header below the title, and the semicolons.
func ExampleSource() {
	r, err := file.Source{Path: "testdata/staff.csv"}.Open(context.Background(), source.Request{Key: [][]string{{"staff_no"}}})
	if err != nil {
		log.Fatal(err)
	}
	defer r.Close()
	fmt.Println(r.Info().Columns[1].Name)
	for values, err := r.Next(); err == nil; values, err = r.Next() {
		fmt.Println(r.Line(), values)
	}
	// Output:
	// full_name
	// 4 1, Ada Lovelace, London
	// 5 2, Grace Hopper, NULL
}

func ExampleDated() {
	snapshots, err := file.Dated(file.Source{}, []string{"staff_20240201.csv", "staff_2024-01-10T08-30.csv"}, time.UTC)
	if err != nil {
		log.Fatal(err)
	}
	for _, s := range snapshots {
		fmt.Println(s.At.Format(time.DateTime), s.Name)
	}
	// Output:
	// 2024-01-10 08:30:00 staff_2024-01-10T08-30.csv
	// 2024-02-01 00:00:00 staff_20240201.csv
}
