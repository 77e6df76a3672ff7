package store

import (
	"context"
	"time"

	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/postgres/ledger"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/internal/reference"
	"github.com/dimload/dimload/scd/row"
)

// Join is Begin for one of several tables that share a transaction. In one that
// writes, the mode Dry keeps other runs from changing a table that is only read.
func Join(ctx context.Context, tx pg.Tx, db *pg.Database, table string, mode Mode, lockTimeout time.Duration) (*Session, error) {
	s := &Session{Tx: tx, DB: db, Mode: mode, Ledger: ledger.Unknown(tx)}
	if err := s.begin(ctx, table, lockTimeout); err != nil {
		return nil, err
	}
	return s, nil
}

// Dimension returns the table as facts see it. The rows that they add go through the Keeper.
func (k *Keeper) Dimension() *reference.Dimension {
	return &reference.Dimension{
		Tx: k.Tx, Table: k.table, Planner: &k.Planner,
		Add: func(key row.Row, plan *history.Plan) error { return k.write(&Item{Key: key}, plan) },
		Flush: func(ctx context.Context) error {
			if err := k.Flush(ctx); err != nil {
				return reference.ExplainBare(err)
			}
			return reference.ExplainBare(k.Wait())
		},
	}
}
