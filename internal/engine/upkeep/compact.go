package upkeep

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/dimload/dimload/internal/engine/dimension"
	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/engine/run"
	"github.com/dimload/dimload/internal/engine/schema"
	"github.com/dimload/dimload/internal/postgres/ledger"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/scdtype"
)

// Compact merges the neighbours that are equal in the tracked columns, and drops old versions.
// A table that has neither gets no run.
func Compact(
	ctx context.Context, db *pg.Database, d *scdtype.Dimension, o scdtype.CompactOptions,
) (scdtype.Compacted, error) {
	if err := d.Validate(); err != nil {
		return scdtype.Compacted{Dimension: d.Name}, err
	}
	job := run.Job{
		Name: d.Name, Kind: ledger.KindCompact, Table: d.TableName(), Private: true,
		LockTimeout: o.LockTimeout, Memory: run.MemoryOf(o.Memory),
	}
	var proceed func(scdtype.Compacted) bool
	if o.Confirm != nil {
		proceed = func(plan scdtype.Compacted) bool { return plan.Keys > 0 && o.Confirm(plan) }
	}
	return planThenWrite(job, proceed, func(job run.Job) (scdtype.Compacted, error) {
		return compact(ctx, db, job, d, o)
	})
}

// errNothingToCompact rolls a run back, so that the ledger does not list it.
var errNothingToCompact = errors.New("there is nothing to compact")

func compact(
	ctx context.Context, db *pg.Database, job run.Job, d *scdtype.Dimension, o scdtype.CompactOptions,
) (scdtype.Compacted, error) {
	c := &compactor{progress: o.Progress, old: map[string]int64{}, compacted: scdtype.Compacted{Dimension: d.Name}}
	c.trim.Spared = new(history.Spared)
	id, err := run.Do(ctx, db, job, func(ctx context.Context, r *run.Run) error {
		if o.Before.After(r.Now) {
			return fmt.Errorf("CompactOptions.Before is %s UTC, which is in the future, so versions that still hold would be dropped",
				row.TimeOf(o.Before))
		}
		layout, err := layoutToEdit(ctx, r, d)
		if err != nil {
			return err
		}
		if !o.Before.IsZero() {
			c.trim.Before = new(layout.Rules.Clock.Cut(row.TimeOf(o.Before)))
		}
		c.store, err = edit(ctx, r, layout)
		if err != nil {
			return err
		}
		defer c.store.Close()
		c.untrack(d)
		if rules := &c.store.Planner.Rules; c.trim.Before != nil && !rules.MayBeDropped(*c.trim.Before) {
			rules.Horizon = c.trim.Before
		}
		return c.compact(ctx)
	})
	if errors.Is(err, errNothingToCompact) {
		return c.compacted, nil
	}
	c.compacted.RunID = id
	return c.compacted, err
}

// compactor merges equal neighbours.
type compactor struct {
	store     editing
	progress  func(scdtype.Progress)
	compacted scdtype.Compacted
	trim      history.Trim
	// Of the keys that are listed, planned have been gone through.
	listed, planned int64
	// merges has those that the ledger does not know of yet. Each key's are there whole.
	merges []history.Merge
	// old has the IDs of a batch's old versions, by surrogate key.
	old map[string]int64
}

// untrack follows the settings that have stopped tracking a column since the last load.
func (c *compactor) untrack(d *scdtype.Dimension) {
	rules, settings := &c.store.Planner.Rules, schema.OfDimension(d)
	rules.Columns = slices.Clone(rules.Columns)
	for i := c.store.table.Keys; i < len(rules.Columns); i++ {
		column := &rules.Columns[i]
		change := settings.Column(column.Name).Change
		switch {
		case column.Role != history.Tracked:
		case change == scdtype.ChangeIgnore || row.HasName(d.Exclude, column.Name):
			column.Role = history.Ignored
		case change == scdtype.ChangeUpdate || change == scdtype.ChangeOverwrite:
			column.Role = history.Updated
		}
	}
}

