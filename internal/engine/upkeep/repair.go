package upkeep

import (
	"context"
	"encoding/binary"
	"slices"
	"strconv"

	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/engine/run"
	"github.com/dimload/dimload/internal/engine/schema"
	"github.com/dimload/dimload/internal/engine/spill"
	"github.com/dimload/dimload/internal/postgres/ledger"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/internal/postgres/target"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/scdtype"
)

// Repair mends a table's bounds, flags, numbers and surrogate keys. A sound table gets no run.
func Repair(
	ctx context.Context, db *pg.Database, d *scdtype.Dimension, o scdtype.RepairOptions,
) (scdtype.Repaired, error) {
	if err := d.Validate(); err != nil {
		return scdtype.Repaired{Dimension: d.Name}, err
	}
	job := run.Job{
		Name: d.Name, Kind: ledger.KindRepair, Table: d.TableName(),
		LockTimeout: o.LockTimeout, Memory: run.MemoryOf(o.Memory),
	}
	proceed := func(plan scdtype.Repaired) bool {
		return plan.Mended+plan.Rekeyed > 0 && (o.Confirm == nil || o.Confirm(plan))
	}
	return planThenWrite(job, proceed, func(job run.Job) (scdtype.Repaired, error) { return repair(ctx, db, job, d) })
}

func repair(ctx context.Context, db *pg.Database, job run.Job, d *scdtype.Dimension) (scdtype.Repaired, error) {
	m := &mender{repaired: scdtype.Repaired{Dimension: d.Name}}
	id, err := run.Do(ctx, db, job, func(ctx context.Context, r *run.Run) (err error) {
		m.run = r
		m.layout, err = r.StoredLayout(ctx, r.Table, schema.OfDimension(d), schema.Show)
		if err != nil {
			return err
		}
		m.clock = m.layout.Clock(d.Location())
		strays, err := m.layout.Table.Strays(ctx, r.Tx)
		if err != nil {
			return err
		}
		m.repaired.Rekeyed = int64(len(strays))
		if job.Mode != run.Write {
			return m.survey(ctx, func([]history.Version) error { return nil })
		}
		return m.write(ctx, strays)
	})
	m.repaired.RunID = id
	return m.repaired, err
}

// mender is one pass of a repair.
type mender struct {
	run      *run.Run
	layout   *schema.Layout
	clock    history.Clock
	repaired scdtype.Repaired
	// rekeyed has, for each surrogate key that the repair has issued, the one that it replaced.
	rekeyed map[string]*string
	// mendedOnly counts the mended versions that have kept their surrogate keys.
	mendedOnly int64
}

// survey goes through the table, counts what needs mending, and calls damaged with each such key's versions.
func (m *mender) survey(ctx context.Context, damaged func([]history.Version) error) error {
	var versions []history.Version
	hasNewKey := false
	endKey := func() error {
		updates := m.mend(versions)
		m.describe(updates)
		if len(updates) == 0 && !hasNewKey {
			return nil
		}
		return damaged(versions)
	}
	err := m.layout.Table.InOrder(ctx, m.run.Tx, nil, func(stored *target.Stored) error {
		if len(versions) > 0 && !m.layout.SameKey(versions[0].Values, stored.Values) {
			if err := endKey(); err != nil {
				return err
			}
			versions, hasNewKey = versions[:0], false
		}
		_, isNew := m.rekeyed[stored.SurrogateKey()]
		hasNewKey = hasNewKey || isNew
		versions = append(versions, stored.Detached())
		return nil
	})
	if err != nil {
		return err
	}
	return endKey()
}

// mend leaves a key alone if one of its versions lacks a bound, since nothing says what that should be.
// It also leaves special rows without a key, which are not versions of each other.
func (m *mender) mend(versions []history.Version) []history.Update {
	lacksBound := func(v history.Version) bool { return v.Start == history.Never || v.End == target.Endless }
	isKeyless := func(v history.Version) bool { return v.IsKeyless(m.layout.Table.Keys) }
	if slices.ContainsFunc(versions, lacksBound) || slices.ContainsFunc(versions, isKeyless) {
		return nil
	}
	return m.layout.Rules.Mend(versions)
}

func (m *mender) describe(updates []history.Update) {
	m.repaired.Mended += int64(len(updates))
	table := m.layout.Table
	for _, u := range updates[:min(len(updates), run.SampleKeys-len(m.repaired.Sample))] {
		columns := make([]row.Column, len(table.Values))
		for i, c := range table.Values {
			columns[i] = c.Column
		}
		change := run.DescribeChange("changed", columns, u.Old.Values[:table.Keys], u.Old.Values, u.New.Values)
		if u.New.End != u.Old.End {
			end := scdtype.ValueChange{Column: table.End.Name, Old: m.endText(u.Old.End), New: m.endText(u.New.End)}
			change.Values = slices.Insert(change.Values, 0, end)
		}
		m.repaired.Sample = append(m.repaired.Sample, change)
	}
}

