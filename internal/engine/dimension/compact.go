package dimension

import (
	"context"
	"fmt"
	"slices"

	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/engine/run"
	"github.com/dimload/dimload/internal/engine/schema"
	"github.com/dimload/dimload/internal/postgres/ledger"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/internal/postgres/target"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/scdtype"
)

// Compact merges the neighbours that are equal in the tracked columns, and drops old versions.
// A table that has neither gets no run.
func Compact(ctx context.Context, db *pg.Database, d *scdtype.Dimension, o scdtype.CompactOptions) (scdtype.Compacted, error) {
	if err := d.Validate(); err != nil {
		return scdtype.Compacted{Dimension: d.Name}, err
	}
	// No lock is held while someone decides.
	plan, err := compact(ctx, db, d, o, run.Dry)
	if err != nil || plan.Keys == 0 || o.Confirm != nil && !o.Confirm(plan) {
		return plan, err
	}
	return compact(ctx, db, d, o, run.Write)
}

func compact(
	ctx context.Context, db *pg.Database, d *scdtype.Dimension, o scdtype.CompactOptions, mode run.Mode,
) (scdtype.Compacted, error) {
	job := run.Job{
		Name: d.Name, Kind: ledger.KindCompact, Table: d.TableName(), Mode: mode,
		LockTimeout: o.LockTimeout, Memory: run.MemoryOf(o.Memory),
	}
	c := &compactor{progress: o.Progress, compacted: scdtype.Compacted{Dimension: d.Name}}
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
		c.store, err = Open(ctx, r, r.Table, layout)
		if err != nil {
			return err
		}
		defer c.store.Close()
		c.untrack(d)
		return c.compact(ctx)
	})
	c.compacted.RunID = id
	return c.compacted, err
}

// layoutToEdit lays a table out for work that changes its versions and reads no source.
func layoutToEdit(ctx context.Context, r *run.Run, d *scdtype.Dimension) (*schema.Layout, error) {
	// Until its first load, the ledger knows none of a table's columns.
	use := schema.Edit
	if r.Table.Ledger.State.Key == nil {
		use = schema.Show
	}
	layout, err := r.StoredLayout(ctx, r.Table, schema.OfDimension(d), use)
	if err != nil {
		return nil, err
	}
	setTimeRules(layout, d, &r.Table.Ledger.State)
	// A new first_start waits for the next load, which moves all keys.
	layout.Rules.FirstStart = layout.Rules.FormerFirstStart
	return layout, nil
}

// compactor is the sweeper that merges equal neighbours.
type compactor struct {
	store     *Store
	progress  func(scdtype.Progress)
	compacted scdtype.Compacted
	merges    []history.Merge
	trim      history.Trim
}

// untrack follows the settings that have stopped tracking a column since the last load.
func (c *compactor) untrack(d *scdtype.Dimension) {
	rules := &c.store.Planner.Rules
	rules.Columns = slices.Clone(rules.Columns)
	for i := c.store.table.Keys; i < len(rules.Columns); i++ {
		column := &rules.Columns[i]
		ignored := slices.ContainsFunc(d.Columns, func(set scdtype.Column) bool {
			return set.Change == scdtype.ChangeIgnore && row.SameName(set.Name, column.Name)
		})
		if column.Role == history.Tracked && (ignored || row.HasName(d.Exclude, column.Name)) {
			column.Role = history.Ignored
		}
	}
}

func (c *compactor) compact(ctx context.Context) (err error) {
	s, book := c.store, c.store.held.Ledger
	list := s.newKeyList()
	defer list.close()
	if err := c.listKeys(ctx, list); err != nil {
		return err
	}
	if err := s.sweep(ctx, list, c, history.Never); err != nil {
		return err
	}
	if c.compacted.Keys > 0 {
		c.compacted.Sealed, err = book.StillUndoable(ctx)
	}
	if err != nil || !s.writes() {
		return err
	}
	if c.compacted.Keys > 0 {
		book.State.CompactedBy = s.run.ID
	}
	if c.compacted.Dropped > 0 && (book.State.Horizon == nil || *book.State.Horizon < *c.trim.Before) {
		book.State.Horizon = c.trim.Before
	}
	if err := book.RecordMerges(ctx, c.merges); err != nil {
		return err
	}
	s.run.Record.Deleted, s.run.Record.Wrote = c.compacted.Merged+c.compacted.Dropped, s.wrote
	return s.Finish(ctx)
}

// listKeys goes through the table, and lists each key that has equal neighbours or an old version.
func (c *compactor) listKeys(ctx context.Context, list *keyList) error {
	s := c.store
	var before history.Version
	listed := false
	return s.table.InOrder(ctx, s.run.Tx, nil, func(v *target.Stored) error {
		c.compacted.Versions++
		if c.compacted.Versions%8192 == 0 {
			c.report(false)
		}
		sameKey := before.Values != nil && s.layout.SameKey(before.Values, v.Values)
		listed = listed && sameKey
		if listed {
			return nil
		}
		listed = c.isOld(&v.Version) || sameKey && before.End == v.Start && s.Planner.Same(before.Values, v.Values)
		before = detached(v)
		if !listed {
			return nil
		}
		return list.addVersion(v)
	})
}

func (c *compactor) report(writing bool) {
	if c.progress != nil {
		c.progress(scdtype.Progress{Rows: c.compacted.Versions, Total: c.store.table.Rows, Writing: writing})
	}
}

func (c *compactor) isOld(v *history.Version) bool {
	return c.trim.Before != nil && v.End <= *c.trim.Before
}

// beginBatch finds out which of the keys' old versions facts point to.
func (c *compactor) beginBatch(ctx context.Context, keys []wantedKey) error {
	s := c.store
	c.report(s.writes())
	if c.trim.Before == nil || !s.held.Ledger.Referenced {
		return nil
	}
	var old pg.Array
	idOf := map[string]int64{}
	for i := range keys {
		stored, err := s.storedOf(&keys[i])
		if err != nil {
			return err
		}
		for _, v := range stored.Versions {
			if c.isOld(&v) {
				surrogateKey := s.table.StoredKey(&v, s.filling.table.Handles)
				old.Add(surrogateKey)
				idOf[string(surrogateKey)] = v.ID
			}
		}
	}
	if err := s.wait(); err != nil {
		return err
	}
	c.trim.InUse = map[int64]bool{}
	return s.ForFacts().Used(ctx, &old, s.writes(), func(key row.Value) { c.trim.InUse[idOf[string(key)]] = true })
}

func (c *compactor) planKey(_ context.Context, _ row.Row, stored *history.Key) (*history.Plan, error) {
	plan, merges := c.store.Planner.Compact(stored, c.trim)
	if len(plan.Deletes) > 0 {
		c.compacted.Keys++
		c.compacted.Merged += int64(len(merges))
		c.compacted.Dropped += int64(len(plan.Deletes) - len(merges))
	}
	if c.store.writes() {
		c.merges = append(c.merges, merges...)
	}
	return plan, nil
}
