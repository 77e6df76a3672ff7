package reference

import (
	"context"
	"fmt"
	"time"

	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/engine/run"
	"github.com/dimload/dimload/internal/postgres/ledger"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/internal/postgres/target"
	"github.com/dimload/dimload/scd/row"
)

// Writer writes the rows that are added to a dimension.
type Writer interface {
	// Add notes the plan for a key.
	Add(key row.Row, plan *history.Plan) error
	// Flush starts to write what was noted.
	Flush(context.Context) error
}

// Dimension is a locked dimension, to which the rows that facts need can be added.
type Dimension struct {
	Run     *run.Run
	Table   *target.Table
	Ledger  *ledger.Table
	Erased  *run.Erased
	Planner *history.Planner
	// Zone is the zone whose days the table's bounds are, if they are dates.
	Zone   *time.Location
	Writer Writer

	// unknown means that the unknown row is there, and rowZeroHasKey that its natural key is not NULL.
	unknown, rowZeroHasKey bool
	// handles has the surrogate keys by ID, if they are not the same.
	handles   map[int64]string
	withdrawn withdrawn
}

func (d *Dimension) add(plan *history.Plan) (int64, error) {
	v := plan.Inserts[0]
	d.remember(v.ID, d.Table.KeyOf(nil, v))
	return v.ID, d.Writer.Add(v.Values, plan)
}

func (d *Dimension) remember(id int64, handle row.Value) {
	if d.Table.Numbered() {
		return
	}
	if d.handles == nil {
		d.handles = map[int64]string{}
	}
	d.handles[id] = string(handle)
}

func (d *Dimension) infer(key row.Row, at row.Time) (int64, error) {
	at = d.wallClock().Exact(at)
	if daily(d.Table) {
		at = midnight(at.Time().In(d.Zone), time.UTC)
	} else if digits := d.Table.Start.Type.Size; digits < 6 {
		at = row.TimeOf(at.Time().Truncate(time.Second))
	}
	return d.add(d.Planner.Placeholder(key, at))
}

func (d *Dimension) wallClock() history.Clock {
	return history.Clock{Zone: d.Table.WallClock, Wall: d.Table.WallClock != nil}
}

func daily(t *target.Table) bool {
	return t.Start.Type.Kind == row.KindDate || t.End.Type.Kind == row.KindDate
}

func midnight(day time.Time, zone *time.Location) row.Time {
	return row.TimeOf(time.Date(day.Year(), day.Month(), day.Day(), 0, 0, 0, 0, zone))
}

// instant returns the moment that one of the table's bounds stands for.
func (d *Dimension) instant(bound row.Time) row.Time {
	if !daily(d.Table) || bound == history.Never || bound == history.Open {
		return d.wallClock().Moment(bound)
	}
	return midnight(bound.Time(), d.Zone)
}

// HasUnknown reports whether the table has the row with the ID history.UnknownID.
func (d *Dimension) HasUnknown(ctx context.Context) (bool, error) {
	if d.unknown {
		return true, nil
	}
	if err := d.Run.Writes.Wait(); err != nil {
		return false, err
	}
	var id pg.Array
	id.AddInt(history.UnknownID)
	err := d.Table.ByID(ctx, d.Run.Tx, &id, func(v *target.Stored) error {
		d.remember(v.ID, v.Handle)
		d.unknown, d.rowZeroHasKey = true, !Blank(v.Values[:d.Table.Keys])
		return nil
	})
	return d.unknown, err
}

// Unknown makes sure of the unknown row, and returns its surrogate key. Flush writes it.
func (d *Dimension) Unknown(ctx context.Context) (row.Value, error) {
	exists, err := d.HasUnknown(ctx)
	switch t := d.Table; {
	case err == nil && d.rowZeroHasKey && d.Ledger.State.RowZeroShownBy != 0:
		err = fmt.Errorf("facts need the unknown row of %s, but its surrogate key 0 is that of a source's key; "+
			"give that version another %s, in the facts too", t, t.SurrogateKey.Name)
	case err != nil || exists:
	case t.DistributedBy != "":
		err = fmt.Errorf("facts need the unknown row of %s, which Citus cannot hold with NULL in %s; "+
			"insert it yourself, with 0 in %s and a key that no source has", t, t.DistributedBy, t.SurrogateKey.Name)
	default:
		d.unknown = true
		d.Ledger.State.UnknownRows++
		_, err = d.add(d.Planner.Unknown())
	}
	return d.surrogateKey(history.UnknownID), err
}

// appendSurrogateKey appends the surrogate key of a version that the Dimension has read or made.
func (d *Dimension) appendSurrogateKey(dst []byte, id int64) row.Value {
	if d.Table.Numbered() {
		return d.Table.AppendKey(dst, id)
	}
	return append(dst, d.handles[id]...)
}

func (d *Dimension) surrogateKey(id int64) row.Value { return d.appendSurrogateKey(nil, id) }

// describe returns what facts need to know of a version, whose key has the given number.
func (d *Dimension) describe(slot int, v *target.Stored) version {
	d.remember(v.ID, v.Handle)
	return version{start: d.instant(v.Start), id: v.ID, slot: int32(slot), empty: v.End <= v.Start}
}

// Flush writes the placeholders and the unknown row that have been added, and waits for the server.
func (d *Dimension) Flush(ctx context.Context) error {
	const notNullViolation = "23502"
	err := d.Writer.Flush(ctx)
	if err == nil {
		err = d.Run.Writes.Wait()
	}
	if pg.Code(err) == notNullViolation {
		return fmt.Errorf("%w; a placeholder and the unknown row have NULL in their columns: allow that, "+
			"or insert a row with the surrogate key 0 yourself and use `unmatched: unknown`", err)
	}
	return err
}
