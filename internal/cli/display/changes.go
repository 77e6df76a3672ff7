package display

import (
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/dimload/dimload/scd"
	"github.com/dimload/dimload/scd/row"
)

// ChangePrinter prints dimensions' changes, or their counts by column.
type ChangePrinter interface {
	Change(*scd.Dimension, scd.DatedChange) error
	Column(*scd.Dimension, scd.ColumnChanges) error
	Flush() error
}

// ActionStyles has the colour of each thing that can happen to a row.
var ActionStyles = map[string]Style{
	"new": Green, "restored": Green, "changed": Yellow, "overwritten": Yellow,
	"deleted": Red, "removed": Red, "rejected": Red,
}

var columnHeader = []string{"dimension", "column", "versions", "alone"}

// ChangesTable prints one line per change, or per column.
func (s *Stream) ChangesTable(byColumn bool) ChangePrinter {
	if byColumn {
		return changeTable{s.Table("", columnHeader...)}
	}
	return changeTable{s.Table("", "dimension", "key", "at", "action", "values")}
}

type changeTable struct{ table *Table }

func (p changeTable) Change(dim *scd.Dimension, change scd.DatedChange) error {
	values := make([]string, len(change.Values))
	for i, v := range change.Values {
		switch change.Action {
		case "new":
			values[i] = Pair(v.Column, v.New)
		case "deleted":
			values[i] = Pair(v.Column, v.Old)
		default:
			values[i] = Pair(v.Column, v.Old) + " → " + Value(ValueOf(v.New), Plain).Text
		}
	}
	p.table.Add(
		Cell{Text: dim.Name}, Cell{Text: Key(change.Key)}, Cell{Text: Time(change.At, dim.Location())},
		Cell{Text: change.Action, Style: ActionStyles[change.Action]}, Cell{Text: strings.Join(values, "  ")},
	)
	return p.table.out.Err()
}

func (p changeTable) Column(dim *scd.Dimension, c scd.ColumnChanges) error {
	p.table.Add(
		Cell{Text: dim.Name}, Cell{Text: c.Column},
		Cell{Text: humanize.Comma(c.Versions), Right: true}, Cell{Text: humanize.Comma(c.Alone), Right: true},
	)
	return p.table.out.Err()
}

func (p changeTable) Flush() error {
	p.table.Flush()
	return p.table.out.Err()
}

// ChangesCSV prints a header, and then one row per changed value or per column.
func (s *Stream) ChangesCSV(byColumn bool) ChangePrinter {
	header := []string{"dimension", "key", "at", "action", "column", "old", "new"}
	if byColumn {
		header = columnHeader
	}
	out := s.CSV()
	_ = out.Write(row.Of(header...)) // Flush reports a failure
	return changeCSV{out}
}

type changeCSV struct{ *CSV }

func (p changeCSV) Change(dim *scd.Dimension, change scd.DatedChange) error {
	values := change.Values
	if len(values) == 0 {
		values = []scd.ValueChange{{}} // a key that has only NULLs still gets a row
	}
	for _, v := range values {
		cells := row.Of(dim.Name, Key(change.Key), ExactTime(change.At), change.Action, v.Column)
		if err := p.Write(append(cells, ValueOf(v.Old), ValueOf(v.New))); err != nil {
			return err
		}
	}
	return nil
}

func (p changeCSV) Column(dim *scd.Dimension, c scd.ColumnChanges) error {
	return p.Write(row.Of(dim.Name, c.Column, strconv.FormatInt(c.Versions, 10), strconv.FormatInt(c.Alone, 10)))
}

// ChangesJSON prints one line per change, or per column.
func (s *Stream) ChangesJSON() ChangePrinter { return changeJSON{s} }

type changeJSON struct{ out *Stream }

func (p changeJSON) Change(dim *scd.Dimension, change scd.DatedChange) error {
	return p.out.JSON(struct {
		Dimension string `json:"dimension"`
		scd.DatedChange
	}{dim.Name, change})
}

func (p changeJSON) Column(dim *scd.Dimension, c scd.ColumnChanges) error {
	return p.out.JSON(struct {
		Dimension string `json:"dimension"`
		scd.ColumnChanges
	}{dim.Name, c})
}

func (p changeJSON) Flush() error { return p.out.Err() }

// ExactTime returns a time in full and in UTC, as CSV has it.
func ExactTime(t time.Time) string { return t.UTC().Format(time.DateTime + ".999999Z07:00") }

// Pair returns "column=value".
func Pair(column string, text *string) string { return column + "=" + Value(ValueOf(text), Plain).Text }

// ValueOf returns the value that a result's text stands for.
func ValueOf(text *string) row.Value {
	if text == nil {
		return nil
	}
	return row.Text(*text)
}

// Key returns a natural key's parts as one text.
func Key(key []*string) string {
	values := make(row.Row, len(key))
	for i, part := range key {
		values[i] = ValueOf(part)
	}
	return values.String()
}
