package dimension

import (
	"context"
	"fmt"
	"math"

	"github.com/dimload/dimload/internal/engine/facts/reference"
	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/engine/run"
	"github.com/dimload/dimload/internal/engine/schema"
	"github.com/dimload/dimload/internal/postgres/ledger"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/internal/postgres/target"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/scdtype"
)

// Store reads and writes a dimension's versions in batches: fetch some keys, add
// each one's plan, Flush. In a run that may not write the table, it writes nothing.
type Store struct {
	// Planner has the rules, and issues surrogate keys.
	Planner history.Planner

	run     *run.Run
	held    *run.Table
	layout  *schema.Layout
	table   *target.Table
	fetcher *fetcher
	erased  *run.Erased
	// repointer is nil unless facts point to the table.
	repointer *reference.Tracker
	// replacing is set while changed files are loaded, whose rows may correct fixed, ignored or kept values.
	replacing *ledger.Undo
	// indexed means that versions can be found without a scan.
	indexed bool
	// depth is the most versions for each key that a fetch has brought, or 0 before the first.
	depth int64
	// lastID is the highest surrogate key from before the run.
	lastID int64
	// progress, if set, hears of the versions that a redaction goes through.
	progress func(scdtype.Progress)

	// prepared means that the table has been made or altered, and wrote that its rows have changed.
	prepared, wrote bool
	journal         ledger.Journal
	// added is how many more versions there are than before, and activated how many more are active.
	added, activated int64
	// One buffer is filled while the server takes the other.
	filling, sending *buffer
	key              []byte
}

type buffer struct {
	table  *target.Writer
	ledger ledger.Writes
	// bytes is about how much of values it holds.
	bytes int
}

// Open returns the Store of one of a run's tables. The caller closes it.
func Open(ctx context.Context, r *run.Run, held *run.Table, l *schema.Layout) (*Store, error) {
	s := &Store{run: r, held: held, layout: l, table: l.Table, indexed: l.Table.Indexed(), fetcher: newFetcher(r, held, l)}
	state := &held.Ledger.State
	last, err := s.table.LastID(ctx, r.Tx, state.LastVersion, s.writes())
	if err != nil {
		return nil, err
	}
	if s.lastID, err = s.table.Number(ctx, r.Tx, last, s.writes()); err != nil {
		return nil, err
	}
	if s.erased, err = held.Erased(ctx, l); err != nil {
		return nil, err
	}
	if s.writes() {
		if s.repointer, err = reference.Track(ctx, r, s.table, held.Ledger); err != nil {
			return nil, err
		}
	}
	state.Recipe.After = min(state.Recipe.After, s.lastID)
	s.reset()
	return s, nil
}

// Close frees what the Store holds.
func (s *Store) Close() {
	s.fetcher.close()
	s.repointer.Reset()
}

func (s *Store) writes() bool { return s.held.Mode == run.Write }

// reset forgets all that the run has planned.
func (s *Store) reset() {
	book := s.held.Ledger
	s.Planner = history.Planner{
		Rules: s.layout.Rules, Run: s.run.ID, LastLoad: book.LastLoad, Step: s.table.Step(),
		LastVersion: s.lastID, LastEvent: book.State.LastEvent, Amending: s.Planner.Amending,
	}
	if !s.writes() {
		s.Planner.Run = math.MaxInt64 // later than every other run, as it would be
	}
	s.journal, s.wrote, s.prepared = ledger.NewJournal(), false, false
	s.added, s.activated = 0, 0
	s.repointer.Reset()
	s.filling, s.sending = &buffer{table: s.table.NewWriter()}, &buffer{table: s.table.NewWriter()}
}

// prepare makes or alters the table for the run's first write.
func (s *Store) prepare(ctx context.Context) error {
	if s.prepared || !s.writes() {
		return nil
	}
	s.prepared = true
	if !s.table.Exists() {
		return s.create(ctx)
	}
	if err := s.alter(ctx); err != nil || !s.layout.Stale {
		return err
	}
	return s.rederive(ctx)
}

func (s *Store) create(ctx context.Context) error {
	tx := s.run.Tx
	if err := pg.CreateSchema(ctx, tx, s.table.Schema); err != nil {
		return fmt.Errorf("create the schema %s: %w", s.table.Schema, err)
	}
	if err := s.table.Exec(ctx, tx, "create", s.table.CreateSQL()...); err != nil {
		return err
	}
	freeze := s.table.DistributedBy == ""
	s.filling.table.Freeze, s.sending.table.Freeze = freeze, freeze
	return s.table.Refresh(ctx, tx)
}

// savepoint marks the point that rollBackToSavepoint returns to.
func (s *Store) savepoint(ctx context.Context) error {
	_, err := s.run.Tx.Exec(ctx, "savepoint streaming")
	return err
}

// rollBackToSavepoint takes back all that was written since, prepare's work too.
func (s *Store) rollBackToSavepoint(ctx context.Context) error {
	s.table.Catalog = s.held.Catalog
	s.reset()
	_, err := s.run.Tx.Exec(ctx, "rollback to streaming")
	return err
}

// fetch reads what the rules need for some keys. storedOf then returns it, key by key.
func (s *Store) fetch(ctx context.Context, keys []wantedKey) (err error) {
	for i := range keys {
		keys[i].activeOnly = keys[i].activeOnly && s.replacing == nil
	}
	if err := s.fetcher.fetch(ctx, keys); err != nil {
		return err
	}
	s.Planner.Correction = nil
	if s.replacing != nil {
		_, s.Planner.Correction = s.replacing.For(s.fetcher.fetched)
		if err := s.fetcher.fetchImages(ctx, keys); err != nil {
			return err
		}
	}
	s.Planner.Past, err = s.fetcher.past(ctx, keys)
	return err
}

