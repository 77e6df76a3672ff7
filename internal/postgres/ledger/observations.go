package ledger

import (
	"context"
	"errors"
	"fmt"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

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
	id int64
	// head is what its last load saw.
	head         history.Marks
	loads, bytes int
}

// encodedMarks is the stored form of history.Marks.
type encodedMarks struct{ versions, events []byte }

func encodeMarks(m history.Marks) encodedMarks {
	return encodedMarks{encode(m.Versions), encode(m.Events)}
}

func (m encodedMarks) size() int { return len(m.versions) + len(m.events) }

// add appends a load to the chain, or begins a new chain with it, and returns what to store.
func (c *chain) add(id int64, seen history.Marks) encodedMarks {
	stored := encodeMarks(seen)
	difference := stored
	if c.loads > 0 && c.loads < chainLoads && c.bytes < chainBytes*stored.size() {
		difference = encodeMarks(history.Marks{
			Versions: roaring64.Xor(c.head.Versions, seen.Versions),
			Events:   roaring64.Xor(c.head.Events, seen.Events),
		})
	}
	if difference.size() < stored.size() {
		stored = difference
	} else {
		*c = chain{id: id}
	}
	c.head = seen
	c.loads++
	c.bytes += stored.size()
	return stored
}

// AddObservations stores what each load of a run saw, along with its record.
func (t *Table) AddObservations(ctx context.Context, loads []history.Snapshot) error {
	if len(loads) == 0 {
		return nil
	}
	id, c, err := t.lastChain(ctx, size(loads[0].Seen))
	if err != nil {
		return err
	}
	const insert = `insert into dimload.observations
		(versions, events, table_id, id, run_id, at, feed, complete, chain, size)
		values ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)`
	for _, load := range loads {
		id++
		stored := c.add(id, load.Seen)
		t.deferred.Queue(insert, stored.versions, stored.events,
			t.ID, id, load.Run, load.At.String(), load.Dated, load.Complete, c.id, size(load.Seen))
	}
	return nil
}

// AddLoggedLoad is AddObservations for a run that reads a log.
func (t *Table) AddLoggedLoad(load history.Snapshot) { t.queueLoggedLoad(0, load) }

// queueLoggedLoad stores such a load under an ID, or for 0 under the next. It shares no versions with the load before it,
// so it is a chain by itself. Its size of -1 keeps later loads from joining that, since it may be merged with others.
func (t *Table) queueLoggedLoad(id int64, load history.Snapshot) {
	stored := encodeMarks(load.Seen)
	t.deferred.Queue(`insert into dimload.observations
			(versions, events, table_id, id, run_id, at, feed, complete, chain, size)
		select $1, $2, $3, id, $5, $6, true, false, id, -1 from coalesce(nullif($4::bigint, 0),
			(select id + 1 from dimload.observations where table_id = $3 order by id desc limit 1), 1) id`,
		stored.versions, stored.events, t.ID, id, load.Run, load.At.String())
}

// LoadTimes returns the times of the loads that stand, from a time on and in order.
func (t *Table) LoadTimes(ctx context.Context, from row.Time) (times []row.Time, err error) {
	if from > t.LastLoad {
		return nil, nil
	}
	const query = `select distinct at from dimload.observations
		where table_id = $1 and not undone and at >= $2 order by 1`
	err = t.scan(ctx, query, [][]byte{from.Append(nil)}, 1, 1, func(r row.Row) error {
		times = append(times, pg.BinaryTime(r[0]))
		return nil
	})
	return times, err
}

// AmendingRuns returns the runs of `dimload correct` that stand.
func (t *Table) AmendingRuns(ctx context.Context) (map[int64]bool, error) {
	runs := map[int64]bool{}
	const query = "select id from dimload.runs where table_id = $1 and undone_by is null and kind = '" + KindCorrect + "'"
	return runs, t.scan(ctx, query, nil, 1, 1, func(r row.Row) error {
		runs[pg.BinaryInt(r[0])] = true
		return nil
	})
}

func size(m history.Marks) int64 {
	return int64(m.Versions.GetCardinality() + m.Events.GetCardinality())
}

// lastChain returns the last load's ID, and a recent chain of about the given size, or else an
// empty one. Choosing by size keeps small loads between full ones from breaking the full ones' chain.
func (t *Table) lastChain(ctx context.Context, size int64) (last int64, c *chain, err error) {
	const query = `
		with recent as (select id, chain, size from dimload.observations where table_id = $1 order by id desc limit 5000)
		select top.id, o.chain, o.versions, o.events
		from (select max(id) as id from recent having count(*) > 0) top
		left join lateral (
			select chain from recent where size between $2::bigint / 2 and $2::bigint * 2 order by id desc limit 1
		) near on true
		left join dimload.observations o on o.table_id = $1 and o.id >= near.chain and o.chain = near.chain`
	c = &chain{head: history.NewMarks()}
	err = t.scan(ctx, query, [][]byte{fmt.Append(nil, size)}, 4, 4, func(r row.Row) error {
		last = pg.BinaryInt(r[0])
		if r[1] == nil {
			return nil
		}
		difference, err := decodeMarks(r[2], r[3])
		c.id = pg.BinaryInt(r[1])
		c.head.Versions.Xor(difference.Versions)
		c.head.Events.Xor(difference.Events)
		c.loads++
		c.bytes += len(r[2]) + len(r[3])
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

// LastSeen returns what the last load that stands saw.
func (t *Table) LastSeen(ctx context.Context) (history.Marks, error) {
	const query = `
		with last as (select id, chain from dimload.observations where table_id = $1 and not undone order by id desc limit 1)
		select o.versions, o.events from last
		join dimload.observations o on o.table_id = $1 and o.id between last.chain and last.id and o.chain = last.chain`
	seen := history.NewMarks()
	return seen, t.scan(ctx, query, nil, 2, 2, func(r row.Row) error {
		difference, err := decodeMarks(r[0], r[1])
		seen.Versions.Xor(difference.Versions)
		seen.Events.Xor(difference.Events)
		return err
	})
}
