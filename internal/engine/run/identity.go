package run

import (
	"cmp"
	"context"
	"fmt"

	"github.com/rs/zerolog"

	"github.com/dimload/dimload/internal/postgres/ledger"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/internal/postgres/target"
)

// verdict says whether a table has the rows that an entry of the ledger is about.
type verdict uint8

const (
	// rowsGone is a table that was emptied, or whose rows are all new.
	rowsGone verdict = iota
	// rowsUnsure has rows that may be the old ones.
	rowsUnsure
	rowsKept
)

// IdentityError is a table of which dimload cannot tell whether it is the one that it knew.
type IdentityError struct {
	Table, Reason string
	Entry         int32
}

func (e *IdentityError) Error() string {
	return fmt.Sprintf("cannot tell whether %s is the table whose past the ledger holds: %s. Run one of these, and try again. "+
		"If it is: update dimload.tables set state = state - 'storage' where id = %d. "+
		"To forget that past: update dimload.tables set state = state - 'witness' where id = %[3]d",
		e.Table, e.Reason, e.Entry)
}

// Redacted returns the whole message, which quotes no row.
func (e *IdentityError) Redacted() string { return e.Error() }

// identify finds the table's entry among the candidates. The ledger follows a table that was renamed,
// altered, rewritten, restored or copied, and forgets one that was emptied or replaced.
func (t *Table) identify(ctx context.Context, tx pg.Tx, version int, candidates []*ledger.Table) error {
	// own is the entry that stays with the table even if its rows are gone.
	var own, unsure *ledger.Table
	for _, entry := range candidates {
		found, err := t.judge(ctx, tx, entry)
		switch {
		case err != nil:
			return err
		case found == rowsKept:
			return t.follow(ctx, tx, entry)
		case !entry.Linked() && !entry.Namesake():
		case found == rowsUnsure:
			unsure = cmp.Or(unsure, entry)
		default:
			own = cmp.Or(own, entry)
		}
	}
	if unsure != nil {
		return t.refuse(unsure, "it was rewritten or made anew, and the rows by which dimload knew it are gone or edited")
	}
	if len(candidates) == 0 {
		if _, err := t.lookFor(ctx, tx); err != nil {
			return err
		}
	}
	if !t.Empty && version > 0 {
		original, err := t.findOriginal(ctx, tx, version)
		if err != nil {
			return err
		}
		if original != nil {
			return t.follow(ctx, tx, original)
		}
	}
	return t.startAfresh(ctx, own)
}

func (t *Table) lookFor(ctx context.Context, tx pg.Tx, samples ...target.Sample) (target.Sightings, error) {
	seen, err := t.Catalog.LookFor(ctx, tx, samples...)
	t.Empty = seen.Empty
	return seen, err
}

// judge compares the table's rows with the two that an entry describes.
func (t *Table) judge(ctx context.Context, tx pg.Tx, entry *ledger.Table) (verdict, error) {
	state, samples := &entry.State, samplesOf(&entry.State)
	isFact, inPlace := state.FirstRow == nil, entry.Linked() && state.Storage == t.Catalog.Storage
	if isFact && inPlace {
		samples = nil // its sample has no index
	}
	seen, err := t.lookFor(ctx, tx, samples...)
	ours := entry.Linked() || entry.Namesake()
	switch {
	case err != nil:
		return rowsGone, err
	case state.Storage == "" && state.LastRow != nil:
		return keptIf(ours), nil // the user has said so
	case state.LastRow == nil:
		// The table had no rows, so the entry stands only while no other tool fills it.
		return keptIf(entry.Linked() && (state.Storage == "" || t.Empty)), nil
	case t.Empty:
		return rowsGone, nil
	case isFact:
		return keptIf(inPlace || ours && seen.Same > 0), nil
	case seen.Same > 0:
		t.SamplesHold = seen.Same == 2 && inPlace
		return rowsKept, nil
	case seen.Edited > 0:
		return keptOrUnsure(inPlace), nil
	case seen.Other > 0:
		// In a table without checksums, one edit of a start makes a row look like another.
		return keptIf(inPlace && len(state.LastRow) <= 4), nil
	case !ours:
		return rowsGone, nil
	case t.Catalog.Column(state.LastRow[0]) == nil:
		return keptOrUnsure(inPlace), nil
	}
	older, err := t.Catalog.HoldsBetween(ctx, tx, state.FirstRow, state.LastRow, entry.ID)
	if err != nil || !older {
		return rowsGone, err
	}
	return keptOrUnsure(entry.Linked()), nil
}

