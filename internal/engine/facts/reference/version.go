package reference

import (
	"cmp"
	"slices"
	"sort"

	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/scd/row"
)

// version is what a fact needs to know of one. slot numbers its key.
type version struct {
	start row.Time
	id    int64
	slot  int32
	empty bool
}

func byKeyAndTime(a, b version) int {
	if a.slot != b.slot {
		return cmp.Compare(a.slot, b.slot)
	}
	return cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(a.id, b.id))
}

// takeable appends those of one key's versions, which are in order, that facts
// can take. A version that was replaced as it began was never in force, and is
// taken only for want of any other.
func takeable(dst, versions []version) []version {
	first, last := len(dst), versions[len(versions)-1]
	for _, v := range versions {
		if !v.empty {
			dst = append(dst, v)
		}
	}
	if len(dst) == first {
		dst = append(dst, last)
	}
	dst[first].start = history.Never
	return dst
}

// eachKey sorts versions, and calls f with those of each key.
func eachKey(versions []version, f func([]version)) {
	slices.SortFunc(versions, byKeyAndTime)
	for len(versions) > 0 {
		n := 1
		for n < len(versions) && versions[n].slot == versions[0].slot {
			n++
		}
		f(versions[:n])
		versions = versions[n:]
	}
}

// inForceAt returns the position of the one among a key's takeable versions that a fact of a time takes.
func inForceAt(versions []version, at row.Time) int {
	// The first starts before all time, so there is always one.
	return sort.Search(len(versions), func(i int) bool { return versions[i].start > at }) - 1
}
