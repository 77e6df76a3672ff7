package reference

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/internal/postgres/target"
	"github.com/dimload/dimload/scd/row"
)

// Dimension is a locked dimension, to which the rows that facts need can be added.
type Dimension struct {
	Tx      pgx.Tx
	Table   *target.Table
	Planner *history.Planner
	// Zone is the zone whose days the table's bounds are, if they are dates.
	Zone *time.Location
	// Add notes the plan for a key, and Flush writes what was noted.
	Add   func(key row.Row, plan *history.Plan) error
	Flush func(context.Context) error

	// unknown means that the unknown row is there.
	unknown bool
	// handles has the surrogate keys by ID, if they are not the same.
	handles map[int64]string
}

func (d *Dimension) add(plan *history.Plan) (int64, error) {
	v := plan.Inserts[0]
	d.remember(v.ID, d.Table.KeyOf(nil, v))
	return v.ID, d.Add(v.Values, plan)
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
	if daily(d.Table) {
		at = midnight(at.Time().In(d.Zone), time.UTC)
	} else if digits := d.Table.Start.Type.Size; digits < 6 {
		at = row.TimeOf(at.Time().Truncate(time.Second))
	}
	return d.add(d.Planner.Placeholder(key, at))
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
		return bound
	}
	return midnight(bound.Time(), d.Zone)
}

// Unknown makes sure of the row with the ID history.UnknownID. Flush writes it.
func (d *Dimension) Unknown(ctx context.Context) error {
	if d.unknown {
		return nil
	}
	var id pg.Array
	id.AddInt(history.UnknownID)
	err := d.Table.ByID(ctx, d.Tx, &id, func(v *target.Stored) error {
		d.remember(v.ID, v.Handle)
		d.unknown = true
		return nil
	})
	if t := d.Table; err == nil && !d.unknown && t.DistributedBy != "" {
		return fmt.Errorf("facts need the unknown row of %s, which Citus cannot hold with NULL in %s; insert it yourself, with 0 in %s and a key that no source has", t, t.DistributedBy, t.SurrogateKey.Name)
	}
	if err == nil && !d.unknown {
		d.unknown = true
		_, err = d.add(d.Planner.Unknown())
	}
	return err
}

// ExplainBare says what to try if a table refuses a placeholder or the unknown row.
func ExplainBare(err error) error {
	if pg.Code(err) == "23502" {
		return fmt.Errorf("%w; a placeholder has only its key, and the unknown row nothing: allow NULL there, or insert a row with the surrogate key 0 yourself and use `unmatched: unknown`", err)
	}
	return err
}
