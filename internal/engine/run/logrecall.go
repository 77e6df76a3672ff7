package run

import (
	"context"
	"slices"

	"github.com/dimload/dimload/internal/engine/capture"
	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/engine/mask"
	"github.com/dimload/dimload/internal/postgres/target"
	"github.com/dimload/dimload/scd/row"
)

// recaller finds the long values that the log leaves out in the active versions.
// It gives none from a version that may not be the source's last row of its key.
type recaller struct {
	*Input
	run        *Run
	keyColumns []int
	// rejected has the keys of rejected rows, once they have been read.
	rejected map[string]bool
}

func (in *Input) recall(r *Run) capture.Recall {
	c := &recaller{Input: in, run: r, keyColumns: in.Layout.Inputs[0][:in.Layout.Table.Keys]}
	rewritten := in.wasRewritten(r.Table.Ledger.State.Bookmark)
	goesFirst := func(column int) bool { return rewritten && in.followsSource(column) }
	return capture.Recall{Find: c.find, IsMasked: in.isMasked, GoesFirst: goesFirst}
}

// knows reports whether the active versions can tell anything of a column.
func (c *recaller) knows(column int) bool {
	// Another run may have written them, or `where` may have left them behind.
	mayLag := c.run.Table.Ledger.State.Bookmark.Obstacle != "" || c.Parts[0].Filtered && !c.sources.NeedsKeys
	isAltered := func(column int) bool { return c.plainAt(column) < 0 }
	if c.storedAt(column) < 0 || mayLag || c.run.Table.Empty || slices.ContainsFunc(c.keyColumns, isAltered) {
		return false
	}
	// A column that does not follow the source may keep its value, but nothing may be computed from that.
	return c.followsSource(column) || !c.Parts[0].Computed
}

func (c *recaller) find(ctx context.Context, column int, rows []row.Row, found func(int, row.Value) error) (err error) {
	if !c.knows(column) {
		return nil
	}
	if c.rejected == nil {
		if c.rejected, err = c.run.Table.Ledger.RejectedKeys(ctx); err != nil {
			return err
		}
	}
	keys := c.keysOf(rows)
	newest, err := c.newestVersions(ctx, keys)
	if err != nil {
		return err
	}
	return c.Layout.Table.ActiveByKey(ctx, c.run.Tx, keys, func(n int, v *target.Stored) error {
		isRejected := c.rejected[string(c.Layout.AppendKey(nil, v.Values))]
		if isRejected || v.ID < newest[n] || !c.isVersionOf(v, rows[n]) {
			return nil
		}
		return found(n, v.Values[c.storedAt(column)])
	})
}

func (c *recaller) keysOf(rows []row.Row) *target.Keys {
	var keys target.Keys
	key := make(row.Row, len(c.keyColumns))
	for n, values := range rows {
		for i, column := range c.keyColumns {
			key[i] = values[column]
		}
		keys.Add(n, key)
	}
	return &keys
}

// newestVersions returns the ID of the version that each key got last, where an
// effective_at may have put that before the active one.
func (c *recaller) newestVersions(ctx context.Context, keys *target.Keys) (map[int]int64, error) {
	newest := map[int]int64{}
	if c.sources.Settings.EffectiveAt == "" {
		return newest, nil
	}
	return newest, c.Layout.Table.ByKey(ctx, c.run.Tx, keys, func(n int, v *target.Stored) error {
		newest[n] = max(newest[n], v.ID)
		return nil
	})
}

// isVersionOf reports whether a version was made from the row with a replica identity, and not from another of its key.
func (c *recaller) isVersionOf(v *target.Stored, identity row.Row) bool {
	for column, value := range identity {
		at := c.plainAt(column)
		if value != nil && at >= 0 && !slices.Contains(c.keyColumns, column) && !value.Equal(v.Values[at]) {
			return false
		}
	}
	return true
}

// storedAt returns where the table has a source's column as the source has it, or its hash. It is -1 otherwise.
func (in *Input) storedAt(column int) int {
	if column < 0 {
		return -1
	}
	part, l := in.Parts[0], in.Layout
	at := slices.Index(l.Inputs[0], column)
	switch {
	case at < 0 || in.isComputed(column):
		return -1
	case in.isMasked(column):
		// The row has NULL in place of the value until its hash is put in.
		stored := l.Table.Column(l.Table.Values[at].Name)
		if part.Computed || stored == nil || stored.NotNull {
			return -1
		}
	case !part.Columns[column].Type.Widens(l.Table.Values[at].Type):
		return -1
	}
	return at
}

// plainAt is like storedAt, but is -1 for a masked column.
func (in *Input) plainAt(column int) int {
	if in.isMasked(column) {
		return -1
	}
	return in.storedAt(column)
}

// followsSource reports whether a column is stored, and each new value of it reaches the active version.
func (in *Input) followsSource(column int) bool {
	at := in.storedAt(column)
	if at < 0 {
		return false
	}
	role := in.Layout.Table.Values[at].Role
	return role != history.Fixed && role != history.Ignored
}

// isComputed reports whether a column comes from an expression or a lookup. Only those have a format of their own.
func (in *Input) isComputed(column int) bool {
	if column < 0 {
		return false
	}
	_, hasFormat := in.Parts[0].Formats[in.Parts[0].Columns[column].Name]
	return hasFormat
}

func (in *Input) isMasked(column int) bool {
	return mask.Find(in.Layout.Masks, slices.Index(in.Layout.Inputs[0], column)) != nil
}
