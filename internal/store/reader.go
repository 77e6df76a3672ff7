package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/dimload/dimload/internal/postgres/pg"
)

// sideReaderAfter is how many batches make a second connection worth its cost.
const sideReaderAfter = 2

// readerFor returns the transaction in which to fetch a batch's versions. A large
// run reads on a second connection while the first is busy writing. That shows
// the same rows, since the run holds the table's lock and plans each key once,
// unless it has changed the table in other ways first.
func (k *Keeper) readerFor(ctx context.Context) (pgx.Tx, error) {
	if k.fetches++; k.fetches == sideReaderAfter && k.Mode == Write && k.asCommitted && k.side.Tx == nil {
		k.side = k.openSide(ctx)
	}
	if k.side.Tx != nil && k.asCommitted {
		return k.side, nil
	}
	return k.Tx, k.Wait()
}

// openSide returns no transaction if one cannot be had at once. Waiting behind
// DDL that waits for this run would be a deadlock that the server cannot see.
func (k *Keeper) openSide(ctx context.Context) pg.Tx {
	// A pooler that has no connection to spare keeps its client waiting.
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	tx, err := k.DB.Begin(ctx, pgx.ReadOnly)
	if err != nil {
		return pg.Tx{}
	}
	if _, err := tx.Exec(ctx, preferIndexes+"; lock table "+k.table.SQL()+" in access share mode nowait"); err != nil {
		tx.Close()
		return pg.Tx{}
	}
	return tx
}
