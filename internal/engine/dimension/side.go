package dimension

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/dimload/dimload/internal/engine/run"
	"github.com/dimload/dimload/internal/engine/schema"
	"github.com/dimload/dimload/internal/postgres/ledger"
	"github.com/dimload/dimload/internal/postgres/pg"
)

// sideReaderAfter is how many batches make a second connection worth its cost.
const sideReaderAfter = 2

// sideReader lets a large run fetch versions on a second connection while the first
// is busy writing. That shows the same rows, since the run holds the table's lock
// and plans each key once.
type sideReader struct {
	run *run.Run
	// name is the table's, in SQL.
	name string
	// possible is false if the run changes the table in other ways before it plans keys.
	possible bool
	batches  int
	// opening is set while the transaction is on its way.
	opening chan *pg.Tx
	side    *pg.Tx
}

func newSideReader(r *run.Run, held *run.Table, l *schema.Layout) sideReader {
	t := l.Table
	rewrites := !l.Trusted && t.Checksum != "" || l.Stale || !t.Numbered() || len(t.Changes()) > 0
	return sideReader{run: r, name: t.SQL(), possible: held.Mode == run.Write && !held.Empty && !rewrites && !t.OnCitus}
}

// prepare starts to open the second connection, if there can be one.
func (s *sideReader) prepare(ctx context.Context) {
	if !s.possible {
		return
	}
	opening := make(chan *pg.Tx, 1)
	s.possible, s.opening = false, opening
	go func() { opening <- s.open(ctx) }()
}

// next returns the transaction in which to fetch the next batch, of so many keys.
func (s *sideReader) next(ctx context.Context, keys int) (pgx.Tx, error) {
	s.batches++
	if keys >= minBatchKeys || s.batches == sideReaderAfter {
		s.prepare(ctx)
	}
	if s.batches == sideReaderAfter {
		s.await()
	}
	if s.side != nil {
		return s.side, nil
	}
	return s.run.Tx, s.run.Writes.Wait()
}

func (s *sideReader) await() {
	if s.opening != nil {
		s.side, s.opening = <-s.opening, nil
	}
}

// open returns nil if no transaction can be had at once.
func (s *sideReader) open(ctx context.Context) *pg.Tx {
	spare := s.run.DB.Spare()
	if spare == nil {
		return nil
	}
	tx, err := spare.BeginBeside(ctx, []string{s.name, "dimload.events"}, run.PreferIndexes, ledger.ShowAllRowsSQL)
	if err != nil {
		return nil
	}
	return &tx
}

// stop has all later batches fetched in the run's own transaction.
func (s *sideReader) stop() {
	s.close()
	s.possible, s.side = false, nil
}

func (s *sideReader) close() {
	s.await()
	if s.side != nil {
		s.side.Close()
	}
}
