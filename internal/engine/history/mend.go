package history

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/dimload/dimload/scd/row"
)

// Mend returns the updates that make one key's versions sound, going by their starts.
// It changes only ends, flags and numbers, so no value is lost. Versions that are sound need none.
func (r *Rules) Mend(stored []Version) (updates []Update) {
	pairs := make([]Update, len(stored))
	for i := range stored {
		mended := stored[i]
		mended.Values = slices.Clone(mended.Values)
		pairs[i] = Update{Old: &stored[i], New: &mended}
	}
	inTimeOrder := func(a, b Update) int {
		return cmp.Or(cmp.Compare(a.New.Start, b.New.Start), cmp.Compare(a.New.End, b.New.End), cmp.Compare(a.New.ID, b.New.ID))
	}
	slices.SortFunc(pairs, inTimeOrder)
	mendEnds(pairs)
	slices.SortFunc(pairs, inTimeOrder)
	for i, pair := range pairs {
		derivedChanged := r.mendDerived(pair.New, int64(i+1))
		if derivedChanged || pair.New.End != pair.Old.End {
			updates = append(updates, pair)
		}
	}
	return updates
}

// mendEnds ends each version no later than the next one starts. One without length is in nobody's way.
func mendEnds(pairs []Update) {
	nextStart := Open
	for _, pair := range slices.Backward(pairs) {
		v := pair.New
		switch {
		case v.End == v.Start:
			continue
		case v.End < v.Start && nextStart == Open:
			v.End = v.Start // the key was closed, and stays so
		case v.End < v.Start || v.End > nextStart:
			v.End = nextStart
		}
		nextStart = v.Start
	}
}

// mendDerived sets the flag and the number of a key's nth version, and reports whether either was wrong.
func (r *Rules) mendDerived(v *Version, n int64) (changed bool) {
	for i := range r.Columns {
		want, follows := r.Expected(i, v, n)
		if follows && !r.Columns[i].Equal(v.Values[i], want) {
			v.Values[i] = want
			changed = true
		}
	}
	return changed
}

// Expected returns what a key's nth version must have in column i, if that is its flag or its number.
func (r *Rules) Expected(i int, v *Version, n int64) (want row.Value, follows bool) {
	switch role := r.Columns[i].Role; {
	case role == Flag && v.End == Open:
		return r.Active, true
	case role == Flag:
		return r.Inactive, true
	case role == Number:
		return strconv.AppendInt(nil, n, 10), true
	}
	return nil, false
}
