package facts

import (
	"context"

	"github.com/dimload/dimload/internal/engine/intake"
	"github.com/dimload/dimload/internal/engine/run"
	"github.com/dimload/dimload/internal/engine/spill"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/scdtype"
)

// presence finds the stored facts that the source lacks. A nil presence is that of a load which deletes none.
type presence struct {
	run    *run.Run
	input  *run.Input
	shards run.Shards
	// inSource has the source's keys by shard, and inTable the table's, each followed by its values.
	inSource, inTable spill.Buckets[int]
	// doubtful has the keys of rejected rows that may have been misread, until they prove to be stored.
	doubtful map[string]bool
	// suspended means that a rejected row's key could not be read, so that no fact can be called missing.
	suspended bool

	deletion deletion
	// inForce counts the table's facts.
	inForce int64
}

func (l *loader) newPresence(r *run.Run, in *run.Input) *presence {
	if l.fact.Missing != scdtype.MissingDelete || l.options.Partial || r.Table.Empty {
		return nil
	}
	return &presence{
		run: r, input: in, deletion: l.newDeletion(r, in), doubtful: map[string]bool{},
		shards: r.Memory.Shards(max(in.ExpectedRows(), r.Table.Catalog.Rows)),
	}
}

func (p *presence) close() {
	if p != nil {
		p.inSource.Close()
		p.inTable.Close()
		p.deletion.keys.Close()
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

// finish deletes the facts that the source lacks, once the writer has written those that it has.
func (p *presence) finish(ctx context.Context, w *writer, result *scdtype.Result) error {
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
	sourceKeys, err := p.findMissing(ctx, w)
	if err != nil {
		return err
	}
	if p.suspended || len(p.doubtful) > 0 {
		result.Warnings = append(result.Warnings,
			"the load deleted no missing facts, since the key of a rejected row could not be read")
		return nil
	}
	if sourceKeys == 0 {
		p.deletion.brake.Brake, p.deletion.brake.Limit = scdtype.BrakeEmpty, ""
	}
	return p.deletion.apply(ctx, w.table, stored-w.inserted, result)
}

// findMissing compares the source's keys with the table's, shard by shard. It returns how many the source has.
func (p *presence) findMissing(ctx context.Context, w *writer) (sourceKeys int, err error) {
	if p.input.Partial() {
		if err := p.input.EachOtherKey(ctx, p.noteKey); err != nil {
			return 0, err
		}
	}
	var record []byte
	err = p.deletion.eachStored(ctx, w.table, func(key, packed []byte) error {
		p.inForce++
		delete(p.doubtful, string(key))
		record = append(row.AppendValue(record[:0], key), packed...)
		return p.inTable.Append(p.shards.Of(key), record)
	})
	for shard := 0; shard < p.shards.Count && err == nil; shard++ {
		var keys int
		keys, err = p.compareShard(shard)
		sourceKeys += keys
	}
	// A row that was deleted, and is back with its old watermark, has no fact.
	comeBack := int64(sourceKeys) > p.inForce-p.deletion.brake.Keys
	if comeBack && p.input.Method() == scdtype.MethodWatermark && !p.input.Parts[0].Filtered {
		p.input.ReadAllNext("a fact has come back behind the watermark")
	}
	return sourceKeys, err
}

func (p *presence) compareShard(shard int) (sourceKeys int, _ error) {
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
		packed := key.Unpack(record)
		if inSource[string(key[0])] {
			return nil
		}
		return p.deletion.add(packed)
	})
}
