package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/dimload/dimload/internal/cli/config"
	"github.com/dimload/dimload/internal/cli/display"
	"github.com/dimload/dimload/scd"
	"github.com/dimload/dimload/scd/row"
)

func (a *app) historyCommand() *cobra.Command {
	var (
		table         tableFlags
		asOf          textFlag
		limit         int
		asCSV, asJSON bool
	)
	cmd := &cobra.Command{
		Use:   "history NAME [KEY...]",
		Short: "Show versions and what changed",
		Long: `History shows a dimension's versions in key and time order. KEY is one value per
key column; fewer values select every key that begins with them.`,
		Example: `  dimload history employees 1042
  dimload history employees --as-of 2024-03-31 --csv > march.csv`,
		Args:              needs("NAME", "..."),
		ValidArgsFunction: a.completeFirst((*config.Config).DimensionNames, cobra.ShellCompDirectiveNoFileComp),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.withStored(cmd, table, args[0], func(w *scd.Warehouse, dim scd.Dimension) (err error) {
				query := scd.HistoryQuery{Key: args[1:], Limit: limit}
				if len(query.Key) > len(dim.Key) {
					return wrongKey(dim, query.Key)
				}
				if query.AsOf, err = asOf.time("as-of", dim.Zone); err != nil {
					return err
				}
				var printer versionPrinter = &versionTable{out: a.stdout, zone: dim.Zone, oneInstant: !query.AsOf.IsZero()}
				switch {
				case asCSV:
					printer = &versionCSV{out: a.stdout.CSV()}
				case asJSON:
					printer = versionJSON{a.stdout}
				}
				found := false
				err = w.History(cmd.Context(), dim, query, func(v scd.Version) error {
					found = true
					return printer.print(v)
				})
				if err == nil && !found {
					a.stderr.Printf("%s\n", display.Text(noVersions(dim, query.Key)))
				}
				return cmp.Or(err, printer.flush())
			})
		},
	}
	cmd.Flags().Var(&asOf, "as-of", "show only the versions in force at this `time`")
	cmd.Flags().BoolVar(&asCSV, "csv", false, "print CSV")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one line of JSON per version")
	cmd.MarkFlagsMutuallyExclusive("csv", "json")
	addLimit(cmd, "show at most `n` versions", &limit)
	table.add(cmd)
	cmd.SetFlagErrorFunc(suggestAsOf)
	return cmd
}

// suggestAsOf helps someone who gives the time as a load takes it.
func suggestAsOf(_ *cobra.Command, err error) error {
	unknown, isUnknown := errors.AsType[*pflag.NotExistError](err)
	if isUnknown && unknown.GetSpecifiedName() == "at" {
		return fmt.Errorf("%w; did you mean --as-of?", err)
	}
	return err
}

// noVersions says that none was found. A key's values may have been given as one, or in another order.
func noVersions(dim scd.Dimension, key []string) string {
	message := dim.Name + ": no versions match"
	if len(key) == 0 || len(dim.Key) == 1 {
		return message
	}
	return fmt.Sprintf("%s; its key is (%s), so give the values in that order, with spaces between them",
		message, strings.Join(dim.Key, ", "))
}

type versionPrinter interface {
	print(scd.Version) error
	flush() error
}

// versionHeader names the key, the bounds, the attributes and what changed.
func versionHeader(v scd.Version) []string {
	return slices.Concat(columnNames(v.Columns[:v.KeyColumns]), []string{"start", "end"}, columnNames(v.Columns[v.KeyColumns:]), []string{"changed"})
}

func columnNames(columns []row.Column) []string {
	names := make([]string, len(columns))
	for i, column := range columns {
		names[i] = column.Name
	}
	return names
}

// valueCells shows a row's values, and marks the changed columns.
func valueCells(columns []row.Column, values row.Row, changed []string) []display.Cell {
	cells := make([]display.Cell, len(columns))
	for i, column := range columns {
		style := display.Plain
		if slices.Contains(changed, column.Name) {
			style = display.Yellow
		}
		cells[i] = display.Value(values[i], style)
		cells[i].Right = slices.Contains([]row.Kind{row.KindInteger, row.KindNumeric, row.KindFloat}, column.Type.Kind)
	}
	return cells
}

type versionTable struct {
	out    *display.Stream
	indent string
	zone   *time.Location
	// oneInstant leaves out deletions, which all come after that instant.
	oneInstant bool
	table      *display.Table
}

func (p *versionTable) print(v scd.Version) error {
	if p.table == nil {
		p.table = p.out.Table(p.indent, versionHeader(v)...)
	}
	end := display.Cell{Text: "open", Style: display.Green}
	if v.End != nil {
		end = display.Cell{Text: display.Time(*v.End, p.zone)}
	}
	cells := slices.Insert(valueCells(v.Columns, v.Values, v.Changed), v.KeyColumns, display.Cell{Text: display.Time(v.Start, p.zone)}, end)
	p.table.Add(append(cells, display.Cell{Text: strings.Join(v.Changed, ", "), Style: display.Faint})...)
	if v.Deleted && !p.oneInstant {
		p.addDeletion(v)
	}
	return p.out.Err()
}

// addDeletion gives the key's going a line of its own, which starts where the version ends.
func (p *versionTable) addDeletion(v scd.Version) {
	key := valueCells(v.Columns[:v.KeyColumns], v.Values, nil)
	start := display.Cell{Text: display.Time(*v.End, p.zone)}
	blank := make([]display.Cell, 1+len(v.Columns)-v.KeyColumns)
	p.table.Add(slices.Concat(key, []display.Cell{start}, blank, []display.Cell{{Text: "deleted", Style: display.Red}})...)
}

func (p *versionTable) flush() error {
	if p.table != nil {
		p.table.Flush()
	}
	return p.out.Err()
}

type versionCSV struct {
	out     *display.CSV
	started bool
}

func (p *versionCSV) print(v scd.Version) error {
	if !p.started {
		p.started = true
		if err := p.out.Write(row.Of(append(versionHeader(v), "deleted")...)); err != nil {
			return err
		}
	}
	bounds := row.Row{row.Text(display.ExactTime(v.Start)), nil}
	if v.End != nil {
		bounds[1] = row.Text(display.ExactTime(*v.End))
	}
	notes := row.Of(strings.Join(v.Changed, " "), strconv.FormatBool(v.Deleted))
	return p.out.Write(slices.Concat(v.Values[:v.KeyColumns], bounds, v.Values[v.KeyColumns:], notes))
}

func (p *versionCSV) flush() error { return p.out.Flush() }

type versionJSON struct{ out *display.Stream }

func (p versionJSON) print(v scd.Version) error {
	texts := func(from, to int) map[string]*string {
		byName := make(map[string]*string, to-from)
		for i := from; i < to; i++ {
			if byName[v.Columns[i].Name] = nil; v.Values[i] != nil {
				byName[v.Columns[i].Name] = new(string(v.Values[i]))
			}
		}
		return byName
	}
	return p.out.JSON(struct {
		SurrogateKey string             `json:"surrogate_key"`
		Key          map[string]*string `json:"key"`
		Start        time.Time          `json:"start"`
		End          *time.Time         `json:"end"`
		Values       map[string]*string `json:"values"`
		Changed      []string           `json:"changed"`
		Deleted      bool               `json:"deleted"`
	}{v.SurrogateKey, texts(0, v.KeyColumns), v.Start, v.End, texts(v.KeyColumns, len(v.Columns)), append([]string{}, v.Changed...), v.Deleted})
}

func (versionJSON) flush() error { return nil }
