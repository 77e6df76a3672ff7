package ledger

import (
	"context"
	"errors"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/row"
)

// Journal is the versions that one run wrote.
type Journal struct {
	// Made were inserted, Touched were updated, and a gap now follows those in Closed.
	Made, Touched, Closed *roaring64.Bitmap
}

// NewJournal returns an empty Journal.
func NewJournal() Journal { return Journal{roaring64.New(), roaring64.New(), roaring64.New()} }

// addStored adds a journal in its stored form: the versions that were made, touched and closed.
func (j Journal) addStored(stored row.Row) error {
	for i, set := range []*roaring64.Bitmap{j.Made, j.Touched, j.Closed} {
		more, err := decode(stored[i])
		if err != nil {
			return err
		}
		set.Or(more)
	}
	return nil
}

// AddJournal stores what a run wrote along with its record, if it wrote anything. Dated means that its rows had their own times.
func (t *Table) AddJournal(run int64, dated bool, j Journal) {
	if j.Made.IsEmpty() && j.Touched.IsEmpty() && j.Closed.IsEmpty() {
		return
	}
	t.deferred.Queue(`insert into dimload.journal (table_id, run_id, feed, made, touched, closed)
		values ($1, $2, $3, $4, $5, $6)`, t.ID, run, dated, encode(j.Made), encode(j.Touched), encode(j.Closed))
}

// Past is all that a table's runs saw and wrote. Only late data and undo read it.
type Past struct {
	loads []storedLoad
	// replaced has the IDs of the loads that a corrected file has replaced.
	replaced map[int64]bool
	// madeBy has the versions that each run made, and made all of them. inferred has
	// those that were made without effective_at, and closed those that a gap was left after.
	madeBy                 map[int64]*roaring64.Bitmap
	made, inferred, closed *roaring64.Bitmap
}

// storedLoad is a row of dimload.observations. Its Seen is the difference from the load before it in its chain.
type storedLoad struct {
	history.Snapshot
	id, chain int64
	undone    bool
}

// ReadPast reads the table's past.
func (t *Table) ReadPast(ctx context.Context) (*Past, error) {
	p := &Past{
		replaced: replacedLoads(t.State.Corrections), madeBy: map[int64]*roaring64.Bitmap{},
		made: roaring64.New(), inferred: roaring64.New(), closed: roaring64.New(),
	}
	const loads = `select id, chain, run_id, at, complete, feed, undone, versions, events
		from dimload.observations where table_id = $1 order by id`
	if err := t.scan(ctx, loads, nil, 9, 9, p.readLoad); err != nil {
		return nil, err
	}
	const journal = "select run_id, feed, made, closed from dimload.journal where table_id = $1"
	return p, t.scan(ctx, journal, nil, 4, 4, p.readJournal)
}

func (p *Past) readLoad(r row.Row) (err error) {
	load := storedLoad{id: pg.BinaryInt(r[0]), chain: pg.BinaryInt(r[1]), undone: isTrue(r[6])}
	load.Run, load.At = pg.BinaryInt(r[2]), pg.BinaryTime(r[3])
	load.Complete, load.Dated = isTrue(r[4]), isTrue(r[5])
	load.Seen, err = decodeMarks(r[7], r[8])
	p.loads = append(p.loads, load)
	return err
}

func (p *Past) readJournal(r row.Row) error {
	made, madeErr := decode(r[2])
	closed, closedErr := decode(r[3])
	p.addJournal(pg.BinaryInt(r[0]), isTrue(r[1]), Journal{Made: made, Closed: closed})
	return errors.Join(madeErr, closedErr)
}

func (p *Past) addJournal(run int64, dated bool, j Journal) {
	p.madeBy[run] = j.Made
	p.made.Or(j.Made)
	if !dated {
		p.inferred.Or(j.Made)
	}
	p.closed.Or(j.Closed)
}

// isTrue reads a boolean in binary form.
func isTrue(v row.Value) bool { return v[0] == 1 }

// standing yields, in order of arrival, every load that has not been undone, with
// what it saw among the given versions and events. A nil set means all.
func (p *Past) standing(among history.Marks) func(yield func(storedLoad) bool) {
	return func(yield func(storedLoad) bool) {
		heads := map[int64]history.Marks{}
		for _, load := range p.loads {
			head, begun := heads[load.chain]
			if !begun {
				head = history.NewMarks()
			}
			load.Seen = history.Marks{
				Versions: toggle(head.Versions, load.Seen.Versions, among.Versions),
				Events:   toggle(head.Events, load.Seen.Events, among.Events),
			}
			heads[load.chain] = load.Seen
			if !load.undone && !yield(load) {
				return
			}
		}
	}
}

// toggle applies a difference to a set. The loads that do not change a set share it.
func toggle(set, difference, among *roaring64.Bitmap) *roaring64.Bitmap {
	if among != nil {
		difference = roaring64.And(difference, among)
	}
	if difference.IsEmpty() {
		return set
	}
	return roaring64.Xor(set, difference)
}

// About returns the past as the rules need it for the keys that have these versions and events.
func (p *Past) About(keys history.Marks) history.Past {
	var loads []history.Snapshot
	for load := range p.standing(keys) {
		if !p.replaced[load.id] {
			loads = append(loads, load.Snapshot)
		}
	}
	return history.NewPast(loads, p.inferred, p.closed)
}

// SeenOnlyAfter returns the versions that were made without effective_at, and that no load has seen up to a time.
// The start of such a version may be earlier all the same, as that of a placeholder is.
func (p *Past) SeenOnlyAfter(t row.Time) *roaring64.Bitmap {
	unseen := p.inferred.Clone()
	for load := range p.standing(history.Marks{}) {
		if !p.replaced[load.id] && !load.Dated && load.At <= t {
			unseen.AndNot(load.Seen.Versions)
		}
	}
	return unseen
}
