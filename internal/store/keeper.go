package store

import (
	"context"
	"fmt"

	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/engine/panics"
	"github.com/dimload/dimload/internal/layout"
	"github.com/dimload/dimload/internal/postgres/ledger"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/internal/postgres/target"
	"github.com/dimload/dimload/internal/reference"
)

// Keeper takes batches of keys through the rules: Fetch their versions, Add each
// one's plan, Flush. In a session that does not write, it writes nothing.
type Keeper struct {
	*Session
	Layout  *layout.Layout
	Planner history.Planner
	// Journal is what the run has written so far.
	Journal ledger.Journal
	// Wrote means that the run has changed the table.
	Wrote bool

	table *target.Table
	// before is the table as it was, and firstID the last ID that it had.
	before  *target.Catalog
	firstID int64
	past    *ledger.Past
	// asCommitted means that the run has changed only the keys that it has planned.
	asCommitted bool
	fetches     int
	// facts is nil unless facts point to the table.
	facts *reference.Tracker
	// One buffer is filled while the server takes the other.
	filling, sending *buffer
	sent             chan error
	key              []byte
}

type buffer struct {
	table  *target.Writer
	ledger ledger.Writes
}

// NewKeeper returns a Keeper of a table with this layout.
func NewKeeper(ctx context.Context, s *Session, l *layout.Layout) (*Keeper, error) {
	k := &Keeper{Session: s, Layout: l, table: l.Table, before: l.Table.Catalog}
	k.asCommitted = !s.Empty && (l.Trusted || l.Table.Checksum == "") && !l.Stale && l.Table.Numbered() && len(l.Table.Changes()) == 0 && l.Table.DistributedBy == ""
	last, err := k.table.LastID(ctx, s.Tx)
	if k.firstID = max(last, s.Ledger.State.LastVersion); err == nil && s.Mode == Write {
		k.firstID, err = k.table.Number(ctx, s.Tx, k.firstID)
	}
	if err == nil && s.Mode == Write && s.Ledger.Referenced {
		k.facts, err = reference.Track(ctx, s.Tx, k.table, k.firstID)
	}
	s.Ledger.State.Recipe.After = min(s.Ledger.State.Recipe.After, k.firstID)
	k.reset()
	return k, err
}

func (k *Keeper) reset() {
	k.Planner = history.Planner{
		Rules: k.Layout.Rules, Run: k.Run, LastLoad: k.Ledger.LastLoad, LastVersion: k.firstID, LastEvent: k.Ledger.State.LastEvent,
	}
	if k.Mode != Write {
		k.Planner.Run = 1<<63 - 1 // later than every other, as it would be
	}
	k.Journal, k.Wrote = ledger.NewJournal(), false
	k.facts.Reset()
	k.filling, k.sending = &buffer{table: k.table.NewWriter()}, &buffer{table: k.table.NewWriter()}
}

// Prepare makes or alters the table. An ALTER must wait until the run's own
// readers have ended, or it could wait for them for ever.
func (k *Keeper) Prepare(ctx context.Context) error {
	switch {
	case k.Mode != Write:
		return nil
	case k.table.Exists():
		return k.table.Alter(ctx, k.Tx)
	}
	if err := pg.CreateSchema(ctx, k.Tx, k.table.Schema); err != nil {
		return fmt.Errorf("create the schema %s: %w", k.table.Schema, err)
	}
	if err := k.table.Exec(ctx, k.Tx, "create", k.table.CreateSQL()...); err != nil {
		return err
	}
	freeze := k.table.DistributedBy == ""
	k.filling.table.Freeze, k.sending.table.Freeze = freeze, freeze
	return k.table.Refresh(ctx, k.Tx)
}

// Speculate marks the point that Retract goes back to.
func (k *Keeper) Speculate(ctx context.Context) error {
	_, err := k.Tx.Exec(ctx, "savepoint speculation")
	return err
}

// Retract takes back all that was written since Speculate, Prepare's work too.
func (k *Keeper) Retract(ctx context.Context) error {
	if err := k.Wait(); err != nil && pg.Code(err) == "" {
		return err
	}
	k.table.Catalog = k.before
	k.reset()
	_, err := k.Tx.Exec(ctx, "rollback to speculation")
	return err
}

// Add notes the plan for a key that Fetch has read.
func (k *Keeper) Add(item *Item, plan *history.Plan) error {
	plan, err := k.facts.Add(plan, k.filling.table.Handles)
	if err != nil {
		return err
	}
	return k.write(item, plan)
}

func (k *Keeper) write(item *Item, plan *history.Plan) error {
	if k.Wrote = k.Wrote || plan.Writes(); k.Mode != Write {
		return nil
	}
	for _, id := range plan.Made {
		k.Journal.Made.Add(uint64(id))
	}
	for _, u := range plan.Updates {
		k.Journal.Touched.Add(uint64(u.New.ID))
	}
	for _, id := range plan.Closed {
		k.Journal.Closed.Add(uint64(id))
	}
	if k.filling.table.Add(plan); !ledger.NeedsKey(plan) {
		return nil
	}
	k.key = k.Layout.AppendKey(k.key[:0], item.Key)
	return k.filling.ledger.Add(k.Ledger, k.key, plan)
}

// Flush starts to write what was added, and returns without waiting for the server.
func (k *Keeper) Flush(ctx context.Context) error {
	if err := k.Wait(); err != nil || k.Mode != Write {
		return err
	}
	b, sent := k.filling, make(chan error, 1)
	k.filling, k.sending, k.sent = k.sending, b, sent
	go panics.Catch(func() error {
		if err := b.table.Flush(ctx, k.Tx); err != nil {
			return err
		}
		return b.ledger.Flush(ctx, k.Ledger)
	}, func(err error) { sent <- err })
	return nil
}

// Wait waits for the last Flush. Nothing else may use the transaction until it returns.
func (k *Keeper) Wait() error {
	if k.sent == nil {
		return nil
	}
	err := <-k.sent
	k.sent = nil
	return err
}

// Finish completes the table's side of a run that writes, and brings the ledger's state up to date.
func (k *Keeper) Finish(ctx context.Context) (err error) {
	if err := k.Wait(); err != nil || k.Mode != Write {
		return err
	}
	t, state := k.table, &k.Ledger.State
	if !k.before.Exists() {
		if err := t.Exec(ctx, k.Tx, "index", t.IndexSQL()...); err != nil {
			return err
		}
	}
	if err := k.facts.Repoint(ctx, k.Dimension()); err != nil {
		return err
	}
	if made := int64(k.Journal.Made.GetCardinality()); made > 1000+k.before.Rows/2 {
		if err := t.Exec(ctx, k.Tx, "analyze", t.AnalyzeSQL()...); err != nil {
			return err
		}
	}
	if k.Planner.LastVersion > k.firstID {
		if err := t.Issued(ctx, k.Tx, k.Planner.LastVersion); err != nil {
			return err
		}
	}
	if k.Wrote || state.Storage != t.Storage {
		if state.Witness, state.Eldest, err = t.Witnesses(ctx, k.Tx); err != nil {
			return err
		}
	}
	state.Storage, state.LastVersion, state.LastEvent = t.Storage, k.Planner.LastVersion, k.Planner.LastEvent
	return k.Ledger.AddJournal(ctx, k.Run, k.Planner.Feed, k.Journal)
}
