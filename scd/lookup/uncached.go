package lookup

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/dimload/dimload/dynlookup"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/source/postgres"
)

func (o *opener) uncached(ctx context.Context) (cache, error) {
	database, _ := o.Source.(postgres.Source)
	session, err := database.Session(ctx, o.req)
	if err != nil {
		return cache{}, fmt.Errorf("lookup %s: %w", o.Name, err)
	}
	layout := layoutOf(session.Info(), o.zone)
	retyped := map[int]bool{}
	for name := range o.Types {
		retyped[row.Index(layout.Columns, name)] = true
	}
	fetch := func(values row.Row) dynlookup.Rows {
		terms, args := []string{"true"}, row.Row{}
		for i, c := range o.Match {
			switch at := row.Index(layout.Columns, c.Column); {
			case values[i] == nil:
				terms = append(terms, pg.Quote(layout.Columns[at].Name)+" is null")
			case !retyped[at]:
				args = append(args, values[i])
				terms = append(terms, comparison(layout.Columns[at], c.Operator, values[i], "$"+strconv.Itoa(len(args))))
			}
		}
		return session.Where(strings.Join(terms, " and "), args)
	}
	return cache{layout: layout, types: o.Types, rows: dynlookup.Uncached(fetch), session: session}, nil
}

// comparison returns SQL that is true wherever a cache would find the condition
// true. Where it can, it leaves the column bare for an index.
func comparison(column row.Column, op dynlookup.Operator, value row.Value, param string) string {
	left, as := pg.Quote(column.Name), dynlookup.ComparedAs(column.Type).String()
	switch column.Type.Kind {
	case row.KindText:
		if column.Type.Padded {
			as = "bpchar"
		} else {
			left += "::text"
		}
		// Under any collation, texts of the same bytes are equal.
		if op != dynlookup.Equal {
			left += ` collate "C"`
		}
	case row.KindOther:
		left, as = `concat(`+left+`) collate "C"`, "text"
	case row.KindFloat:
		left += "::text::numeric"
	case row.KindInteger:
		if _, err := strconv.ParseInt(string(value), 10, 64); err == nil {
			as = "bigint"
		}
	}
	return fmt.Sprintf("%s %s %s::%s", left, op, param, as)
}
