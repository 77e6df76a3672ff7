package lookup

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/dimload/dimload/dynlookup"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/source/postgres"
)

func (o *opener) uncached(ctx context.Context, database postgres.Source) (cache, error) {
	session, err := database.Session(ctx, o.req)
	if err != nil {
		return cache{}, fmt.Errorf("lookup %s: %w", o.Name, err)
	}
	layout := layoutOf(session.Info(), o.zone)
	layout.Cast = o.server.Cast
	retyped := map[int]bool{}
	for name := range o.Types {
		retyped[row.Index(layout.Columns, name)] = true
	}
	fetch := func(values row.Row) dynlookup.Rows {
		terms, args := []string{"true"}, row.Row{}
		for i, c := range o.Match {
			at := row.Index(layout.Columns, c.Column)
			switch {
			case values[i] == nil:
				terms = append(terms, pg.IsNullSQL(pg.Quote(layout.Columns[at].Name), layout.Columns[at].Type))
			case !retyped[at]:
				term, arg := comparison(layout.Columns[at], c.Operator, values[i], len(args)+1)
				terms, args = append(terms, term), append(args, arg)
			}
		}
		return session.Where(strings.Join(terms, " and "), args)
	}
	rows := dynlookup.Uncached(fetch)
	return cache{layout: layout, types: o.Types, rows: rows, session: session, digest: session.Digest}, nil
}

// withoutEquality lists the types that have no = in SQL. They are compared as they are printed.
var withoutEquality = []string{"json", "jsonpath", "xml", "point", "polygon"}

// comparison returns SQL that is true wherever a cache would find the condition
// true, and the value of its parameter. Where it can, it leaves the column bare for an index.
func comparison(column row.Column, op dynlookup.Operator, value row.Value, param int) (string, row.Value) {
	t, left := column.Type, pg.Quote(column.Name)
	as := dynlookup.ComparedAs(t).String()
	switch {
	case t.Kind == row.KindText:
		if t.Padded {
			as = "bpchar"
		} else {
			left += "::text"
		}
		// Under any collation, texts of the same bytes are equal.
		if op != dynlookup.Equal {
			left += ` collate "C"`
		}
	case slices.Contains(withoutEquality, strings.TrimSuffix(as, "[]")):
		left, as = `concat(`+left+`) collate "C"`, "text"
	case as == "money":
		// The role's lc_monetary might not read the dollars that the value is spelt in.
		left, as = left+"::numeric", "numeric"
		value = row.Text(strings.NewReplacer("$", "", ",", "").Replace(string(value)))
	case t.Kind == row.KindOther && strings.Contains(as, "."):
		// The type is outside the search path, and so are its operators. Arrays are compared by those all the same.
		return fmt.Sprintf("array[%s::%s] %s array[$%d::%[2]s]", left, as, op, param), value
	case t.Kind == row.KindOther:
		left += "::" + as // an array of enums is described as one of text
	case t.Kind == row.KindFloat:
		// Rounding keeps the order of numbers, but it may make them equal.
		number, _ := strconv.ParseFloat(string(value), t.Size)
		value, as = strconv.AppendFloat(nil, number, 'g', -1, t.Size), t.Name
		return fmt.Sprintf("(%s %s $%d::%s or %[1]s = $%[3]d::%[4]s)", left, op, param, as), value
	case t.Kind == row.KindInteger:
		_, err := strconv.ParseInt(string(value), 10, 64)
		if err == nil {
			as = "bigint"
		}
	}
	return fmt.Sprintf("%s %s $%d::%s", left, op, param, as), value
}
