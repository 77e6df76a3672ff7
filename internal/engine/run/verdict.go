package run

import (
	"context"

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

// unknownRow is the surrogate key of the unknown row, as a sample has it.
const unknownRow = "0"

// lookFor also learns whether the table is empty.
func (t *Table) lookFor(ctx context.Context, tx pg.Tx, samples ...target.Sample) (target.Sightings, error) {
	seen, err := t.Catalog.LookFor(ctx, tx, samples...)
	t.Empty = seen.Empty
	return seen, err
}

// judge compares the table's rows with the two that an entry describes.
func (t *Table) judge(ctx context.Context, tx pg.Tx, entry *ledger.Table) (verdict, error) {
	state, samples := &entry.State, samplesOf(&entry.State)
	isFact := state.FirstRow == nil
	// inPlace means that the table has been neither rewritten nor restored.
	inPlace := entry.Linked() && state.Storage == t.Catalog.Storage
	if isFact && inPlace {
		samples = nil // its sample has no index
	}
	seen, err := t.lookFor(ctx, tx, samples...)
	ours := entry.Plausible()
	switch {
	case err != nil:
		return rowsGone, err
	case state.Storage == "" && state.LastRow != nil:
		return keptIf(ours), nil // the user has answered an IdentityError
	case state.LastRow == nil:
		// The table had no rows, so the entry stands only while no other tool fills it.
		return keptIf(entry.Linked() && (state.Storage == "" || t.Empty)), nil
	case t.Empty:
		return rowsGone, nil
	case isFact:
		return keptIf(inPlace || ours && seen.Found > 0), nil
	case state.LastRow[1] == unknownRow && state.FirstRow[1] == unknownRow:
		return keptIf(entry.Linked()), nil // the unknown row was its only one
	case seen.Same > 0:
		t.SamplesHold = seen.Same == 2 && inPlace
		return rowsKept, nil
	case seen.Edited > 0 && entry.Linked():
		return keptOrUnsure(inPlace), nil
	case seen.Edited+seen.Other > 0:
		// In a table without checksums, one edit of a start makes a row look like another.
		return keptIf(inPlace && len(state.LastRow) < target.SampleWithChecksum), nil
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
		if len(sample) > 0 && (sample[1] != unknownRow || state.FirstRow == nil) {
			samples = append(samples, sample)
		}
	}
	return samples
}