func (m *mender) endText(end row.Time) *string {
	if end == history.Open {
		return new("open")
	}
	return new(m.clock.Moment(end).String())
}

func (m *mender) write(ctx context.Context, strays []target.Stray) error {
	r, table := m.run, m.layout.Table
	if len(strays) > 0 {
		last, err := table.LastID(ctx, r.Tx, r.Table.Ledger.State.LastVersion, true)
		if err != nil {
			return err
		}
		m.rekeyed, err = table.Rekey(ctx, r.Tx, strays, last)
		if err != nil {
			return err
		}
	}
	store, err := edit(ctx, r, m.layout)
	if err != nil {
		return err
	}
	defer store.Close()
	var damaged spill.Log
	defer damaged.Close()
	err = m.survey(ctx, func(versions []history.Version) error {
		size := binary.LittleEndian.AppendUint64(nil, uint64(bytesInMemory(versions)))
		_, err := damaged.Append(versions[0].Values[:table.Keys].Pack(size))
		return err
	})
	if err != nil {
		return err
	}
	sizeOf := func(record []byte) int { return int(binary.LittleEndian.Uint64(record)) }
	mend := func(records [][]byte) error { return m.writeBatch(ctx, store, records) }
	err = damaged.InWeighedBatches(2*r.Memory.BatchBytes(), sizeOf, mend)
	if err != nil {
		return err
	}
	if len(strays) > 0 {
		store.NoteWrite()
	}
	r.Record.Changed, r.Record.Wrote = m.mendedOnly+m.repaired.Rekeyed, store.Wrote()
	return store.Finish(ctx)
}

// bytesInMemory estimates what versions take while they are mended.
func bytesInMemory(versions []history.Version) (bytes int) {
	const perVersion, perValue = 200, 24
	for _, v := range versions {
		bytes += perVersion
		for _, value := range v.Values {
			bytes += perValue + len(value)
		}
	}
	return bytes
}

// writeBatch mends some keys, each of which is a packed row that follows its size.
func (m *mender) writeBatch(ctx context.Context, store editing, packed [][]byte) error {
	var wanted target.Keys
	for i, record := range packed {
		key := make(row.Row, store.table.Keys)
		key.Unpack(record[8:])
		wanted.Add(i, key)
	}
	versions, cells := make([][]history.Version, len(packed)), make([][]history.Cell, len(packed))
	handles := map[int64]string{}
	err := store.table.ByKeyFrom(ctx, m.run.Tx, &wanted, history.Never, func(i int, stored *target.Stored) error {
		versions[i] = append(versions[i], stored.Detached())
		handles[stored.ID] = stored.SurrogateKey()
		if former, isNew := m.rekeyed[stored.SurrogateKey()]; isNew {
			cells[i] = append(cells[i], history.Cell{Column: ledger.CellSurrogateKey, Version: new(stored.ID), Value: former})
		}
		return nil
	})
	if err != nil {
		return err
	}
	var rekeyed []row.Row
	var shared pg.Array
	for i := range packed {
		if len(cells[i]) > 0 {
			rekeyed = append(rekeyed, versions[i][0].Values[:store.table.Keys])
		}
		for _, cell := range cells[i] {
			if cell.Value != nil {
				shared.Add(row.Text(*cell.Value))
			}
		}
		plan := &history.Plan{Updates: m.mend(versions[i])}
		for _, u := range plan.Updates {
			if _, isNew := m.rekeyed[handles[u.Old.ID]]; !isNew {
				m.mendedOnly++
			}
		}
		image := history.Image{Run: m.run.ID, Late: history.Never, Cells: append(cells[i], m.formerCells(plan.Updates)...)}
		plan.Images = []history.Image{image}
		if err := store.AddUpdates(ctx, versions[i][0].Values, plan, handles); err != nil {
			return err
		}
	}
	if err := store.FlushAndWait(ctx); err != nil {
		return err
	}
	return store.Rekeyed(ctx, rekeyed, &shared)
}

// formerCells returns what the updates replace.
func (m *mender) formerCells(updates []history.Update) (cells []history.Cell) {
	for _, u := range updates {
		end := strconv.FormatInt(int64(u.Old.End), 10)
		cells = append(cells, history.Cell{Column: ledger.CellEnd, Version: &u.Old.ID, Value: &end})
		for i, c := range m.layout.Table.Values {
			if name := ledger.CellOfRole[c.Role]; name != "" {
				cells = append(cells, history.Cell{Column: name, Version: &u.Old.ID, Value: u.Old.Values[i].Pointer()})
			}
		}
	}
	return cells
}
