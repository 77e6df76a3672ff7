package run

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/dimload/dimload/internal/postgres/ledger"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/scdtype"
	"github.com/dimload/dimload/scd/source"
)

// Mode says what a run may do to a table.
type Mode uint8

// The modes.
const (
	// Write has the table to itself.
	Write Mode = iota
	// Dry waits for writers as Write does, and writes nothing. A dry run's
	// transaction is READ ONLY, since a rollback would not take back what sequences have issued.
	Dry
	// Read sees one moment, waits for nobody, and does without a ledger that the role may not read.
	Read
)

// PreferIndexes tunes the planner for a batch of keys. That is a few thousand index
// probes, for which the default costs would have it scan the whole table every time.
const PreferIndexes = "set local random_page_cost = 0.5"

// Job says what a run works on.
type Job struct {
	// Name is the dimension or fact, and Kind what the ledger calls the run.
	Name, Kind string
	Table      string
	Mode       Mode
	// Dimensions are the tables that a fact points to. They are locked before Table.
	Dimensions  []Lock
	LockTimeout time.Duration
	Memory      Memory
	// Scheduled is the scheduled time that the run stands for, or zero.
	Scheduled time.Time
	// Deletes means that an ordinary load may delete the table's rows.
	Deletes bool
	// Private keeps a failure out of the ledger: an erasure's message might quote the key, and a compaction
	// ends that way when it finds nothing to do.
	Private bool

	// numberedLate means that the work gives the run its ID.
	numberedLate bool
}

// Run is one transaction, with the locks on its tables.
type Run struct {
	DB *pg.Database
	Tx pg.Tx
	// Writes has the transaction's bulk write that is under way.
	Writes Background
	Memory Memory
	// Table is the job's table. Dimensions has one table for each of the job's.
	Table      *Table
	Dimensions []*Table
	// Now is the server's clock, read under the lock.
	Now time.Time
	// RoundTrip is about how long the server takes to answer a statement that costs it little.
	RoundTrip time.Duration
	// ID is 0 for a run that does not write.
	ID int64
	// Record is what the ledger will list. The work fills in its counts.
	Record ledger.Run

	// table and locks are the job's. version is that of the dimload schema, or 0 until it is known.
	table   string
	locks   []Lock
	version int
	// laterAttempt means that the run takes the place of one that ended in errUnsealed or ErrNeedsFull.
	// It gets that one's unusedID, unless another run has been numbered since.
	laterAttempt bool
	unusedID     int64
	// locked is closed once the run has its locks.
	locked chan struct{}
	// lockedAt is the server's clock just before that, for a run that is numbered late.
	lockedAt time.Time
	// moment is where the server's transactions stood then. ownTransaction is the run's id among them, or 0.
	moment         source.Moment
	ownTransaction uint64
}

// ErrAlreadyRan means that a run has succeeded for the job's scheduled time.
var ErrAlreadyRan = errors.New("the scheduled time has been run already")

// Do is the life cycle of a run: lock, number, work, record, commit. It returns
// the ID under which the run or its failure was recorded, or 0.
func Do(ctx context.Context, db *pg.Database, job Job, work func(context.Context, *Run) error) (id int64, err error) {
	return newRun(db, job).do(ctx, job, work)
}

func (r *Run) do(ctx context.Context, job Job, work func(context.Context, *Run) error) (id int64, err error) {
	err = r.transact(ctx, job, work)
	if err == nil {
		return r.ID, nil
	}
	if job.Mode != Write || job.Private || isNoRun(err) {
		return 0, err
	}
	return r.recordFailure(ctx, err)
}

// Begin locks a job's tables for work that the ledger does not list. The caller closes the Run.
func Begin(ctx context.Context, db *pg.Database, job Job) (*Run, error) {
	r := newRun(db, job)
	err := r.begin(ctx, job)
	if err == nil {
		err = r.start(ctx, job, false)
	}
	if err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

func newRun(db *pg.Database, job Job) *Run {
	r := &Run{DB: db, table: job.Table, locks: job.Dimensions, Memory: job.Memory, locked: make(chan struct{})}
	r.Writes.db = db
	r.Record = ledger.Run{Name: job.Name, Kind: job.Kind, StartedAt: time.Now()}
	if !job.Scheduled.IsZero() {
		r.Record.ScheduledAt = &job.Scheduled
	}
	return r
}

func (r *Run) transact(ctx context.Context, job Job, work func(context.Context, *Run) error) error {
	defer r.Close()
	// Cancelling ends the sources and any write that a failure has left running.
	ctx, stop := context.WithCancel(ctx)
	defer stop()

	if err := r.begin(ctx, job); err != nil {
		return err
	}
	if err := r.start(ctx, job, job.Mode == Write && !job.numberedLate); err != nil {
		return err
	}
	if err := work(ctx, r); err != nil || job.Mode != Write {
		return err
	}
	return r.commit(ctx)
}

// record lists the run as one that succeeded, and returns what it listed.
func (r *Run) record(ctx context.Context) (ledger.Run, error) {
	if err := r.Writes.finish(); err != nil {
		return ledger.Run{}, err
	}
	state := &r.Table.Ledger.State
	if state.Bookmark != nil && state.Bookmark.Run != r.ID {
		state.Bookmark = &ledger.Bookmark{Run: r.ID, Obstacle: "another kind of run, or another source, has come between"}
	}
	record := r.Record
	record.ID, record.Status = r.ID, string(scdtype.StatusOK)
	record.Seconds = time.Since(record.StartedAt).Seconds()
	return record, r.Table.Ledger.Record(ctx, record)
}

func (r *Run) commit(ctx context.Context) error {
	record, err := r.record(ctx)
	if err != nil {
		return err
	}
	if err := ledger.Commit(ctx, r.Tx, r.DB, r.Table.Catalog.Relation, record); err != nil {
		return fmt.Errorf("%s: %w", r.Table.Catalog, err)
	}
	return nil
}

// Close ends the run. What was not committed is rolled back.
func (r *Run) Close() {
	r.Writes.close()
	if r.Tx.Tx != nil {
		r.Tx.Close()
	}
}

// CheckNotAhead refuses a load's time that is more than a day ahead of the server's clock.
func (r *Run) CheckNotAhead(at time.Time) error {
	if !at.After(r.Now.Add(24 * time.Hour)) {
		return nil
	}
	return fmt.Errorf("the time %s UTC is more than a day ahead of the database's clock (%s); "+
		"check Options.At or the snapshot's date", row.TimeOf(at), row.TimeOf(r.Now))
}
