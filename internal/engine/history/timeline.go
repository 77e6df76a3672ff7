package history

import (
	"cmp"
	"math"
	"slices"
	"sort"

	"github.com/dimload/dimload/checksum"
	"github.com/dimload/dimload/scd/row"
)

// Planner plans one key after another. It is not safe for concurrent use.
type Planner struct {
	Rules
	Past Past
	// Run is the run that the plans are for.
	Run int64
	// LastLoad is the time of the newest earlier load, or Never.
	LastLoad row.Time
	// LastVersion and LastEvent are the highest surrogate key and event ID issued.
	LastVersion, LastEvent int64

	timeline
	plan   Plan
	hasher checksum.Hasher
	// Most keys need two versions and an event, which these hold without allocating.
	spareVersions []version
	spareEvents   []event
}

// timeline is the key that is being planned.
type timeline struct {
	versions []*version // by start, end and surrogate key
	events   []*event   // by time, then by arrival
	restates []*event
	claims   map[row.Time]*event // the rows remembered at a load's time, by effective_at
	marks    []mark
	seen     []sighting
	removed  []*version
	lastSeen *version // by the last row that was applied
	// placeholder is set aside, so that the key plans as a new one.
	placeholder *version
	tombstone   *event
	// floor is the start that the earliest version keeps, or Never.
	floor      row.Time
	activeOnly bool
	filled     bool // a Filled column has had its first value
}

type version struct {
	Version
	old    *Version // nil if the plan makes it
	into   *version // the equal neighbour that it was merged with
	origin *event
	passed *event
	gapped bool // a gap followed it before the plan
	owned  bool // Values may be written to
}

type event struct {
	Event
	version *version
	stored  bool
}

// mark is a Mark whose version or event may have no number yet.
type mark struct {
	load    int
	version *version
	event   *event
}

// sighting is a row with values, at the time that it counts for.
type sighting struct {
	load int
	at   row.Time
	row  *Row
	// counted means that the row has an Outcome.
	counted bool
}

func (v *version) empty() bool { return v.Start == v.End }

// resolve follows merges to the version that stands for v.
func (v *version) resolve() *version {
	for v.into != nil {
		v = v.into
	}
	return v
}

// set writes one value, leaving the row that it came from as it is.
func (v *version) set(i int, value row.Value) {
	if v.Values[i].Equal(value) {
		return
	}
	if !v.owned {
		v.Values, v.owned = slices.Clone(v.Values), true
	}
	v.Values[i] = value
}

func (p *Planner) newVersion(v Version) *version {
	if len(p.spareVersions) == cap(p.spareVersions) {
		p.spareVersions = make([]version, 0, 2*cap(p.spareVersions)+8)
	}
	p.spareVersions = append(p.spareVersions, version{Version: v})
	return &p.spareVersions[len(p.spareVersions)-1]
}

func (p *Planner) newEvent(e event) *event {
	if len(p.spareEvents) == cap(p.spareEvents) {
		p.spareEvents = make([]event, 0, 2*cap(p.spareEvents)+8)
	}
	p.spareEvents = append(p.spareEvents, e)
	return &p.spareEvents[len(p.spareEvents)-1]
}

// begin lays a key out as a timeline.
func (p *Planner) begin(key *Key) {
	p.plan.reset()
	p.spareVersions, p.spareEvents = p.spareVersions[:0], p.spareEvents[:0]
	p.timeline = timeline{
		versions: p.versions[:0], events: p.events[:0], marks: p.marks[:0], seen: p.seen[:0],
		floor: Never, activeOnly: key.ActiveOnly,
	}
	for i := range key.Versions {
		v := p.newVersion(key.Versions[i])
		v.old = &key.Versions[i]
		p.versions = append(p.versions, v)
	}
	p.sortVersions()
	if len(key.Events) > 0 {
		p.readEvents(key.Events)
	}
	p.eachGap(func(v *version) { v.gapped = true })
}

func (p *Planner) sortVersions() {
	slices.SortStableFunc(p.versions, func(a, b *version) int {
		return cmp.Or(cmp.Compare(a.Start, b.Start), cmp.Compare(a.End, b.End), cmp.Compare(a.rank(), b.rank()))
	})
}

// rank orders versions as their surrogate keys will.
func (v *version) rank() int64 {
	if v.old == nil {
		return math.MaxInt64
	}
	return v.ID
}

// eachGap calls f with each version that a gap follows.
func (p *Planner) eachGap(f func(*version)) {
	var last *version
	for _, v := range p.versions {
		if v.empty() {
			continue
		}
		if last != nil && last.End < v.Start {
			f(last)
		}
		last = v
	}
	if last != nil && last.End != Open {
		f(last)
	}
}

// versionsAfter returns the position of the first version that starts after t.
func (p *Planner) versionsAfter(t row.Time) int {
	return sort.Search(len(p.versions), func(i int) bool { return p.versions[i].Start > t })
}

func (p *Planner) eventsAfter(t row.Time) int {
	return sort.Search(len(p.events), func(i int) bool { return p.events[i].At > t })
}

// inForce returns the position of the version that holds at t, or -1.
func (p *Planner) inForce(t row.Time) int {
	for i := p.versionsAfter(t) - 1; i >= 0; i-- {
		if v := p.versions[i]; !v.empty() {
			if t < v.End {
				return i
			}
			break
		}
	}
	return -1
}

// matches reports whether a row repeats a version. Its checksum lets a
// row that was edited by hand stand until its source row changes.
func (p *Planner) matches(v *version, r *Row) bool {
	if r.Deleted {
		return false
	}
	return v.old != nil && v.old.End == Open && v.old.Sum == r.Sum || p.same(v.Values, r.Values, true)
}
