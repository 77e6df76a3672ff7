package target

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/row"
)

// Count returns how many facts there are.
func (f *Facts) Count(ctx context.Context, tx pgx.Tx) (count int64, err error) {
	err = tx.QueryRow(ctx, "select count(*) from "+f.table.SQL()).Scan(&count)
	return count, pg.Explain(err)
}

// AllKeys calls found with the key of every fact.
func (f *Facts) AllKeys(ctx context.Context, tx pgx.Tx, found func(key row.Row) error) error {
	t := &f.table
	if err := pg.Scan(ctx, tx, "select "+t.keyList("")+" from "+t.SQL(), nil, 0, t.Keys, found); err != nil {
		return fmt.Errorf("read %s: %w", t, err)
	}
	return nil
}

// Delete deletes the facts of so many keys.
func (f *Facts) Delete(ctx context.Context, tx pgx.Tx, keys *Keys, count int64) error {
	t := &f.table
	var deleted int64
	err := keys.groupwise(t, func(keys, on string, params [][]byte) error {
		sql := fmt.Sprintf("delete from %s t using %s where %s", t.SQL(), keys, on)
		tag, err := tx.Conn().PgConn().ExecParams(ctx, sql, params, nil, nil, nil).Close()
		deleted += tag.RowsAffected()
		return err
	})
	if err != nil {
		return fmt.Errorf("delete from %s: %w", t, pg.Explain(err))
	}
	if deleted != count {
		return fmt.Errorf("a delete from %s reached %d rows, not %d; "+
			"look for repeated keys, and for triggers, rules or row security on the table", t, deleted, count)
	}
	return nil
}
