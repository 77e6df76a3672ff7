package ledger

import (
	"context"
	"maps"
	"math"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/dimload/dimload/internal/engine/history"
)

// SpecialRows returns the history.SpecialIDs of the rows whose key no source has shown,
// whether the table has them or not.
func (s *State) SpecialRows() []int64 { return s.SpecialRowsAfter(math.MaxInt64) }

// SpecialRowsAfter returns SpecialRows as they were after a run.
func (s *State) SpecialRowsAfter(run int64) (ids []int64) {
	for _, id := range history.SpecialIDs {
		// Where the surrogate keys count down, a negative ID is an ordinary positive key.
		if s.Descending && id != history.UnknownID {
			continue
		}
		shownBy := s.shownBy(id)
		if shownBy == 0 || shownBy > run {
			ids = append(ids, id)
		}
	}
	return ids
}

func (s *State) shownBy(id int64) int64 {
	if id == history.UnknownID {
		return s.RowZeroShownBy
	}
	return s.NegativeRowsShownBy[id]
}

// NoteShown notes that a run's source had the key of a version with one of the history.SpecialIDs.
func (s *State) NoteShown(id, run int64) {
	if s.shownBy(id) == 0 {
		s.setShownBy(id, run)
	}
}

func (s *State) setShownBy(id, run int64) {
	if id == history.UnknownID {
		s.RowZeroShownBy = run
		return
	}
	// Copies of a State share its maps.
	shown := map[int64]int64{}
	maps.Copy(shown, s.NegativeRowsShownBy)
	shown[id] = run
	s.NegativeRowsShownBy = shown
}

// mergeShown credits the first of some runs, into which the others are merged, with the rows that they have shown.
func (s *State) mergeShown(runs []int64) {
	for _, id := range history.SpecialIDs {
		if slices.Contains(runs, s.shownBy(id)) {
			s.setShownBy(id, runs[0])
		}
	}
}

func (s *State) forgetShownAfter(run int64) {
	if s.RowZeroShownBy > run {
		s.RowZeroShownBy = 0
	}
	s.NegativeRowsShownBy = maps.Clone(s.NegativeRowsShownBy)
	maps.DeleteFunc(s.NegativeRowsShownBy, func(_, shownBy int64) bool { return shownBy > run })
}

// FindShownRows tells the State which special rows were shown, in a ledger that was last loaded before it kept that.
func (t *Table) FindShownRows(ctx context.Context) error {
	if t.State.Settings != nil || t.LastLoad == history.Never {
		return nil
	}
	past, err := t.ReadPast(ctx)
	if err != nil {
		return err
	}
	special := history.NewMarks()
	for _, id := range history.SpecialIDs {
		special.Versions.Add(uint64(id))
	}
	for load := range past.standing(special) {
		for id := range roaring64.Values(load.Seen.Versions) {
			t.State.NoteShown(int64(id), load.Run)
		}
	}
	return nil
}
