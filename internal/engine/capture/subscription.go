package capture

import (
	"cmp"
	"slices"
	"sync"

	"github.com/dimload/dimload/internal/engine/spill"
	"github.com/dimload/dimload/internal/postgres/ledger"
	"github.com/dimload/dimload/internal/postgres/replication"
)

// subscription keeps one dimension's changes until they are in its table.
type subscription struct {
	table uint32
	// keep names the columns whose values are kept. It is nil for a dimension that this process
	// does not load: all that matters of its changes is where they lie.
	keep []string

	mutex sync.Mutex
	// taken is what the table has. The subscription has every other change from the position from on.
	taken position
	from  replication.LSN
	// first and last are the positions of those changes, or 0.
	first, last replication.LSN
	// records counts those in the log.
	records int
	log     spill.Log
	shapes  []shape
	record  []byte
	// readers counts the loads that use it. Until they end, the log only grows.
	readers       int
	stale, closed bool
}

func newSubscription(c *ledger.Capture, keep []string) *subscription {
	s := &subscription{table: c.Table, keep: keep, taken: positionOf(c), from: c.LSN}
	// A kept value may be one that is masked, or that only an expression may see.
	s.log.Sealed = true
	return s
}

// add keeps a change, and returns how many bytes that takes.
func (s *subscription) add(c *replication.Change) (int, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.taken.has(c.Transaction) {
		return 0, nil
	}
	s.note(c.LSN)
	if s.keep == nil {
		return 0, nil
	}
	if len(s.shapes) == 0 || !s.shapes[len(s.shapes)-1].fits(c) {
		s.shapes = append(s.shapes, newShape(c, s.keep))
	}
	number := len(s.shapes) - 1
	s.record = appendRecord(s.record[:0], c, s.shapes[number], number)
	s.records++
	_, err := s.log.Append(s.record)
	return len(s.record), err
}

func (s *subscription) note(lsn replication.LSN) {
	if s.first == 0 {
		s.first = lsn
	}
	s.last = lsn
}

// spill frees the memory that the changes take.
func (s *subscription) spill() error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.log.Spill()
}

// startAt notes that the stream has begun no earlier than a position.
func (s *subscription) startAt(lsn replication.LSN) { s.from = max(s.from, lsn) }

// covers reports whether the subscription has all that a table lacks.
func (s *subscription) covers(c *ledger.Capture) bool {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.reaches(c)
}

func (s *subscription) reaches(c *ledger.Capture) bool {
	return c.Table == s.table && c.LSN >= s.from && c.Until >= s.taken.until
}

// pending returns the position of the first change that the table may lack, or 0.
func (s *subscription) pending() replication.LSN {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.first
}

// idleUntil returns the position up to which a table lacks no change, of a feed that has reached one.
func (s *subscription) idleUntil(c *ledger.Capture, reached replication.LSN) replication.LSN {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if !s.reaches(c) {
		return c.LSN
	}
	return max(c.LSN, min(reached, cmp.Or(s.first, reached)))
}

func (s *subscription) size() int {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.records
}

// hold keeps the changes readable until release.
func (s *subscription) hold() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.readers++
}

// view returns the changes so far, for a load that holds them.
func (s *subscription) view() (*spill.Log, []shape) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.log.View(), slices.Clone(s.shapes)
}

func (s *subscription) release() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.readers--
	s.tidy()
}

// moveTo forgets the changes that a run has committed.
func (s *subscription) moveTo(c *ledger.Capture) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if c.Table != s.table || c.Until <= s.taken.until {
		return
	}
	s.taken, s.from, s.stale = positionOf(c), max(s.from, c.LSN), true
	s.tidy()
}

func (s *subscription) close() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.closed = true
	s.tidy()
}

// tidy frees what is no longer needed, unless a load is reading.
func (s *subscription) tidy() {
	switch {
	case s.readers > 0:
		return
	case s.closed:
		s.log.Close()
	case !s.stale || s.first == 0:
	case s.last < s.taken.lsn:
		s.log.Close()
		s.first, s.last, s.records, s.shapes = 0, 0, 0, nil
	case s.keep == nil:
		s.first = max(s.first, s.taken.lsn)
	default:
		s.dropTaken()
	}
	s.stale = false
}

// dropTaken copies the changes that the table lacks to a new log. If that fails, the old one will do.
func (s *subscription) dropTaken() {
	rest := spill.Log{Sealed: true}
	var first replication.LSN
	records := 0
	err := s.log.Each(func(data []byte, _ spill.Place) error {
		transaction := record(data).transaction()
		if s.taken.has(transaction) {
			return nil
		}
		if first == 0 {
			first = transaction.LSN
		}
		records++
		_, err := rest.Append(data)
		return err
	})
	if err != nil {
		rest.Close()
		return
	}
	s.log.Close()
	s.log, s.first, s.records = rest, first, records
}
