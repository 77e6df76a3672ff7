package capture

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/rs/zerolog"

	"github.com/dimload/dimload/internal/postgres/ledger"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/internal/postgres/replication"
	"github.com/dimload/dimload/internal/postgres/slot"
)

// Slot is a replication slot that dimload has made, and the tables of this target that read it.
type Slot struct {
	slot.State
	// Database names the source. End is where its log ends.
	Database string
	End      replication.LSN
	// Reached is false for a slot that the ledger knows, and that none of the given databases has.
	Reached bool
	// Foreign means that it was made for another target.
	Foreign bool
	Tables  []ledger.Capture

	source *pg.Database
}

// Survey finds the slots in some source databases, and those that a target's ledger knows.
// It goes on after a database that cannot be reached.
func Survey(ctx context.Context, target *pg.Database, sources []*pg.Database) (slots []*Slot, _ error) {
	captures, err := ledger.AllCaptures(ctx, target)
	if err != nil {
		return nil, err
	}
	tx, err := target.Begin(ctx, pgx.ReadOnly)
	if err != nil {
		return nil, err
	}
	identity, err := ledger.TargetIdentity(ctx, tx)
	tx.Close()
	if err != nil {
		return nil, err
	}
	s := survey{target: identity, captures: captures, seen: map[string]bool{}}
	var faults []error
	for _, source := range sources {
		faults = append(faults, s.add(ctx, source))
	}
	for len(s.captures) > 0 {
		c := s.captures[0]
		unreached := &Slot{State: slot.State{Name: c.Slot}, Database: c.Address, Tables: s.take(c.Slot, c.System)}
		s.slots = append(s.slots, unreached)
	}
	return s.slots, errors.Join(faults...)
}

type survey struct {
	target string
	// captures has those whose slot has not been found yet, and seen the databases that were asked.
	captures []ledger.Capture
	seen     map[string]bool
	slots    []*Slot
}

func (s *survey) add(ctx context.Context, source *pg.Database) error {
	tx, err := source.Begin(ctx, pgx.ReadOnly)
	if err != nil {
		return err
	}
	defer tx.Close()
	isStandby := tx.Conn().PgConn().ParameterStatus("in_hot_standby") == "on"
	if isStandby || pg.Version(tx.Conn()) < replication.OldestVersion {
		return nil
	}
	identity, err := ledger.TargetIdentity(ctx, tx)
	if err != nil || s.seen[identity] {
		return err
	}
	s.seen[identity] = true
	system, database, _ := strings.Cut(identity, " ")
	states, err := slot.List(ctx, tx)
	if err != nil {
		return err
	}
	end, err := slot.Flushed(ctx, tx)
	if err != nil {
		return err
	}
	own := slot.Name(s.target, database)
	readsOwn := func(c ledger.Capture) bool { return c.Slot == own && c.System == system }
	isRead := slices.ContainsFunc(s.captures, readsOwn)
	if isRead && !slices.ContainsFunc(states, func(state slot.State) bool { return state.Name == own }) {
		states = append(states, slot.State{Name: own})
	}
	for _, state := range states {
		s.slots = append(s.slots, &Slot{
			State: state, Database: database, End: end, Reached: true, Foreign: state.Name != own,
			Tables: s.take(state.Name, system), source: source,
		})
	}
	return nil
}

// take returns the captures of a slot.
func (s *survey) take(name, system string) (taken []ledger.Capture) {
	s.captures = slices.DeleteFunc(s.captures, func(c ledger.Capture) bool {
		if c.Slot == name && c.System == system {
			taken = append(taken, c)
			return true
		}
		return false
	})
	return taken
}

// Drop stops capturing some of a slot's tables. If that leaves none, it drops the slot and its
// publication. Of a slot that was not reached, or that is another target's, it only forgets the positions.
func (s *Slot) Drop(ctx context.Context, target *pg.Database, tables []ledger.Capture) error {
	ours, all := s.Reached && !s.Foreign, len(tables) == len(s.Tables)
	if ours && all {
		if err := slot.DropSlot(ctx, s.source, s.Name); err != nil {
			return err
		}
	}
	if err := forget(ctx, target, tables); err != nil || !ours {
		return err
	}
	if all {
		return slot.DropPublication(ctx, s.source, s.Name)
	}
	// readers counts the dimensions that go on reading each of the source's tables.
	readers := map[uint32]int{}
	for _, c := range s.Tables {
		readers[c.Table]++
	}
	for _, c := range tables {
		readers[c.Table]--
		if readers[c.Table] > 0 {
			continue
		}
		if err := slot.Unpublish(ctx, s.source, s.Name, c.Table); err != nil {
			return err
		}
	}
	return nil
}

func forget(ctx context.Context, target *pg.Database, tables []ledger.Capture) error {
	if len(tables) == 0 {
		return nil
	}
	tx, err := target.Begin(ctx, pgx.ReadWrite)
	if err != nil {
		return err
	}
	defer tx.Close()
	for _, c := range tables {
		if err := ledger.DropCapture(ctx, tx, c); err != nil {
			return err
		}
	}
	return tx.Commit(ctx)
}

// Rename gives the slots' tables the names of the jobs that capture them, which their last loads may not have had.
func Rename(ctx context.Context, target *pg.Database, slots []*Slot, captured []ledger.Job) error {
	byName, err := ledger.CapturesOf(ctx, target, captured)
	for _, s := range slots {
		for name, c := range byName {
			at := slices.IndexFunc(s.Tables, func(table ledger.Capture) bool { return table.TableID == c.TableID })
			if at >= 0 {
				s.Tables[at].Name = name
			}
		}
	}
	return err
}

// WarnOfUnused logs a warning for each table that a slot was made for, other than those of the captured jobs.
func WarnOfUnused(ctx context.Context, target *pg.Database, captured []ledger.Job) {
	isUnused := func(c ledger.Capture) bool {
		return !slices.ContainsFunc(captured, func(job ledger.Job) bool { return job.Name == c.Name })
	}
	// A load reports a target that is at fault.
	captures, _ := ledger.AllCaptures(ctx, target)
	if !slices.ContainsFunc(captures, isUnused) || Rename(ctx, target, []*Slot{{Tables: captures}}, captured) != nil {
		return
	}
	for _, c := range captures {
		if isUnused(c) {
			zerolog.Ctx(ctx).Warn().Msgf("this config does not capture %s, for which the replication slot %s keeps "+
				"the source's log; if no other config does, run `dimload capture --drop %[1]s`", c.Name, c.Slot)
		}
	}
}