// storedOf returns what was fetched for a key. It is valid until the next call.
func (s *Store) storedOf(key *wantedKey) (*history.Key, error) {
	return s.fetcher.storedOf(key, s.filling.table.Handles)
}

// addPlan notes the plan for a key that was fetched, and starts to write if enough has gathered.
func (s *Store) addPlan(ctx context.Context, key row.Row, plan *history.Plan) error {
	plan, err := s.repointer.Add(key, plan, s.filling.table.Handles)
	if err != nil {
		return err
	}
	if err := s.Add(key, plan); err != nil {
		return err
	}
	if s.filling.bytes < 2*s.batchLimit().bytes {
		return nil
	}
	return s.Flush(ctx)
}

// Add notes a plan's writes, which move no facts.
func (s *Store) Add(key row.Row, plan *history.Plan) error {
	s.wrote = s.wrote || plan.Writes()
	if !s.writes() {
		return nil
	}
	for _, id := range plan.Made {
		s.journal.Made.Add(uint64(id))
	}
	for _, u := range plan.Updates {
		s.journal.Touched.Add(uint64(u.New.ID))
	}
	for _, id := range plan.Closed {
		s.journal.Closed.Add(uint64(id))
	}
	s.added += int64(len(plan.Inserts) - len(plan.Deletes))
	s.activated += plan.Activated()
	s.filling.table.Add(plan)
	s.filling.bytes += bytesWritten(plan)
	if !ledger.NeedsKey(plan) {
		return nil
	}
	s.key = s.layout.AppendKey(s.key[:0], key)
	return s.filling.ledger.Add(s.held.Ledger, s.key, plan)
}

// bytesWritten is an upper estimate of the values that a plan sends to the server.
func bytesWritten(plan *history.Plan) (bytes int) {
	for _, v := range plan.Inserts {
		for _, value := range v.Values {
			bytes += len(value)
		}
	}
	for _, u := range plan.Updates {
		for i, value := range u.New.Values {
			if !value.Equal(u.Old.Values[i]) {
				bytes += len(value) + len(u.Old.Values[i]) // the old one goes into an image
			}
		}
	}
	return bytes
}

// bulkBytes is the size of values from which a write is worth hastening.
const bulkBytes = 32 << 10

// Flush starts to write what was added, and returns without waiting for the server.
func (s *Store) Flush(ctx context.Context) error {
	if !s.writes() {
		clear(s.filling.table.Handles)
		return nil
	}
	full := s.filling
	// A first load only appends, which makes too little WAL to wait for.
	if full.bytes >= bulkBytes && !s.held.Empty {
		s.run.Writes.Hasten(ctx)
	}
	s.filling, s.sending, full.bytes = s.sending, full, 0
	return s.run.Writes.Start(func() error {
		if err := full.table.Flush(ctx, s.run.Tx); err != nil {
			return err
		}
		return full.ledger.Flush(ctx, s.held.Ledger)
	})
}

// settle waits for the run's writes, and lets keys that it has planned be fetched again.
func (s *Store) settle() error {
	if err := s.wait(); err != nil {
		return err
	}
	s.fetcher.reader.stop()
	s.held.Empty = false
	s.held.Ledger.State.LastEvent = s.Planner.LastEvent
	return nil
}

func (s *Store) wait() error { return s.run.Writes.Wait() }

// ForFacts returns the table as facts see it. The rows that they add go through the Store.
func (s *Store) ForFacts() *reference.Dimension {
	return &reference.Dimension{Run: s.run, Table: s.table, Ledger: s.held.Ledger, Erased: s.erased, Planner: &s.Planner, Writer: s}
}

// Finish completes the table's side of a run, and brings the ledger's state up to date.
func (s *Store) Finish(ctx context.Context) (err error) {
	if err := s.wait(); err != nil || !s.writes() {
		return err
	}
	t, tx, before := s.table, s.run.Tx, s.held.Catalog
	if !before.Exists() && t.Exists() {
		if err := t.Exec(ctx, tx, "index", t.IndexSQL()...); err != nil {
			return err
		}
	}
	state := &s.held.Ledger.State
	state.LastEvent = s.Planner.LastEvent // the facts follow this run's events too
	if err := s.repointer.Repoint(ctx, s.ForFacts()); err != nil {
		return err
	}
	if run.NeedsAnalyze(int64(s.journal.Made.GetCardinality()), before.Rows) {
		if err := t.Exec(ctx, tx, "analyze", t.AnalyzeSQL()...); err != nil {
			return err
		}
	}
	if s.Planner.LastVersion > s.lastID {
		if err := t.Issued(ctx, tx, s.Planner.LastVersion); err != nil {
			return err
		}
	}

	// Checksums that were not trusted may have been replaced.
	if s.wrote || !s.held.SamplesHold || !s.layout.Trusted && t.Checksum != "" {
		if state.FirstRow, state.LastRow, err = t.Samples(ctx, tx); err != nil {
			return err
		}
	}
	state.Storage, state.LastVersion, state.LastEvent = t.Storage, s.Planner.LastVersion, s.Planner.LastEvent
	s.held.Ledger.AddJournal(s.run.ID, s.Planner.Dated, s.journal)
	return nil
}
