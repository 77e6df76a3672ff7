package scd_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/dimload/dimload/internal/testing/pgtest"
	"github.com/dimload/dimload/scd"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/source"
)

func Example() {
	ctx := context.Background()
	url, drop := pgtest.New() // any PostgreSQL URL
	defer drop()
	warehouse, err := scd.Open(url)
	if err != nil {
		log.Panic(err)
	}

	employees := scd.Dimension{
		Name:    "employees",
		Key:     []string{"emp_id"},
		Columns: []scd.Column{{Name: "salary", Type: "numeric(10,2)"}},
	}
	for month, salary := range []string{"8000", "8000.00", "9000"} {
		employees.Sources = []source.Source{source.Rows([]string{"emp_id", "name", "salary"}, row.Of("100", "Jennifer", salary))}
		result, err := warehouse.Load(ctx, employees, scd.Options{At: time.Date(2024, time.Month(month+1), 1, 0, 0, 0, 0, time.UTC)})
		if err != nil {
			log.Panic(err)
		}
		fmt.Println("new", result.New, "changed", result.Changed, "unchanged", result.Unchanged)
	}

	err = warehouse.History(ctx, employees, scd.HistoryQuery{}, func(v scd.Version) error {
		fmt.Println(v.Start.Format(time.DateOnly), v.Values, v.Changed)
		return nil
	})
	if err != nil {
		log.Panic(err)
	}
	// Output:
	// new 1 changed 0 unchanged 0
	// new 0 changed 0 unchanged 1
	// new 0 changed 1 unchanged 0
	// 2024-01-01 100, Jennifer, 8000.00 []
	// 2024-03-01 100, Jennifer, 9000.00 [salary]
}

func ExampleWarehouse_Backfill() {
	ctx := context.Background()
	url, drop := pgtest.New()
	defer drop()
	warehouse, err := scd.Open(url)
	if err != nil {
		log.Panic(err)
	}

	customers := scd.Dimension{Name: "customers", Key: []string{"id"}}
	snapshot := func(day int, city string) source.Snapshot {
		return source.Snapshot{At: time.Date(2024, 1, day, 0, 0, 0, 0, time.UTC), Source: source.Rows([]string{"id", "city"}, row.Of("1", city))}
	}
	// The snapshot of the 5th turns up after the others.
	for _, snapshots := range [][]source.Snapshot{{snapshot(1, "Oslo"), snapshot(9, "Oslo")}, {snapshot(5, "Bergen")}} {
		if _, err := warehouse.Backfill(ctx, customers, snapshots, scd.Options{}); err != nil {
			log.Panic(err)
		}
	}
	show := func() {
		var cities []string
		err := warehouse.History(ctx, customers, scd.HistoryQuery{}, func(v scd.Version) error {
			cities = append(cities, fmt.Sprint(v.Values[1], " from ", v.Start.Day()))
			return nil
		})
		fmt.Println(cities, err)
	}
	show()
	if _, err := warehouse.Undo(ctx, customers, scd.UndoOptions{}); err != nil {
		log.Panic(err)
	}
	show()
	// Output:
	// [Oslo from 1 Bergen from 5 Oslo from 9] <nil>
	// [Oslo from 1] <nil>
}
