package run

import (
	"cmp"
	"context"
	"fmt"

	"github.com/rs/zerolog"

	"github.com/dimload/dimload/internal/postgres/ledger"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/internal/postgres/target"
	"github.com/dimload/dimload/scd/row"
)

// IdentityError is a table of which dimload cannot tell whether it is the one that it knew.
type IdentityError struct {
	Table, Reason string
	Entry         int32
}

func (e *IdentityError) Error() string {
	return fmt.Sprintf("cannot tell whether %s is the table that dimload loaded before: %s. "+
		"Run one of these, and try again. "+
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
		case found == rowsUnsure:
			unsure = cmp.Or(unsure, entry)
		case entry.Linked() || entry.Namesake():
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

// findOriginal returns the entry of the dropped table that this one is a copy of, or nil.
func (t *Table) findOriginal(ctx context.Context, tx pg.Tx, version int) (original *ledger.Table, err error) {
	orphans, err := ledger.Orphans(ctx, tx, version, t.Catalog.Relation)
	if err != nil {
		return nil, err
	}
	for _, entry := range orphans {
		// A surrogate key alone is no sign: another table may count from 1 too.
		sample := entry.State.LastRow
		if len(sample) < target.SampleWithStart || t.Catalog.Column(sample[2]) == nil {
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
	if t.changedKindOfKey(entry) {
		return t.refuse(entry, "its surrogate key has changed between a number and a text, so its versions cannot be told "+
			"(change it back, or forget the past)")
	}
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

// changedKindOfKey reports a surrogate key that was a number and is none, or the other way round.
func (t *Table) changedKindOfKey(entry *ledger.Table) bool {
	sample := entry.State.FirstRow
	if sample == nil || entry.State.Storage == "" {
		return false
	}
	name, retyped := entry.Retyped(sample[0])
	was, err := row.ParseType(name) // a domain's name does not parse
	return retyped && err == nil && target.IsNumber(was) != target.IsNumber(t.Catalog.Column(sample[0]).Type)
}

// startAfresh gives the table a ledger that has seen nothing. own is its entry, or nil.
func (t *Table) startAfresh(ctx context.Context, own *ledger.Table) error {
	switch {
	case own == nil:
		return nil
	case own.Elsewhere() != "":
		t.warn(ctx, "the table that was %s is now %s, and keeps its ledger; this one starts afresh",
			t.Catalog, own.Elsewhere())
		t.Ledger = own.Successor()
		return nil
	}
	t.Ledger = own
	if own.State.Storage == "" {
		return nil
	}
	if !t.Empty {
		t.warn(ctx, "%s has none of the rows that dimload knew, so its ledger starts afresh, and earlier runs cannot be undone", t.Catalog)
	}
	return own.Forget(ctx, t.Mode == Write)
}

func (t *Table) warn(ctx context.Context, format string, args ...any) {
	if t.Mode != Read {
		zerolog.Ctx(ctx).Warn().Msgf(format, args...)
	}
}
