package capture

import (
	"strconv"
	"strings"

	"github.com/dimload/dimload/internal/postgres/ledger"
	"github.com/dimload/dimload/internal/postgres/replication"
)

// position is a set of transactions: those before lsn, and those before until that a snapshot shows.
// A position in the log alone would not do, since commits become visible in another order than they are logged.
type position struct {
	lsn, until replication.LSN
	// The snapshot shows the transactions before next, but for those that are running.
	next    uint32
	running map[uint32]bool
}

// newPosition reads a snapshot as pg_current_snapshot prints it: "xmin:xmax:id,id".
func newPosition(lsn, until replication.LSN, snapshot string) position {
	p := position{lsn: lsn, until: until, running: map[uint32]bool{}}
	isSeparator := func(r rune) bool { return r == ':' || r == ',' }
	for i, text := range strings.FieldsFunc(snapshot, isSeparator) {
		id, _ := strconv.ParseUint(text, 10, 64) // the server printed a number
		switch {
		case i == 1:
			p.next = uint32(id)
		case i > 1:
			p.running[uint32(id)] = true
		}
	}
	return p
}

func positionOf(c *ledger.Capture) position { return newPosition(c.LSN, c.Until, c.Snapshot) }

// has reports whether a transaction is in the set. The log's ids have 32 bits, and wrap around.
func (p *position) has(t replication.Transaction) bool {
	return t.LSN < p.lsn || t.LSN < p.until && int32(t.ID-p.next) < 0 && !p.running[t.ID]
}
