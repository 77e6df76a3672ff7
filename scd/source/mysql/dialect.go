package mysql

import (
	"fmt"

	"github.com/dimload/dimload/scd/row"
)

// dialect is MySQL's selection.Dialect.
type dialect struct {
	// args are the values of the statement's parameters.
	args []any
}

func (*dialect) Quote(name string) string { return quote(name) }

// Value reads a TIMESTAMP as seconds since 1970. In the server's zone, its text
// could mean two instants as daylight saving ends.
func (*dialect) Value(column row.Column) string {
	if column.Type.Kind == row.KindTimestamptz {
		// MariaDB gives NULL for the zero date, where MySQL gives 0.
		return fmt.Sprintf("if(%s is null, null, coalesce(unix_timestamp(%[1]s), 0))", quote(column.Name))
	}
	return quote(column.Name)
}

func (d *dialect) AtLeast(column row.Column, watermark string) string {
	at, err := row.ParseTime(row.Text(watermark), nil)
	if err != nil || column.Type.Kind != row.KindTimestamptz {
		d.args = append(d.args, watermark)
		return quote(column.Name) + " >= ?"
	}
	// The first test can use an index. It goes by the server's clocks, so it leaves a day for them to be turned back.
	const day = 24 * 60 * 60
	second := at.Time().Unix()
	return fmt.Sprintf("%s >= from_unixtime(%d) and %s >= %d", quote(column.Name), max(second-day, 1), d.Value(column), second)
}

// Rank compares texts by their weights, since most collations take "a" and "A " for equal.
func (d *dialect) Rank(columns []row.Column, _ string) []string {
	values := make([]string, len(columns))
	for i, c := range columns {
		values[i] = d.Value(c)
		if c.Type.Kind == row.KindText {
			values[i] = "weight_string(rtrim(" + values[i] + "))"
		}
	}
	return values
}
