package display

import (
	"strconv"
	"strings"

	"github.com/mattn/go-runewidth"

	"github.com/dimload/dimload/scd/row"
)

const (
	// pageRows are held at a time, so that a table of any length streams.
	pageRows = 1000
	// widestCell keeps one long value from pushing the others off a terminal.
	widestCell = 60
)

// Cell is one value of a Table.
type Cell struct {
	Text  string
	Style Style
	// Right aligns it as a number.
	Right bool
}

// Value returns the cell for a database value, in which NULL and the empty
// string can be told from other text. A text that looks like either is quoted.
func Value(v row.Value, style Style) Cell {
	bare := strings.Trim(string(v), `"`)
	if v != nil && (bare == "" || bare == "NULL") {
		return Cell{Text: strconv.Quote(string(v)), Style: style}
	}
	if v == nil && style == Plain {
		style = Faint
	}
	return Cell{Text: v.String(), Style: style}
}

// Table aligns cells by their width on a terminal, which text/tabwriter does
// not know for wide characters and colours.
type Table struct {
	out    *Stream
	indent string
	header []Cell
	rows   [][]Cell
	widths []int
}

// Table starts a table. One without rows prints nothing.
func (s *Stream) Table(indent string, header ...string) *Table {
	t := &Table{out: s, indent: indent, widths: make([]int, len(header))}
	for _, name := range header {
		t.header = append(t.header, Cell{Text: name, Style: Bold})
	}
	return t
}

// Add adds a row with one cell per column. It keeps the slice.
func (t *Table) Add(cells ...Cell) {
	if t.header != nil {
		for i, cell := range cells {
			t.header[i].Right = cell.Right
		}
		t.rows, t.header = append(t.rows, t.header), nil
	}
	if t.rows = append(t.rows, cells); len(t.rows) >= pageRows {
		t.Flush()
	}
}

// Flush writes the rows that are held.
func (t *Table) Flush() {
	for _, cells := range t.rows {
		for i := range cells {
			cell := &cells[i]
			if cell.Text = Text(cell.Text); t.out.Terminal && i < len(cells)-1 {
				cell.Text = runewidth.Truncate(cell.Text, widestCell, "…")
			}
			t.widths[i] = max(t.widths[i], runewidth.StringWidth(cell.Text))
		}
	}
	var page strings.Builder
	for _, cells := range t.rows {
		var line strings.Builder
		for i, cell := range cells {
			text, padding := t.out.Paint(cell.Style, cell.Text), strings.Repeat(" ", t.widths[i]-runewidth.StringWidth(cell.Text))
			if cell.Right {
				text, padding = padding, text
			}
			line.WriteString(text + padding + "  ")
		}
		page.WriteString(t.indent + strings.TrimRight(line.String(), " ") + "\n")
	}
	t.out.Printf("%s", page.String())
	t.rows = t.rows[:0]
}
