package intake

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/row"
)

// caster has the server read the types that Go does not, so that a file's
// {"b":2,"a":1} gets the text of a table's jsonb. It connects when first used.
type caster struct {
	target *pg.Database
	mu     sync.Mutex
	tx     pg.Tx
}

// cast is one value as the server prints it, or why it would not take it.
type cast struct {
	value row.Value
	err   error
}

func (c *converter) castChunk(ctx context.Context, chunk *Chunk) (map[int][]cast, error) {
	var casts map[int][]cast
	for i, f := range chunk.recipe.fields {
		if !f.cast {
			continue
		}
		column, rest := make([]cast, len(chunk.Rows)), chunk.raw
		for n := range column {
			rest = c.raw.Unpack(rest)
			column[n].value = c.raw[i]
		}
		stored := c.Layout.Table.Values[i]
		if err := c.caster.castAll(ctx, f.into, column); err != nil {
			return nil, fmt.Errorf("read the column %s as %s: %w", stored.Name, stored.Type, err)
		}
		if casts == nil {
			casts = map[int][]cast{}
		}
		casts[i] = column
	}
	return casts, nil
}

func (c *caster) castAll(ctx context.Context, kind row.Type, values []cast) (err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.tx.Tx == nil {
		if c.tx, err = c.target.Begin(ctx, pgx.ReadOnly); err != nil {
			return err
		}
		if _, err := c.tx.Exec(ctx, "savepoint casts"); err != nil {
			return err
		}
	}
	return c.bisect(ctx, castSQL(kind), values)
}

var modifier = regexp.MustCompile(`\(.*\)`)

// castSQL also asks whether each value came through whole, since a cast to a
// type with a length or a precision cuts and rounds silently.
func castSQL(kind row.Type) string {
	loose := modifier.ReplaceAllString(kind.Name, "")
	base, _, _ := strings.Cut(strings.TrimSuffix(loose, "[]"), " ")
	switch whole := strings.TrimSuffix(loose, "[]"); {
	case base == "interval":
		loose = strings.Replace(loose, whole, base, 1)
	case whole == "bit":
		loose = strings.Replace(loose, whole, "varbit", 1)
	case whole == "character":
		loose = strings.Replace(loose, whole, "bpchar", 1)
	}
	whole := "true"
	if loose != kind.Name {
		whole = fmt.Sprintf("v::%s::%s = v::%[2]s", kind.Name, loose)
	}
	return fmt.Sprintf("select %s, v::%s from unnest($1::text[]) u (v)", whole, kind.Name)
}

// bisect casts values, and halves a list that fails until it finds those at fault.
func (c *caster) bisect(ctx context.Context, query string, values []cast) error {
	var list pg.Array
	for _, v := range values {
		list.Add(v.value)
	}
	results := make([]cast, 0, len(values))
	err := pg.Scan(ctx, c.tx, query, [][]byte{list.Param()}, 0, 2, func(r row.Row) error {
		result := cast{value: slices.Clone(r[1])}
		if string(r[0]) == "f" {
			result.err = errors.New("it does not fit the column's type without being cut or rounded; give the column a wider type")
		}
		results = append(results, result)
		return nil
	})
	server, _ := errors.AsType[*pgconn.PgError](err)
	// Types' input functions report bad text as a data exception, a failed check,
	// a limit, or a syntax error with no place in the statement.
	if server == nil || !slices.Contains([]string{"22", "23", "54", "XX"}, server.Code[:2]) && (server.Code != "42601" || server.Position > 0) {
		copy(values, results)
		return err
	}
	if _, err := c.tx.Exec(ctx, "rollback to casts"); err != nil {
		return err
	}
	if len(values) == 1 {
		values[0].err = errors.New(strings.TrimSuffix(server.Message+": "+server.Detail, ": "))
		return nil
	}
	if err := c.bisect(ctx, query, values[:len(values)/2]); err != nil {
		return err
	}
	return c.bisect(ctx, query, values[len(values)/2:])
}

func (c *caster) close() {
	if c.tx.Tx != nil {
		c.tx.Close()
	}
}
