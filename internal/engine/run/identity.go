package run

import (
	"context"

	"github.com/dimload/dimload/internal/postgres/pg"
)

// reconcile lets the table rule: the ledger forgets one that has been emptied, or
// whose rows have all been replaced. One that was only rewritten, or restored from
// a dump, still has a witness.
func (t *Table) reconcile(ctx context.Context, tx pg.Tx) (err error) {
	c, state, write := t.Catalog, &t.Ledger.State, t.Mode == Write
	if state.Storage == "" {
		return nil
	}
	same := c.Exists() && t.Empty == (state.Witness == nil)
	switch {
	case !same || t.Empty:
	case state.Storage != c.Storage:
		if same, err = c.Holds(ctx, tx, state.Witness); err == nil && !same && state.Eldest != nil {
			same, err = c.Holds(ctx, tx, state.Eldest)
		}
		if err == nil && same && !c.SameTable(state.Storage) {
			err = t.Ledger.Rewind(ctx, write) // a copy may lack rows
		}
	case t.Mode != Read && state.Eldest != nil:
		same, err = c.HoldsAnyUpTo(ctx, tx, state.Witness)
	}
	if same || err != nil {
		return err
	}
	return t.Ledger.Forget(ctx, write)
}
