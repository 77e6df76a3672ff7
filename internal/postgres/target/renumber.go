package target

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/jackc/pgx/v5"

	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/row"
)

// renumbering gathers the versions whose number changes, where a unique index has that column.
// The server checks such an index row by row, so they first move past all numbers in use.
type renumbering struct {
	// column is the number's position, or -1 if no unique index has it.
	column  int
	keys    pg.Array
	count   int
	highest int64
}

func newRenumbering(t *Table) renumbering {
	return renumbering{column: slices.IndexFunc(t.Values, func(c history.Column) bool {
		stored := t.Column(c.Name)
		return c.Role == history.Number && stored != nil && stored.Unique
	})}
}

func (r *renumbering) note(w *Writer, old, v *history.Version) {
	if r.column < 0 || v.Values[r.column].Equal(old.Values[r.column]) {
		return
	}
	number, _ := strconv.ParseInt(string(v.Values[r.column]), 10, 64) // the planner wrote it
	r.highest = max(r.highest, number)
	r.count++
	w.addKey(&r.keys, v.ID)
}

func (r *renumbering) makeRoom(ctx context.Context, tx pgx.Tx, t *Table) error {
	if r.count == 0 {
		return nil
	}
	moving := *r
	*r = renumbering{column: r.column}
	number := t.Values[r.column].Column
	var offset int64
	query := fmt.Sprintf("select greatest(max(%s::bigint), $1) + 1 from %s", pg.Quote(number.Name), t.SQL())
	err := tx.QueryRow(ctx, query, moving.highest).Scan(&offset)
	if err == nil {
		sql := fmt.Sprintf("update %s set %s = %[2]s::bigint + $2::bigint where %s = any($1::%s[])",
			t.SQL(), pg.Quote(number.Name), pg.Quote(t.SurrogateKey.Name), t.SurrogateKey.Type)
		params := [][]byte{moving.keys.Param(), row.Text(strconv.FormatInt(offset, 10))}
		_, err = tx.Conn().PgConn().ExecParams(ctx, sql, params, nil, nil, nil).Close()
	}
	if err != nil {
		return fmt.Errorf("renumber the versions of %s: %w", t, pg.Explain(err))
	}
	return nil
}
