// Package selection writes the SELECT statements of database sources and lookups.
package selection

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/source"
)

// Settings say which rows a database source has.
type Settings struct {
	Table, Query, Filter string
	OrderBy              []string
}

// Validate reports what is wrong whatever the database holds.
func (s Settings) Validate() error {
	if (s.Table == "") == (s.Query == "") {
		return errors.New("a database source needs either a table or a query")
	}
	return nil
}

// Info returns what is known of the rows before the database is asked.
func (s Settings) Info() source.Info {
	return source.Info{
		Name:      cmp.Or(s.Table, "the query"),
		Selection: s.Query + s.Filter,
		Live:      true,
		Ordered:   len(s.OrderBy) > 0,
	}
}

// Subquery returns Query as the item of a FROM clause.
func (s Settings) Subquery() string {
	// The line break ends a comment on the query's last line.
	return "(" + strings.TrimRight(s.Query, "; \t\r\n") + "\n) s"
}

// Dialect is what differs between databases.
type Dialect interface {
	// Quote returns a name as an identifier.
	Quote(name string) string
	// Value returns the expression by which a column is read.
	Value(column row.Column) string
	// AtLeast returns the condition that a column has reached a watermark, which is in UTC if it is a time.
	AtLeast(column row.Column, watermark string) string
	// Rank returns expressions that are equal in two rows if an ORDER BY clause on these columns leaves them tied.
	Rank(columns []row.Column, clause string) []string
}

// Select is a statement in its parts.
type Select struct {
	from       string
	values     []string
	conditions []string
	orderBy    string
	// rank follows the values in each row of the result, and extra follows that.
	rank, extra []string
}

// New returns the statement that reads what a request wants of a table or subquery.
func New(dialect Dialect, settings Settings, from string, columns []row.Column, req source.Request) (Select, error) {
	s := Select{from: from, conditions: []string{cmp.Or(settings.Filter, "true")}}
	seen := map[string]bool{}
	for _, c := range columns {
		if seen[c.Name] {
			return s, fmt.Errorf("two columns are named %q; give one another name with AS", c.Name)
		}
		seen[c.Name] = true
		value := dialect.Value(c)
		if req.Skips(columns, c.Name) {
			value = "null"
		}
		s.values = append(s.values, value)
	}
	return s.ordered(dialect, columns, settings.OrderBy)
}

func (s Select) ordered(dialect Dialect, columns []row.Column, orderBy []string) (Select, error) {
	if len(orderBy) == 0 {
		return s, nil
	}
	var sorted []row.Column
	var terms []string
	for _, text := range orderBy {
		order := source.ParseOrder(text)
		if slices.ContainsFunc(columns, func(c row.Column) bool { return c.Name == text }) {
			order = source.Order{Column: text} // the last word is part of a name, as in "item desc"
		}
		at := row.Index(columns, order.Column)
		if at < 0 {
			return s, fmt.Errorf("order_by names the column %q, which the source lacks", order.Column)
		}
		term := dialect.Quote(columns[at].Name)
		if order.Descending {
			term += " desc"
		}
		sorted, terms = append(sorted, columns[at]), append(terms, term)
	}
	s.orderBy = " order by " + strings.Join(terms, ", ")
	s.rank = dialect.Rank(sorted, s.orderBy)
	return s, nil
}

// Where returns the statement for only the rows that pass a further condition.
func (s Select) Where(condition string) Select {
	s.conditions = append(slices.Clip(s.conditions), condition)
	return s
}

// Unordered returns the statement without its order.
func (s Select) Unordered() Select {
	s.orderBy, s.rank = "", nil
	return s
}

// Trailing returns how many columns follow the source's own in the result.
func (s Select) Trailing() int { return len(s.rank) + len(s.extra) }

// Of returns the statement for other expressions of the same rows, in no order.
func (s Select) Of(expressions ...string) Select {
	s.values = expressions
	return s.Unordered()
}

// SQL returns the statement.
func (s Select) SQL() string {
	list := strings.Join(slices.Concat(s.values, s.rank, s.extra), ", ")
	// The line breaks end a comment on a filter's last line.
	where := "(" + strings.Join(s.conditions, "\n) and (") + "\n)"
	return "select " + list + " from " + s.from + " where " + where + s.orderBy
}

// Ranks numbers the rows of a result for source.Ranker.
type Ranks struct {
	rank          int64
	current, last []byte
}

// See takes the next row's values of the rank columns.
func (r *Ranks) See(values [][]byte) {
	if len(values) == 0 {
		return
	}
	r.current, r.last = r.last[:0], r.current
	for _, v := range values {
		r.current = row.AppendValue(r.current, v)
	}
	if string(r.current) != string(r.last) {
		r.rank++
	}
}

// Rank implements source.Ranker.
func (r *Ranks) Rank() int64 { return r.rank }
