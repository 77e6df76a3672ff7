package reference

import (
	"context"
	"encoding/binary"
	"slices"

	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/engine/run"
	"github.com/dimload/dimload/internal/engine/spill"
	"github.com/dimload/dimload/internal/postgres/ledger"
	"github.com/dimload/dimload/internal/postgres/target"
	"github.com/dimload/dimload/scd/row"
)

// Tracker watches a run's plans for changes that may move facts. A nil Tracker,
// which a dimension without facts gets, does nothing.
type Tracker struct {
	table      *target.Table
	references []ledger.Reference
	// constrained means that a foreign key keeps versions from being deleted before their facts have moved.
	constrained bool

	// changed has a record for each of count keys. earliest is the earliest start that changed.
	changed  spill.Log
	count    int
	earliest row.Time
	record   []byte
}

// Track returns the Tracker for a run that holds a dimension's lock.
func Track(ctx context.Context, r *run.Run, table *target.Table, book *ledger.Table) (*Tracker, error) {
	references, err := book.References(ctx)
	if len(references) == 0 {
		return nil, err
	}
	t := &Tracker{table: table, references: references, earliest: history.Open}
	t.constrained, err = table.Constrained(ctx, r.Tx)
	return t, err
}

// Reset forgets what the Tracker has noted.
func (t *Tracker) Reset() {
	if t != nil {
		t.changed.Close()
		t.count, t.earliest = 0, history.Open
	}
}

// Add notes one key's plan, and returns the plan to write. handles is as in target.Writer.
func (t *Tracker) Add(key row.Row, plan *history.Plan, handles map[int64]string) (*history.Plan, error) {
	if t == nil {
		return plan, nil
	}
	if err := t.note(key, plan, handles); err != nil || !t.constrained || len(plan.Deletes) == 0 {
		return plan, err
	}
	// For now the versions only give up their time. Repoint deletes them.
	deferred := *plan
	deferred.Deletes, deferred.Updates = nil, slices.Clone(plan.Updates)
	for _, v := range plan.Deletes {
		emptied := *v
		emptied.End = v.Start
		deferred.Updates = append(deferred.Updates, history.Update{Old: v, New: &emptied})
	}
	return &deferred, nil
}

// fate is what a plan did to a version, as far as facts care: only its start matters, and whether it lasts at all.
type fate byte

const (
	made fate = iota
	moved
	deleted
)

// change is what a run did to one key's versions.
type change struct {
	key row.Row
	// since is the earliest start that changed. keptStart is the earliest start of
	// the versions that only had their end or their values changed.
	since, keptStart row.Time
	// fates has the versions that changed, and before has those of them that existed, as they were.
	fates  map[int64]fate
	before []version
	// deleted has the surrogate keys of those that were deleted.
	deleted row.Row
}

// A record has since and keptStart, then an entry for each version that changed, then the key.
const (
	headerSize = 8 + 8 + 4
	entrySize  = 8 + 8 + 1 + 1
)

func (t *Tracker) note(key row.Row, plan *history.Plan, handles map[int64]string) error {
	since, keptStart, entries := history.Open, history.Open, 0
	t.record = append(t.record[:0], make([]byte, headerSize)...)
	add := func(v *history.Version, what fate) {
		since, entries = min(since, v.Start), entries+1
		t.record = appendEntry(t.record, v, what)
		if what == deleted {
			t.record = row.AppendValue(t.record, t.table.StoredKey(v, handles))
		}
	}
	for _, v := range plan.Inserts {
		add(v, made)
	}
	for _, v := range plan.Deletes {
		add(v, deleted)
	}
	for _, u := range plan.Updates {
		lasted, lasts := u.Old.End > u.Old.Start, u.New.End > u.New.Start
		if u.Old.Start != u.New.Start || lasted != lasts {
			add(u.Old, moved)
			since = min(since, u.New.Start)
		} else if lasts {
			keptStart = min(keptStart, u.New.Start)
		}
	}
	if plan.Retracts {
		since = history.Never
	} else if entries == 0 {
		return nil
	}

	binary.LittleEndian.PutUint64(t.record, uint64(since))
	binary.LittleEndian.PutUint64(t.record[8:], uint64(keptStart))
	binary.LittleEndian.PutUint32(t.record[16:], uint32(entries))
	t.record = key[:t.table.Keys].Pack(t.record)
	t.count, t.earliest = t.count+1, min(t.earliest, since)
	_, err := t.changed.Append(t.record)
	return err
}

func appendEntry(dst []byte, v *history.Version, what fate) []byte {
	dst = binary.LittleEndian.AppendUint64(dst, uint64(v.ID))
	dst = binary.LittleEndian.AppendUint64(dst, uint64(v.Start))
	if v.End <= v.Start {
		return append(dst, byte(what), 1)
	}
	return append(dst, byte(what), 0)
}

// read reads a record that note wrote, with its starts as the moments that they stand for.
func (t *Tracker) read(record []byte, d *Dimension) change {
	moment := func(at []byte) row.Time { return d.instant(row.Time(binary.LittleEndian.Uint64(at))) }
	c := change{since: moment(record), keptStart: moment(record[8:]), fates: map[int64]fate{}}
	rest := slices.Clone(record[headerSize:])
	for range binary.LittleEndian.Uint32(record[16:]) {
		v := version{id: int64(binary.LittleEndian.Uint64(rest)), start: moment(rest[8:]), empty: rest[17] != 0}
		what := fate(rest[16])
		c.fates[v.id], rest = what, rest[entrySize:]
		if what != made {
			c.before = append(c.before, v)
		}
		if what == deleted {
			surrogateKey := row.Row{nil}
			rest = surrogateKey.Unpack(rest)
			c.deleted = append(c.deleted, surrogateKey[0])
			d.remember(v.id, surrogateKey[0])
		}
	}
	c.key = make(row.Row, t.table.Keys)
	c.key.Unpack(rest)
	return c
}
