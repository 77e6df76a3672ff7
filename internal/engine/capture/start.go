package capture

import (
	"context"
	"errors"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/rs/zerolog"

	"github.com/dimload/dimload/internal/postgres/ledger"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/internal/postgres/replication"
	"github.com/dimload/dimload/internal/postgres/slot"
)

// start is a position for a table that has none, and what keeps the slot from passing it until a run has stored it.
type start struct {
	lsn            replication.LSN
	source, target *pg.Database
	made           *slot.Source
	hold           pg.Tx
	// used means that a run has stored the position.
	used bool
	// published means that the load has added the table to the publication itself.
	published bool
	// replaced is the OID of the table whose place it takes, or 0.
	replaced uint32
}

// SetUp makes what the source lacks, and finds a position to start from. No run may be open:
// making a slot waits for every transaction that has written. target has the settings of a connection there.
func (l *Load) SetUp(ctx context.Context, target *pgx.ConnConfig) (err error) {
	s := &start{source: l.table.source(), target: reach(target), made: l.table.Source, replaced: l.replaced}
	l.Restart()
	if !s.made.Publication.HasTable {
		if err := s.made.Publish(ctx, s.source, l.patience); err != nil {
			return err
		}
		s.published = true
	}
	if s.hold, err = s.target.Begin(ctx, pgx.ReadOnly); err != nil {
		return err
	}
	l.start = s
	if err := ledger.HoldSlot(ctx, s.hold, s.made.Name); err != nil {
		return err
	}
	if err := s.made.MakeSlot(ctx, s.source, l.patience); err != nil {
		return err
	}
	s.lsn, err = s.made.Start(ctx, s.source, l.patience)
	return err
}

// Publish returns the statements that the open table needs in its database, and runs them if
// apply is set. inTarget means that this is the target's database, in which target is a transaction.
func (l *Load) Publish(ctx context.Context, target pgx.Tx, apply bool) (statements []string, inTarget bool, err error) {
	if err := l.describe(ctx, target); err != nil {
		return nil, false, err
	}
	identity, err := ledger.TargetIdentity(ctx, l.table.Tx)
	if err != nil {
		return nil, false, err
	}
	statements, inTarget = l.table.PublishSQL(), identity == l.table.target
	if apply && len(statements) > 0 {
		err = l.table.Publish(ctx, l.table.source(), l.patience)
	}
	return statements, inTarget, err
}

// begin is Resume after SetUp.
func (l *Load) begin(ctx context.Context) error {
	t, made := l.table, l.start.made
	same := t.Relation.OID == made.Table.OID && t.System == made.System && t.Publication.OID == made.Publication.OID
	if !same || !t.Ready() || t.Slot.Confirmed > l.start.lsn || t.End < l.start.lsn {
		return pg.Transient{Err: errors.New("the source's table, slot or publication changed as capture began; " +
			"load it again")}
	}
	l.next.LSN = l.start.lsn
	if l.Gap != "" {
		l.WarnOfGap(l.Gap)
	}
	return l.flush(ctx)
}

// close lets the slot move on, and removes what is of no use: the slot and the table's place
// in the publication after a failed first load, or the place of a table that was replaced.
func (s *start) close(ctx context.Context) {
	if s == nil {
		return
	}
	s.hold.Close()
	if s.used && s.replaced == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), settlePatience)
	defer cancel()
	if err := s.removeUnused(ctx); err != nil {
		zerolog.Ctx(ctx).Warn().Err(err).Str("slot", s.made.Name).
			Msg("the replication slot, or a table of its publication, may be of no use")
	}
}

func (s *start) removeUnused(ctx context.Context) error {
	tx, err := s.target.Begin(ctx, pgx.ReadOnly)
	if err != nil {
		return err
	}
	defer tx.Close()
	claimed, err := ledger.ClaimSlot(ctx, tx, s.made.Name)
	if err != nil || !claimed {
		return err
	}
	captures, err := ledger.Captures(ctx, tx, s.made.Name)
	if err != nil {
		return err
	}
	captures = slices.DeleteFunc(captures, func(c ledger.Capture) bool { return c.System != s.made.System })
	if len(captures) == 0 {
		if err := slot.DropSlot(ctx, s.source, s.made.Name); err != nil {
			return err
		}
	}
	table := s.needlessTable()
	if table == 0 || slices.ContainsFunc(captures, func(c ledger.Capture) bool { return c.Table == table }) {
		return nil
	}
	return slot.Unpublish(ctx, s.source, s.made.Name, table)
}

// needlessTable returns the OID of a published table that this dimension does not read, or 0.
func (s *start) needlessTable() uint32 {
	switch {
	case s.used:
		return s.replaced
	case s.published:
		return s.made.Table.OID
	}
	return 0
}
