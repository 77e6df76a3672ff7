package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/dimload/dimload/internal/cli/config"
	"github.com/dimload/dimload/internal/cli/display"
	"github.com/dimload/dimload/internal/postgres/localpg"
	"github.com/dimload/dimload/scd"
	"github.com/dimload/dimload/scd/source"
	"github.com/dimload/dimload/scd/source/postgres"
	"github.com/dimload/dimload/testdata"
)

func (a *app) demoCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "demo",
		Short: "Load two small examples into a throwaway server",
		Long: `Demo starts a throwaway PostgreSQL, loads two examples through the real loader, and
shows what the dynamic lookup says about each row. It uses no config or target,
and leaves nothing behind.`,
		Example:           "  dimload demo",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, _ []string) error { return runDemo(cmd.Context(), a.stdout) },
	}
}

// A demo is a warehouse and a config with which to tell the examples.
type demo struct {
	out       *display.Stream
	warehouse *scd.Warehouse
	config    *config.Config
}

func runDemo(ctx context.Context, out *display.Stream) (err error) {
	dir, err := os.MkdirTemp("", "dimload-demo-")
	if err != nil {
		return fmt.Errorf("%w; set TMPDIR to a folder that can be written", err)
	}
	defer func() { err = cmp.Or(err, os.RemoveAll(dir)) }()
	if err := os.CopyFS(dir, testdata.Demo); err != nil {
		return err
	}
	d := demo{out: out}
	if d.config, err = config.Read(filepath.Join(dir, "demo", config.DefaultFile)); err != nil {
		return err
	}
	out.Printf("Starting a throwaway PostgreSQL.\n\n")
	server, err := localpg.Temp(ctx)
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, server.Close()) }()
	if d.warehouse, err = scd.Open(server.URL()); err != nil {
		return err
	}
	return d.tell(ctx)
}

func (d demo) tell(ctx context.Context) error {
	january := time.Date(2024, time.January, 1, 0, 0, 0, 0, time.UTC)
	february, march := january.AddDate(0, 1, 0), january.AddDate(0, 2, 0)
	d.out.Printf("Each source row gets an MD5 checksum and passes through a dynamic lookup of the\n" +
		"active versions. NewLookupRow routes it: 0 drops it, 1 inserts it, and 2 closes\n" +
		"the old version and inserts a new one.\n")
	for _, step := range []struct {
		name, story string
		file, at    time.Time
		history     bool
	}{
		{"employees", "The table does not exist yet.", january, january, false},
		{"employees", "Jennifer has a raise. Henry is new, and is in the file twice: the lookup has\n" +
			"learnt his first row by the time it meets his second.", february, february, true},
		{"employees", "February's file is loaded again by mistake, which changes nothing.", february, march, false},
		{"customers", "Another dimension begins.", january, january, false},
		{"customers", "Amara has moved. Linda was entered twice, and is inserted once.", february, february, true},
	} {
		d.out.Printf("\n%s\n%s\n\n", d.out.Paint(display.Bold, step.name+", "+step.at.Format("2 January 2006")), step.story)
		file := filepath.Join(d.config.Dir(), step.name+"_"+step.file.Format(time.DateOnly)+".csv")
		dim, err := d.config.Dimension(step.name, file)
		if err != nil {
			return err
		}
		// A repeat is known only once the source has ended, after the lookup has spoken.
		if err := d.load(ctx, dim, step.at, step.file.Equal(step.at)); err != nil {
			return err
		}
		if step.history {
			d.out.Printf("\nThe history of %s is now:\n\n", step.name)
			table := &versionTable{out: d.out, indent: "  ", zone: time.UTC}
			if err := cmp.Or(d.warehouse.History(ctx, dim, scd.HistoryQuery{}, table.print), table.flush()); err != nil {
				return err
			}
		}
	}
	if err := d.showStored(ctx); err != nil {
		return err
	}
	d.out.Printf("\nNow try a file of your own: `dimload init FILE`, then `dimload load`.\n")
	return nil
}

// showStored prints the table of employees as any SQL client would see it.
func (d demo) showStored(ctx context.Context) error {
	d.out.Printf("\n%s\n", d.out.Paint(display.Bold, "The table employees, as it is stored"))
	d.out.Printf("Each version has its own surrogate key. The active ones end on 9999-12-31.\n\n")
	stored := postgres.Source{Table: "employees", OrderBy: []string{"employee_key"}}
	rows, err := stored.Open(ctx, source.Request{Target: d.warehouse.URL()})
	if err != nil {
		return err
	}
	defer rows.Close()
	columns := rows.Info().Columns
	table := d.out.Table("  ", columnNames(columns)...)
	defer table.Flush()
	for {
		values, err := rows.Next()
		if source.Ended(err) {
			return nil
		}
		if err != nil {
			return err
		}
		cells := valueCells(columns, values, nil)
		for i := range cells {
			cells[i].Text = strings.TrimSuffix(cells[i].Text, " 00:00:00")
		}
		table.Add(cells...)
	}
}

// load runs one load and, if traced, shows the lookup's answer to each row.
func (d demo) load(ctx context.Context, dim scd.Dimension, at time.Time, traced bool) error {
	var rows []scd.Traced
	result, err := d.warehouse.Load(ctx, dim, scd.Options{At: at, Trace: func(t scd.Traced) {
		t.Row = t.Row.Clone()
		rows = append(rows, t)
	}})
	if err != nil {
		return err
	}
	if traced && len(rows) > 0 {
		table := d.out.Table("  ", append(columnNames(rows[0].Columns), "checksum", "old checksum", "old key", "NewLookupRow")...)
		for _, t := range rows {
			table.Add(append(valueCells(t.Columns, t.Row, nil), lookupCells(t)...)...)
		}
		table.Flush()
		d.out.Printf("\n")
	}
	d.out.Printf("  ")
	printSummary(d.out, result)
	return nil
}

func lookupCells(t scd.Traced) []display.Cell {
	routes := [...]display.Cell{
		{Text: "0 drop", Style: display.Faint},
		{Text: "1 insert", Style: display.Green},
		{Text: "2 close, insert", Style: display.Yellow},
	}
	oldKey := ""
	switch {
	case t.OldSurrogateKey != 0:
		oldKey = fmt.Sprint(t.OldSurrogateKey)
	case t.OldChecksum != "":
		oldKey = "this run"
	}
	return []display.Cell{
		{Text: fmt.Sprintf("%.8s", t.Checksum)}, {Text: fmt.Sprintf("%.8s", t.OldChecksum)}, {Text: oldKey}, routes[t.NewLookupRow],
	}
}
