package capture

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/dimload/dimload/internal/postgres/ledger"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/source"
)

// ErrNoPosition means that the log cannot take a table on from where it is. Load.SetUp finds it a place to start.
var ErrNoPosition = errors.New("the table has no position in the source's log")

// defaultPatience is that of Options.LockTimeout.
const defaultPatience = 10 * time.Minute

// Load is capture's part in one load of a dimension. That may be two runs in one
// snapshot of the source: one for the changes, and one that reads the table again.
type Load struct {
	// Continuous is as in Hub.Follow.
	Continuous bool
	// Warnings say which changes could not be taken one by one.
	Warnings []string
	// Gap says why the table is read again in place of its changes, or is "".
	Gap string

	ctx      context.Context
	cancel   context.CancelFunc
	name     string
	dry      bool
	patience time.Duration
	hub      *Hub
	ownsHub  bool

	// opened is the source's snapshot until it is closed or a Reader has taken it over,
	// and table the same once it is described.
	opened *Table
	table  *described
	reader *Reader
	// start is set once SetUp has run.
	start *start
	// replaced is the OID of another table that the dimension last captured from this slot, or 0.
	replaced uint32
	// subscription and batch are nil unless the load goes on from a position.
	subscription *subscription
	batch        *batch
	long         *longValues
	// arriving is set while the batch lacks changes that are on their way. patient rules that out.
	arriving *arriving
	patient  bool
	// next is the table's position after the load, and lastAsOf the time of the one before.
	next     ledger.Capture
	lastAsOf time.Time
}

type loadKey struct{}

// Begin starts a load of a dimension. Its sources must be opened with the context that it returns.
// The caller closes it.
func Begin(
	ctx context.Context, target *pg.Database, name string, dry bool, patience time.Duration,
) (context.Context, *Load) {
	shared, _ := ctx.Value(sharingKey{}).(sharing)
	l := &Load{Continuous: shared.continuous, name: name, dry: dry, hub: shared.hub}
	l.patience = cmp.Or(patience, defaultPatience)
	if l.hub == nil {
		l.hub, l.ownsHub = NewHub(target), true
	}
	l.ctx, l.cancel = context.WithCancel(ctx)
	return context.WithValue(ctx, loadKey{}, l), l
}

// Open returns a reader of a captured table. Outside a Load it yields the table's rows.
func Open(ctx context.Context, open func(context.Context) (Table, error)) (source.Reader, error) {
	l, _ := ctx.Value(loadKey{}).(*Load)
	if l == nil {
		table, err := open(ctx)
		return table.Rows, err
	}
	if l.opened == nil {
		// The snapshot may outlive the run that asks for it, but not one that ends before it is open.
		defer context.AfterFunc(ctx, l.cancel)()
		table, err := open(l.ctx)
		if err != nil {
			return nil, err
		}
		l.opened = &table
	}
	l.reader = newReader(l.opened.Rows)
	return l.reader, nil
}

// describe checks the table that has been opened. target is a transaction there.
func (l *Load) describe(ctx context.Context, target pgx.Tx) (err error) {
	if l.opened == nil {
		return errors.New("the source says that it captures a log, and has opened none")
	}
	l.table, err = describe(ctx, *l.opened, target)
	return err
}

// Signs returns two texts, one of which changes when the table may have changed in a way that the log does not show.
func (l *Load) Signs() (tables, columns string) {
	t := l.table
	signs := t.Rows.Info().Cursor.Signs()
	return signs.Tables + t.Attachments() + " " + t.Timeline + " " + t.Publication.Revision, signs.Columns
}

// Changes returns what is known of the changes since the last load, or nil if they cannot be read.
func (l *Load) Changes() *Summary {
	if l.batch == nil || l.batch.obstacle != "" {
		return nil
	}
	return &l.batch.Summary
}

// RowsLeaveKeys waits for all the changes, and reports whether one is a delete or a change of key.
func (l *Load) RowsLeaveKeys(ctx context.Context) (leave bool, err error) {
	if err := l.AwaitChanges(ctx); err != nil || l.Changes() == nil || !l.batch.movesRows {
		return false, err
	}
	err = l.batch.each(func(c *change) error {
		leave = leave || c.leaves(l.table.key)
		return nil
	})
	return leave, err
}

// ReadChanges has the open reader yield the changes. If another run is to read the table, the snapshot stays open.
// memory is how many bytes the search for long values may take.
func (l *Load) ReadChanges(ctx context.Context, recall Recall, memory int64, tableFollows bool) (err error) {
	if l.long, err = findLongValues(ctx, l.batch, l.table, recall, memory); err != nil {
		return err
	}
	if l.long.lost != "" {
		l.Warnings = append(l.Warnings, fmt.Sprintf("some changes make no version, since the log left out "+
			"their long value of %s, which neither the source nor the dimension is sure to have still; "+
			"to keep all, run: %s", l.long.lost, l.table.FullIdentitySQL(l.table.Members[0])))
	}
	if l.arriving != nil {
		l.arriving.ctx = ctx
	}
	if err := l.reader.readChanges(l.batch, l.table, l.long, l.arriving); err != nil {
		return err
	}
	if !tableFollows {
		l.closeTable()
	}
	return nil
}

// Hashes returns those that belong in the row at a line. Lines are asked for in order,
// perhaps while later ones are read.
func (l *Load) Hashes(line int64) []Hash { return l.reader.hashes.take(line) }

// ReadTable has the open reader yield all of the table's rows.
func (l *Load) ReadTable() { l.reader.table, l.opened = l.opened.Rows, nil }

// Record has the run store the table's new position.
func (l *Load) Record(book *ledger.Table) error {
	l.next.TableID = book.ID
	if l.batch != nil {
		l.next.LSN = l.batch.next
	}
	return book.SetCapture(l.next, l.start == nil)
}

// Committed says that the table has all that the snapshot shows.
func (l *Load) Committed() {
	if l.subscription != nil {
		l.subscription.moveTo(&l.next)
	}
	if l.start != nil {
		l.start.used = true
	}
}

func (l *Load) closeTable() {
	if l.opened != nil {
		_ = l.opened.Rows.Close() // it was only read
		l.opened = nil
	}
}

// Restart gives up the snapshot and the changes, so that the next run opens its own. That waits for all of its changes.
func (l *Load) Restart() {
	l.closeTable()
	l.unsubscribe()
	if l.long != nil {
		l.long.store.Close()
	}
	l.batch, l.long, l.arriving, l.patient = nil, nil, nil, true
}

// Close ends the load.
func (l *Load) Close() {
	l.Restart()
	l.start.close(l.ctx)
	if l.ownsHub {
		l.hub.Close(l.ctx)
	}
	l.cancel()
}
