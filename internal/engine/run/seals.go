package run

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/dimload/dimload/internal/engine/panics"
	"github.com/dimload/dimload/internal/postgres/ledger"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/internal/postgres/target"
)

// errUnsealed ends a load that began to read only the recent rows, when its tables may have been edited by hand.
// The load begins again, and checks the seals first.
var errUnsealed = fmt.Errorf("%w: the tables are not known to be as the last load left them", errNoRun)

// sealCheck finds out whether only runs have written to a run's table and its dimensions since a bookmark.
type sealCheck struct {
	// tables begins with the run's own. last is nil if there is no bookmark to go on from.
	tables []target.Sealed
	last   *ledger.Bookmark
	// unkeyed has each table's Seal.Unkeyed, as the run found it.
	unkeyed []int64

	// seals has the tables' seals as they are now. With no bookmark, the first is left for the load to count.
	seals  []target.Seal
	intact bool
	// done is closed when a check on a second connection has ended.
	done chan struct{}
}

func (in *Input) newSealCheck(r *Run, last *ledger.Bookmark) *sealCheck {
	c := &sealCheck{tables: []target.Sealed{in.sealed(r)}, last: last}
	c.unkeyed = []int64{unkeyedRows(c.tables[0], r.Table)}
	for i, t := range r.Dimensions {
		sealed := target.Sealed{Table: t.Catalog}
		key := t.Catalog.Find(r.locks[i].SurrogateKey)
		if key != nil && target.IsNumber(key.Type) && !t.Ledger.State.Descending {
			sealed.Key = key.Name
		}
		c.tables, c.unkeyed = append(c.tables, sealed), append(c.unkeyed, unkeyedRows(sealed, t))
	}
	c.seals = make([]target.Seal, len(c.tables))
	if last != nil && len(last.Seals) != len(c.tables) {
		c.last = nil
	}
	return c
}

// unkeyedRows returns a table's Seal.Unkeyed.
func unkeyedRows(sealed target.Sealed, t *Table) int64 {
	state := &t.Ledger.State
	if sealed.Key == "" {
		return state.UnknownRows + state.LastVersion
	}
	return state.UnknownRows
}

// sealed returns the rows of the run's table that a full read would be compared with.
func (in *Input) sealed(r *Run) target.Sealed {
	if len(r.Dimensions) > 0 {
		return target.Sealed{Table: in.Layout.Table.Catalog}
	}
	return in.Layout.Table.ActiveRows()
}

func (c *sealCheck) run(ctx context.Context, tx pgx.Tx) (err error) {
	intact := c.last != nil
	old, writers := make([]target.Seal, len(c.tables)), target.Writers{}
	if c.last != nil {
		old, writers = c.last.Seals, target.Writers{Horizon: c.last.Target.Transaction, Run: c.last.Run}
	}
	for i, table := range c.tables {
		if i == 0 && c.last == nil {
			continue
		}
		var same bool
		if c.seals[i], same, err = table.Check(ctx, tx, old[i], writers); err != nil {
			return err
		}
		c.seals[i].Unkeyed = c.unkeyed[i]
		intact = intact && same && old[i].Unkeyed == c.unkeyed[i]
	}
	c.intact = intact
	return nil
}

// runBeside starts the check on a second connection, which sees the tables as they were
// when the run locked them. Its scans then cost the writing connection no time.
func (c *sealCheck) runBeside(ctx context.Context, spare *pg.Database) {
	var names []string
	for i := range c.tables {
		catalog := *c.tables[i].Table // the load goes on to change its own
		c.tables[i].Table, names = &catalog, append(names, catalog.SQL())
	}
	c.done = make(chan struct{})
	check := func() error {
		tx, err := spare.BeginBeside(ctx, append(names, "dimload.runs"), PreferIndexes, ledger.ShowAllRowsSQL)
		if err != nil {
			return err
		}
		defer tx.Close()
		return c.run(ctx, tx)
	}
	// A check that fails leaves intact false, and the load's next attempt meets any lasting cause.
	go panics.Catch(check, func(error) { close(c.done) })
}

// hasFailed reports, without waiting, that a check on a second connection has not found the seals intact.
func (c *sealCheck) hasFailed() bool {
	if c == nil {
		return false
	}
	select {
	case <-c.done:
		return !c.intact
	default:
		return false
	}
}

// AwaitSeals returns an error unless the load was right to leave rows out.
// Until it has returned, the load must do nothing that a rollback would not take back.
func (in *Input) AwaitSeals() error {
	if in.seals == nil || in.seals.done == nil {
		return nil
	}
	<-in.seals.done
	if !in.seals.intact {
		return errUnsealed
	}
	return nil
}
