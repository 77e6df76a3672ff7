package facts

import (
	"cmp"
	"context"
	"slices"

	"github.com/dimload/dimload/internal/engine/run"
	"github.com/dimload/dimload/internal/engine/schema"
	"github.com/dimload/dimload/internal/engine/spill"
	"github.com/dimload/dimload/internal/postgres/target"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/scdtype"
)

// exampleKeys is how many facts a brake's message names.
const exampleKeys = 5

// deletion gathers the facts that a load is to delete.
type deletion struct {
	run     *run.Run
	layout  *schema.Layout
	options scdtype.Options
	// keys has them packed, and brake counts and names them.
	keys   spill.Log
	brake  scdtype.BrakeError
	sample []scdtype.KeyChange
}

func (l *loader) newDeletion(r *run.Run, in *run.Input) deletion {
	return deletion{
		run: r, layout: in.Layout, options: l.options,
		brake: scdtype.BrakeError{
			Load: "the load", Facts: true, Brake: scdtype.BrakeMissing,
			Limit: cmp.Or(l.fact.MaxMissing, scdtype.DefaultMaxMissing),
		},
	}
}

// eachStored calls f with the key of each fact in the table: as intake.Row has it, and packed.
func (d *deletion) eachStored(ctx context.Context, t *table, f func(key, packed []byte) error) error {
	var key, packed []byte
	return t.sql.AllKeys(ctx, d.run.Tx, func(values row.Row) error {
		key = schema.Shorten(d.layout.AppendKey(key[:0], values), 0)
		packed = values.Pack(packed[:0])
		return f(key, packed)
	})
}

func (d *deletion) unpack(packed []byte) row.Row {
	key := make(row.Row, d.layout.Table.Keys)
	key.Unpack(packed)
	return key
}

// add notes a fact by its packed key.
func (d *deletion) add(packed []byte) error {
	d.brake.Keys++
	if len(d.brake.Examples) < exampleKeys {
		d.brake.Examples = append(d.brake.Examples, d.layout.DescribeKey(d.unpack(packed)))
	}
	if d.options.DryRun && len(d.sample) < run.SampleKeys {
		d.sample = append(d.sample, run.DescribeChange("removed", nil, d.unpack(packed), nil, nil))
	}
	_, err := d.keys.Append(packed)
	return err
}

// apply deletes the facts, unless they are too many of those that were stored before the load.
func (d *deletion) apply(ctx context.Context, t *table, stored int64, result *scdtype.Result) error {
	brake := d.brake
	brake.InForce = stored
	if !d.options.AllowMissing && (brake.Brake == scdtype.BrakeEmpty || brake.Keys > brake.Limit.Allows(stored)) {
		return &brake
	}
	result.Deleted = brake.Keys
	if d.options.DryRun {
		sample := slices.Concat(result.Sample, d.sample)
		result.Sample = sample[:min(len(sample), run.SampleKeys)]
		return nil
	}
	return d.keys.InBatches(d.run.Memory.BatchRows(), func(records [][]byte) error {
		var keys target.Keys
		for i, record := range records {
			keys.Add(i, d.unpack(record))
		}
		return t.sql.Delete(ctx, d.run.Tx, &keys, int64(len(records)))
	})
}
