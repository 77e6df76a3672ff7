package dimension

import (
	"context"
	"fmt"

	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/postgres/ledger"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/scdtype"
)

// A drop folder's file that has changed replaces all that it said before. It is loaded like
// any other, and then its earlier loads are taken back, much as an undo would do.

// findCorrections notes which snapshots are changed files, and the loads that they replace.
func (m *mapping) findCorrections(ctx context.Context) error {
	if len(m.input.Files) == 0 || m.backfill {
		return nil
	}
	book, others := m.run.Table.Ledger, m.run.OtherLoaders(m.input)
	files, err := book.Files(ctx, m.run.Record.Name, others)
	if err != nil {
		return err
	}
	var changed []ledger.FileLoad
	for i, file := range m.input.Files {
		before, loaded := files[file.Name]
		if loaded && before.Digest != file.Digest {
			m.snapshots[i].corrects, m.snapshots[i].formerRows = true, before.Rows
			changed = append(changed, ledger.FileLoad{Name: file.Name, At: m.snapshots[i].at})
		}
	}
	if len(changed) == 0 {
		return nil
	}
	if m.replaced, err = book.LoadsOfFiles(ctx, changed, others); err != nil {
		return err
	}
	if m.input.Layout.Rules.KeepsEarlierValues() {
		m.store.replacing, err = book.Replacing(ctx, m.run.ID, m.replaced)
	}
	return err
}

// fileRows counts the rows of each of the run's files.
func (m *mapping) fileRows() []int64 {
	rows := make([]int64, len(m.input.Files))
	for i := range rows {
		rows[i] = m.snapshots[i].rows
	}
	return rows
}

// lateFrom returns the time of the first snapshot with effective_at that newer loads may have closed keys after, or Open.
// One that only runs again is not late.
func (m *mapping) lateFrom() row.Time {
	if !m.input.Layout.Rules.Dated || m.commits != nil || m.dimension.Missing != scdtype.MissingClose {
		return history.Open
	}
	for _, s := range m.snapshots {
		if s.at < m.run.Table.Ledger.LastLoad && (!s.rerun || s.corrects) {
			return s.at
		}
	}
	return history.Open
}

// reconcile takes back what the run's changed files no longer say. After a late
// snapshot, it also leaves each key absent or present as the newer loads found it.
func (m *mapping) reconcile(ctx context.Context, result *scdtype.Result) error {
	late := m.lateFrom()
	if len(m.replaced) == 0 && late == history.Open {
		return nil
	}
	if err := m.store.settle(); err != nil {
		return err
	}
	// The facts follow each step, since a key's two changes cannot be told apart afterwards.
	if err := m.store.repointer.Repoint(ctx, m.store.ForFacts()); err != nil {
		return err
	}
	m.store.replacing = nil
	past, err := m.run.Table.Ledger.PlanCorrection(ctx, m.run.ID, m.replaced, late, m.store.journal)
	if err != nil {
		return err
	}
	u := &undoer{store: m.store, past: past, undone: new(scdtype.Undone), sample: sample{layout: m.input.Layout}}
	if err := u.sweep(ctx); err != nil {
		return err
	}
	// The counts are of the rows that were read, so they do not show this.
	if moved := u.undone.Restored + u.undone.Added; moved > 0 && len(m.replaced) > 0 {
		const warning = "files that had been loaded have changed, and taking back what they said changed %d of the versions; " +
			"`dimload undo` takes that back"
		result.Warnings = append(result.Warnings, fmt.Sprintf(warning, moved))
	}
	return nil
}