func (c *compactor) compact(ctx context.Context) (err error) {
	s, book := c.store, c.store.book
	merging := dimension.Edit{
		List: func(add func(row.Row) error) error { return c.listKeys(ctx, add) },
		Plan: func(_ row.Row, stored *history.Key) (*history.Plan, error) { return c.planKey(ctx, stored) },
	}
	if c.trim.Before != nil && book.Referenced {
		merging.Preview, merging.Prepare = c.noteOld, func() error { return c.findUsed(ctx) }
	}
	if err := s.Apply(ctx, merging); err != nil {
		return err
	}
	c.compacted.KeptForFacts, c.compacted.KeptAsFirst = c.trim.Spared.ForFacts, c.trim.Spared.ForFirstStart
	if c.compacted.Keys == 0 {
		return errNothingToCompact
	}
	c.compacted.Sealed, err = book.StillUndoable(ctx)
	if err != nil || !s.writes() {
		return err
	}
	book.State.CompactedBy = s.run.ID
	if c.compacted.Dropped > 0 && (book.State.Horizon == nil || *book.State.Horizon < *c.trim.Before) {
		book.State.Horizon = c.trim.Before
	}
	if err := c.recordMerges(ctx); err != nil {
		return err
	}
	s.run.Record.Deleted, s.run.Record.Wrote = c.compacted.Merged+c.compacted.Dropped, s.Wrote()
	return s.Finish(ctx)
}

// listKeys lists the keys that have a closed version, since the others have nothing to merge or to drop.
func (c *compactor) listKeys(ctx context.Context, add func(row.Row) error) (err error) {
	s := c.store
	c.compacted.Versions, err = s.table.Count(ctx, s.run.Tx)
	if err != nil {
		return err
	}
	return s.table.ClosedKeys(ctx, s.run.Tx, func(key row.Row) error {
		c.listed++
		return add(key)
	})
}

// report gives the share of the listed keys that is done as a share of the table's rows.
func (c *compactor) report() {
	if c.progress != nil {
		done := float64(c.planned) / float64(c.listed)
		c.progress(scdtype.Progress{Rows: int64(done * float64(c.compacted.Versions)), Total: c.compacted.Versions})
	}
}

func (c *compactor) noteOld(stored *history.Key) {
	for _, v := range stored.Versions {
		if v.End <= *c.trim.Before {
			c.old[string(c.store.SurrogateKey(&v))] = v.ID
		}
	}
}

// findUsed finds out which of a batch's old versions facts point to.
func (c *compactor) findUsed(ctx context.Context) error {
	defer clear(c.old)
	var old pg.Array
	for surrogateKey := range c.old {
		old.Add(row.Text(surrogateKey))
	}
	c.trim.InUse = map[int64]bool{}
	inUse := func(surrogateKey row.Value) { c.trim.InUse[c.old[string(surrogateKey)]] = true }
	return c.store.ForFacts().Used(ctx, &old, c.store.writes(), inUse)
}

func (c *compactor) planKey(ctx context.Context, stored *history.Key) (*history.Plan, error) {
	c.planned++
	c.report()
	plan, merges := c.store.Planner.Compact(stored, c.trim)
	if len(plan.Deletes) > 0 {
		c.compacted.Keys++
		c.compacted.Merged += int64(len(merges))
		c.compacted.Dropped += int64(len(plan.Deletes) - len(merges))
	}
	if c.store.writes() {
		c.merges = append(c.merges, merges...)
	}
	if int64(len(c.merges)) >= c.store.run.Memory.CacheKeys() {
		return plan, c.recordMerges(ctx)
	}
	return plan, nil
}

// recordMerges tells the ledger of the merges so far, and forgets them. It goes through all of the table's loads.
func (c *compactor) recordMerges(ctx context.Context) error {
	if err := c.store.run.Writes.Wait(); err != nil {
		return err
	}
	// A version that stays takes the last one's Updated values, and so its earlier ones too.
	var updated []string
	for _, column := range c.store.Planner.Columns {
		if column.Role == history.Updated {
			updated = append(updated, column.LedgerName)
		}
	}
	if err := c.store.book.RepointImages(ctx, c.merges, updated); err != nil {
		return err
	}
	err := c.store.book.RecordMerges(ctx, c.merges)
	c.merges = c.merges[:0]
	return err
}