func keptIf(kept bool) verdict {
	if kept {
		return rowsKept
	}
	return rowsGone
}

func keptOrUnsure(kept bool) verdict { return max(keptIf(kept), rowsUnsure) }

// samplesOf returns a state's samples, but for the unknown row, which every dimension has alike.
func samplesOf(state *ledger.State) (samples []target.Sample) {
	for _, sample := range [][]string{state.FirstRow, state.LastRow} {
		if len(sample) > 0 && (sample[1] != "0" || state.FirstRow == nil) {
			samples = append(samples, sample)
		}
	}
	return samples
}

// findOriginal returns the entry of the dropped table that this one is a copy of, or nil.
func (t *Table) findOriginal(ctx context.Context, tx pg.Tx, version int) (original *ledger.Table, err error) {
	orphans, err := ledger.Orphans(ctx, tx, version, t.Catalog.Relation)
	if err != nil {
		return nil, err
	}
	for _, entry := range orphans {
		// A surrogate key alone is no sign: another table may count from 1 too.
		if sample := entry.State.LastRow; len(sample) < 4 || t.Catalog.Column(sample[2]) == nil {
			continue
		}
		found, err := t.judge(ctx, tx, entry)
		switch {
		case err != nil:
			return nil, err
		case found == rowsKept && original != nil:
			return nil, t.refuse(entry, fmt.Sprintf("it has the rows of both %s and %s, which were dropped",
				original.LastName(), entry.LastName()))
		case found == rowsKept:
			original = entry
		}
	}
	return original, nil
}

// refuse fails any run that would act on the ledger. One that only reads does without it.
func (t *Table) refuse(entry *ledger.Table, reason string) error {
	if t.Mode == Read {
		return nil
	}
	return &IdentityError{Table: t.Catalog.String(), Reason: reason, Entry: entry.ID}
}

// follow takes an entry as the table's.
func (t *Table) follow(ctx context.Context, tx pg.Tx, entry *ledger.Table) error {
	t.Ledger = entry
	if other := entry.Elsewhere(); other != "" {
		t.warn(ctx, "%s is a copy of the table that is now %s, and takes over its ledger", t.Catalog, other)
	}
	// A copy may lack rows, so its sources are read again.
	if entry.Copied() && entry.State.Storage != "" {
		if err := entry.Rewind(ctx, t.Mode == Write); err != nil {
			return err
		}
	}
	return t.respellKeys(ctx, tx)
}

// startAfresh gives the table a ledger that has seen nothing. own is its entry, or nil.
func (t *Table) startAfresh(ctx context.Context, own *ledger.Table) error {
	switch {
	case own == nil:
		return nil
	case own.Elsewhere() != "":
		t.warn(ctx, "the table that was %s is now %s, and keeps its ledger; this one starts afresh", t.Catalog, own.Elsewhere())
		t.Ledger = own.Successor()
		return nil
	}
	t.Ledger = own
	if own.State.Storage == "" {
		return nil
	}
	if !t.Empty {
		t.warn(ctx, "%s has none of the rows that dimload knew, so what was seen of them is forgotten", t.Catalog)
	}
	return own.Forget(ctx, t.Mode == Write)
}

func (t *Table) warn(ctx context.Context, format string, args ...any) {
	if t.Mode != Read {
		zerolog.Ctx(ctx).Warn().Msgf(format, args...)
	}
}
