package facts

import (
	"cmp"
	"context"
	"slices"

	"github.com/dimload/dimload/internal/engine/intake"
	"github.com/dimload/dimload/internal/engine/run"
	"github.com/dimload/dimload/internal/engine/schema"
	"github.com/dimload/dimload/internal/engine/spill"
	"github.com/dimload/dimload/internal/postgres/target"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/scdtype"
)

// exampleKeys is how many facts a brake's message names.
const exampleKeys = 5

// presence finds the stored facts that the source lacks. A nil presence is that of a load which deletes none.
type presence struct {
	run    *run.Run
	input  *run.Input
	loader *loader
	shards run.Shards
	// inSource has the source's keys by shard, and inTable the table's, each followed by its values.
	inSource, inTable spill.Buckets[int]
	// doubtful has the keys of rejected rows that may have been misread, until they prove to be stored.
	doubtful map[string]bool
	// suspended means that a rejected row's key could not be read, so that no fact can be called missing.
	suspended bool

	// missing has the packed keys of the facts to delete.
	missing spill.Log
	// brake counts and names them.
	brake scdtype.BrakeError
}

func (l *loader) newPresence(r *run.Run, in *run.Input) *presence {
	if l.fact.Missing != scdtype.MissingDelete || l.options.Partial || r.Table.Empty {
		return nil
	}
	return &presence{
		run: r, input: in, loader: l, doubtful: map[string]bool{},
		shards: r.Memory.Shards(max(in.ExpectedRows(), r.Table.Catalog.Rows)),
		brake: scdtype.BrakeError{
			Load: "the load", Facts: true, Limit: cmp.Or(l.fact.MaxMissing, scdtype.DefaultMaxMissing),
		},
	}
}

func (p *presence) close() {
	if p != nil {
		p.inSource.Close()
		p.inTable.Close()
		p.missing.Close()
	}
}

// note takes a row of the source. A rejected one keeps its fact too.
func (p *presence) note(r *intake.Row) error {
	switch {
	case p == nil:
		return nil
	case r.Key == nil:
		p.suspended = true
		return nil
	case r.Bad != nil && r.Bad.Doubtful:
		p.doubtful[string(r.Key)] = true
	}
	return p.noteKey(r.Key)
}

func (p *presence) noteKey(key []byte) error { return p.inSource.Append(p.shards.Of(key), key) }

// deleteMissing deletes the facts that the source lacks, once the writer has written those that it has.
func (p *presence) deleteMissing(ctx context.Context, w *writer, result *scdtype.Result) error {
	if p == nil {
		return nil
	}
	stored, err := w.table.sql.Count(ctx, p.run.Tx)
	if err != nil {
		return err
	}
	if w.dry {
		stored += w.inserted
	}
	// If each row of the source is another fact, equal counts show that the table has no more.
	in := p.input
	if in.Unique() && in.Method() != scdtype.MethodWatermark && in.Accepted() == in.Read() && in.Read() == stored {
		return nil
	}
	sourceKeys, err := p.findMissing(ctx, w, result)
	if err != nil {
		return err
	}
	if p.suspended || len(p.doubtful) > 0 {
		result.Sample = slices.DeleteFunc(result.Sample, func(c scdtype.KeyChange) bool { return c.Action == "removed" })
		result.Warnings = append(result.Warnings,
			"the load deleted no missing facts, since the key of a rejected row could not be read")
		return nil
	}
	if err := p.checkBrake(sourceKeys, stored-w.inserted); err != nil {
		return err
	}
	result.Deleted = p.brake.Keys
	if w.dry {
		return nil
	}
	return p.missing.InBatches(p.run.Memory.BatchRows(), func(records [][]byte) error {
		var keys target.Keys
		key := make(row.Row, in.Layout.Table.Keys)
		for i, record := range records {
			key.Unpack(record)
			keys.Add(i, key)
		}
		return w.table.sql.Delete(ctx, p.run.Tx, &keys, int64(len(records)))
	})
}

// findMissing compares the source's keys with the table's, shard by shard. It returns how many the source has.
func (p *presence) findMissing(ctx context.Context, w *writer, result *scdtype.Result) (sourceKeys int, err error) {
	if p.input.Partial() {
		if err := p.input.EachOtherKey(ctx, p.noteKey); err != nil {
			return 0, err
		}
	}
	var record []byte
	err = w.table.sql.AllKeys(ctx, p.run.Tx, func(values row.Row) error {
		key := schema.Shorten(p.input.Layout.AppendKey(record[:0], values), 0)
		delete(p.doubtful, string(key))
		record = values.Pack(row.AppendValue(key, key))
		return p.inTable.Append(p.shards.Of(key), record[len(key):])
	})
	for shard := 0; shard < p.shards.Count && err == nil; shard++ {
		var keys int
		keys, err = p.compareShard(shard, result)
		sourceKeys += keys
	}
	// A row that was deleted, and is back with its old watermark, has no fact.
	comeBack := int64(sourceKeys) > p.brake.InForce-p.brake.Keys
	if comeBack && p.input.Method() == scdtype.MethodWatermark && !p.input.Parts[0].Filtered {
		p.input.ReadAllNext("a fact has come back behind the watermark")
	}
	return sourceKeys, err
}

func (p *presence) compareShard(shard int, result *scdtype.Result) (sourceKeys int, _ error) {
	count, _ := p.inSource.Size(shard)
	inSource := make(map[string]bool, count)
	err := p.inSource.Each(shard, func(key []byte) error {
		inSource[string(key)] = true
		return nil
	})
	if err != nil {
		return 0, err
	}
	key := row.Row{nil}
	return len(inSource), p.inTable.Each(shard, func(record []byte) error {
		p.brake.InForce++
		packed := key.Unpack(record)
		if inSource[string(key[0])] {
			return nil
		}
		p.describe(packed, result)
		_, err := p.missing.Append(packed)
		return err
	})
}

// describe counts a missing fact, and names the first ones.
func (p *presence) describe(packed []byte, result *scdtype.Result) {
	p.brake.Keys++
	if p.brake.Keys > run.SampleKeys {
		return
	}
	key := make(row.Row, p.input.Layout.Table.Keys)
	key.Unpack(packed)
	if len(p.brake.Examples) < exampleKeys {
		p.brake.Examples = append(p.brake.Examples, p.input.Layout.DescribeKey(key))
	}
	if p.loader.options.DryRun && len(result.Sample) < run.SampleKeys {
		result.Sample = append(result.Sample, run.DescribeChange("removed", nil, key, nil, nil))
	}
}

// checkBrake refuses to delete too many of the facts that were stored before the load.
func (p *presence) checkBrake(sourceKeys int, stored int64) error {
	brake := p.brake
	brake.InForce = stored
	switch {
	case p.loader.options.AllowMissing:
		return nil
	case sourceKeys == 0:
		brake.Brake, brake.Limit = scdtype.BrakeEmpty, ""
	case brake.Keys > brake.Limit.Allows(stored):
		brake.Brake = scdtype.BrakeMissing
	default:
		return nil
	}
	return &brake
}
