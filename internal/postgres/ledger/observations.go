package ledger

import (
	"context"
	"errors"
	"fmt"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/jackc/pgx/v5"

	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/row"
)

// Loads of one table see nearly the same versions, so each stores only its
// difference from the load before it in a chain. A new chain starts when that
// saves nothing, or when the old one has grown slow to read.
const (
	chainLoads = 1000
	chainBytes = 8 // times the size of one whole set
)

type chain struct {
	id           int64
	head         history.Marks
	loads, bytes int
}

// AddObservations stores what each load of a run saw.
func (t *Table) AddObservations(ctx context.Context, loads []history.Snapshot) error {
	if len(loads) == 0 {
		return nil
	}
	id, c, err := t.lastChain(ctx, size(loads[0].Seen))
	if err != nil {
		return err
	}
	var batch pgx.Batch
	for _, load := range loads {
		id++
		versions, events := encode(load.Seen.Versions), encode(load.Seen.Events)
		whole := len(versions) + len(events)
		if c != nil && c.loads < chainLoads && c.bytes < chainBytes*whole {
			dv, de := encode(roaring64.Xor(c.head.Versions, load.Seen.Versions)), encode(roaring64.Xor(c.head.Events, load.Seen.Events))
			if len(dv)+len(de) < whole {
				versions, events = dv, de
			}
		}
		if len(versions)+len(events) == whole {
			c = &chain{id: id}
		}
		c.head, c.loads, c.bytes = load.Seen, c.loads+1, c.bytes+len(versions)+len(events)
		batch.Queue(`insert into dimload.observations (versions, events, table_id, id, run_id, at, feed, complete, chain, size)
			values ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)`,
			versions, events, t.ID, id, load.Run, load.At.String(), load.Dated, load.Complete, c.id, size(load.Seen))
	}
	return pg.Explain(t.tx.SendBatch(ctx, &batch).Close())
}

// LoadTimes returns the times of the loads that stand, from a time on and in order.
func (t *Table) LoadTimes(ctx context.Context, from row.Time) (times []row.Time, err error) {
	if from > t.LastLoad {
		return nil, nil
	}
	err = t.scan(ctx, "select distinct at from dimload.observations where table_id = $1 and not undone and at >= $2 order by 1",
		[][]byte{from.Append(nil)}, 1, 1, func(r row.Row) error {
			times = append(times, pg.BinaryTime(r[0]))
			return nil
		})
	return times, err
}

func size(m history.Marks) int64 {
	return int64(m.Versions.GetCardinality() + m.Events.GetCardinality())
}

// lastChain returns the last ID, and the recent chain of about the given size if
// there is one, so that small loads between full ones do not break theirs.
func (t *Table) lastChain(ctx context.Context, size int64) (last int64, c *chain, err error) {
	err = t.scan(ctx, `
		with recent as (select id, chain, size from dimload.observations where table_id = $1 order by id desc limit 5000)
		select top.id, o.chain, o.versions, o.events from (select max(id) as id from recent having count(*) > 0) top
		left join lateral (select chain from recent where size between $2::bigint / 2 and $2::bigint * 2 order by id desc limit 1) near on true
		left join dimload.observations o on o.table_id = $1 and o.id >= near.chain and o.chain = near.chain`,
		[][]byte{fmt.Append(nil, size)}, 4, 4, func(r row.Row) error {
			if last = pg.BinaryInt(r[0]); r[1] == nil {
				return nil
			}
			if c == nil {
				c = &chain{id: pg.BinaryInt(r[1]), head: history.NewMarks()}
			}
			delta, err := decodeMarks(r[2], r[3])
			c.head.Versions.Xor(delta.Versions)
			c.head.Events.Xor(delta.Events)
			c.loads, c.bytes = c.loads+1, c.bytes+len(r[2])+len(r[3])
			return err
		})
	return last, c, err
}

// encode returns a set's stored form, which is NULL for an empty one.
func encode(set *roaring64.Bitmap) []byte {
	if set.IsEmpty() {
		return nil
	}
	set.RunOptimize()
	data, _ := set.ToBytes() // it writes to memory
	return data
}

func decode(data []byte) (*roaring64.Bitmap, error) {
	set := roaring64.New()
	if data == nil {
		return set, nil
	}
	if err := set.UnmarshalBinary(data); err != nil {
		return roaring64.New(), fmt.Errorf("a bitmap in the dimload schema is damaged: %s", err.Error())
	}
	return set, nil
}

func decodeMarks(versions, events []byte) (history.Marks, error) {
	v, versionsErr := decode(versions)
	e, eventsErr := decode(events)
	return history.Marks{Versions: v, Events: e}, errors.Join(versionsErr, eventsErr)
}
