package mapping

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/dimload/dimload/internal/engine/intake"
	"github.com/dimload/dimload/internal/engine/spill"
	"github.com/dimload/dimload/internal/postgres/pg"
)

// change is a row that the router kept for the rules.
type change struct {
	slot, load int
	// dropped stands for a row that repeated the key's last one, and has no values.
	dropped bool
	// unordered means that nothing orders this row after the key's earlier ones.
	unordered bool
	row       intake.Row
}

func (c *change) encode(dst []byte) []byte {
	flags := byte(0)
	if c.dropped {
		flags |= 1
	}
	if c.unordered {
		flags |= 2
	}
	dst = binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(dst, uint32(c.slot)), uint32(c.load))
	return c.row.Encode(append(dst, flags))
}

func (c *change) decode(record []byte) {
	c.slot, c.load = int(binary.LittleEndian.Uint32(record)), int(binary.LittleEndian.Uint32(record[4:]))
	c.dropped, c.unordered = record[8]&1 != 0, record[8]&2 != 0
	c.row.Decode(record[9:])
}

// changes holds the kept rows until each key's are all known, since a later row
// can show an earlier one to be a replay. Most sources have one row per key, so
// a single load also writes them at once, behind a savepoint, and takes that
// back at the first key that repeats.
type changes struct {
	*pass
	log    spill.Log
	record []byte
	// streaming means that every change so far has gone to the writer.
	streaming bool
	writer    *writer
}

// keep takes a change, whose key this load has had before if repeat is set.
func (c *changes) keep(ctx context.Context, kept change, b base, repeat bool) error {
	c.record = kept.encode(c.record[:0])
	if !c.streaming || !c.unique {
		if _, err := c.log.Append(c.record); err != nil {
			return err
		}
	}
	switch {
	case !c.streaming:
		return nil
	case repeat && c.unique:
		return errors.New("the source repeats a key that its catalog says is unique; reindex it")
	case repeat:
		return c.retract(ctx, nil)
	}
	c.writer.add(c.record)
	if err := c.writer.endKey(ctx, kept.slot, b, true); err != nil {
		return c.retract(ctx, err)
	}
	return nil
}

// retract stops streaming. A cause that may lie in a row which a later one
// replaces is forgotten: if it is real, writing the changes meets it again.
func (c *changes) retract(ctx context.Context, cause error) error {
	if err := c.writer.abandon(); cause == nil {
		cause = err
	}
	if _, late := errors.AsType[*lateError](cause); cause != nil && (c.unique || !late && !isDataFault(cause)) {
		return cause
	}
	c.streaming, c.writer = false, nil
	c.prepared = false
	c.resetEffects()
	return c.Keeper.Retract(ctx)
}

func isDataFault(err error) bool {
	code := pg.Code(err)
	return code != "" && (code[:2] == "22" || code[:2] == "23")
}

// placed is where a key's change lies in the log.
type placed struct {
	offset     int64
	slot, size uint32
}

// finish hands the writer every key that it does not have yet, with its changes in order.
func (c *changes) finish(ctx context.Context) error {
	var index []placed
	if !c.streaming {
		if err := c.prepare(ctx); err != nil {
			return err
		}
		c.writer = c.newWriter(ctx)
		err := c.log.Each(func(record []byte, at spill.Place) error {
			index = append(index, placed{at.Offset, binary.LittleEndian.Uint32(record), at.Size})
			return nil
		})
		if err != nil {
			return err
		}
		slices.SortFunc(index, func(a, b placed) int { return cmp.Or(cmp.Compare(a.slot, b.slot), cmp.Compare(a.offset, b.offset)) })
	}
	for slot := range c.dirty.EachSet() {
		if c.streaming && c.saw[0].Contains(uint32(slot)) {
			continue
		}
		for ; len(index) > 0 && uint(index[0].slot) == slot; index = index[1:] {
			var err error
			if c.record, err = c.log.Read(c.record[:0], spill.Place{Offset: index[0].offset, Size: index[0].size}); err != nil {
				return err
			}
			c.writer.add(c.record)
		}
		if err := c.writer.endKey(ctx, int(slot), c.cache.baseAt(int(slot)), false); err != nil {
			return err
		}
	}
	return c.writer.finish(ctx)
}

func (c *changes) close() {
	if c.writer != nil {
		_ = c.writer.abandon() // the run has its error already, or the writer has finished
	}
	c.log.Close()
}
