package history

import (
	"cmp"
	"slices"
	"sort"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/dimload/dimload/scd/row"
)

// Marks lists observations: versions by surrogate key, and events by ID.
type Marks struct{ Versions, Events *roaring64.Bitmap }

// NewMarks returns empty Marks.
func NewMarks() Marks { return Marks{roaring64.New(), roaring64.New()} }

// Add adds other's observations.
func (m Marks) Add(other Marks) {
	m.Versions.Or(other.Versions)
	m.Events.Or(other.Events)
}

// Snapshot is what one load saw.
type Snapshot struct {
	Run int64
	At  row.Time
	// Dated means that its rows carried their own times. Otherwise it observed them all at At.
	Dated bool
	// Complete means that every key that it did not see was absent.
	Complete bool
	Seen     Marks
}

// Past is what the ledger knows about all keys at once. The zero Past will do
// for observations that are newer than every snapshot.
type Past struct {
	snapshots loadIndex
	// inferred has the versions that loads without effective_at, and undos, made.
	// Their starts follow from observations, and are none themselves.
	inferred *roaring64.Bitmap
	// closed has the versions that dimload left a gap after.
	closed *roaring64.Bitmap
}

// NewPast takes the loads that stand, in order of arrival, the versions that were made
// without effective_at, and the versions that dimload left a gap after.
func NewPast(loads []Snapshot, inferred, closed *roaring64.Bitmap) Past {
	return Past{indexSnapshots(loads), inferred, closed}
}

// loadIndex tells which loads saw a version or an event. Consecutive loads see nearly the same
// ones, so it keeps ranges of loads. A key then costs as much as its changes, however many loads there are.
type loadIndex struct {
	loads            []Snapshot
	versions, events map[int64][]span
	// nextComplete has, for each position and for the end, that of the first complete load from there on.
	nextComplete []int
}

// span is the positions from <= i < to in a loadIndex.
type span struct{ from, to int }

// indexSnapshots indexes the loads without effective_at, by time and then by arrival.
func indexSnapshots(loads []Snapshot) loadIndex {
	loads = slices.DeleteFunc(slices.Clone(loads), func(s Snapshot) bool { return s.Dated })
	slices.SortStableFunc(loads, func(a, b Snapshot) int { return cmp.Compare(a.At, b.At) })
	return newLoadIndex(loads)
}

// indexDated indexes the loads with effective_at, by arrival.
func indexDated(loads []Snapshot) loadIndex {
	return newLoadIndex(slices.DeleteFunc(slices.Clone(loads), func(s Snapshot) bool { return !s.Dated }))
}

func newLoadIndex(loads []Snapshot) loadIndex {
	x := loadIndex{loads: loads, versions: map[int64][]span{}, events: map[int64][]span{}}
	before := NewMarks()
	for i, load := range loads {
		x.noteChanges(x.versions, i, before.Versions, load.Seen.Versions)
		x.noteChanges(x.events, i, before.Events, load.Seen.Events)
		before = load.Seen
	}
	x.nextComplete = make([]int, len(loads)+1)
	x.nextComplete[len(loads)] = len(loads)
	for i, load := range slices.Backward(loads) {
		x.nextComplete[i] = x.nextComplete[i+1]
		if load.Complete {
			x.nextComplete[i] = i
		}
	}
	return x
}

// noteChanges opens a span for each ID that the load at position i adds, and closes one for each that it drops.
func (x *loadIndex) noteChanges(spans map[int64][]span, i int, before, now *roaring64.Bitmap) {
	if before == now {
		return
	}
	for changes := roaring64.Xor(before, now).Iterator(); changes.HasNext(); {
		id := int64(changes.Next())
		own := spans[id]
		if has(now, id) {
			spans[id] = append(own, span{i, len(x.loads)})
		} else {
			own[len(own)-1].to = i
		}
	}
}

// after returns the position of the first load that is later than t, in an index by time.
func (x *loadIndex) after(t row.Time) int {
	return sort.Search(len(x.loads), func(i int) bool { return x.loads[i].At > t })
}

// spansOf returns the loads that saw an event. A load that saw an Origin lists its version.
func (x *loadIndex) spansOf(e *event) []span {
	if e.Kind == Origin {
		return x.versions[e.version.ID]
	}
	return x.events[e.ID]
}

func addSpans(positions *roaring64.Bitmap, spans []span) {
	for _, s := range spans {
		positions.AddRange(uint64(s.from), uint64(s.to))
	}
}

func has(set *roaring64.Bitmap, id int64) bool { return set != nil && set.Contains(uint64(id)) }
