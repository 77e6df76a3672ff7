package mysql

import (
	"fmt"
	"strings"

	"github.com/dimload/dimload/scd/row"
)

// dialect is MySQL's selection.Dialect.
type dialect struct {
	// baseTable means that the rows come from no view or query.
	baseTable bool
}

func (*dialect) Quote(name string) string { return quote(name) }

// Value reads a TIMESTAMP as seconds since 1970. In the server's zone, its text
// could mean two instants as daylight saving ends.
func (d *dialect) Value(column row.Column) string {
	name := quote(column.Name)
	if column.Type.Kind != row.KindTimestamptz {
		return name
	}
	// MariaDB gives NULL for the zero date, where MySQL gives 0.
	seconds := fmt.Sprintf("if(%s is null, null, coalesce(unix_timestamp(%[1]s), 0))", name)
	if d.baseTable {
		return seconds
	}
	// MySQL, unlike MariaDB, passes it through a view or a subquery as that text.
	// A minus then marks a time that the clocks show twice.
	twins := fmt.Sprintf("from_unixtime(unix_timestamp(%s) - 3600), from_unixtime(unix_timestamp(%[1]s) + 3600)", name)
	return fmt.Sprintf("%s /*!50700 * if(%s in (%s), -1, 1) */", seconds, name, twins)
}

func (d *dialect) AtLeast(column row.Column, watermark string) string {
	at, err := row.ParseTime(row.Text(watermark), nil)
	if err != nil || column.Type.Kind != row.KindTimestamptz {
		return quote(column.Name) + " >= " + literal(column, watermark)
	}
	// The first test can use an index. It goes by the server's clocks, so it leaves a day for them to be turned back.
	const day = 24 * 60 * 60
	second := at.Time().Unix()
	name := quote(column.Name)
	return fmt.Sprintf("%s >= from_unixtime(%d) and abs(%s) >= %d", name, max(second-day, 1), d.Value(column), second)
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

// literal spells a watermark. As a string, a large number would be compared as a float.
func literal(column row.Column, watermark string) string {
	plain := strings.Map(func(r rune) rune {
		if strings.ContainsRune("0123456789-+:. ", r) {
			return r
		}
		return -1
	}, watermark)
	if column.Type.IsTime() {
		return "'" + plain + "'"
	}
	return plain
}
