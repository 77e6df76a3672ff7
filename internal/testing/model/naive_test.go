package model

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/dimload/dimload/scd"
)

// naiveModel keeps everything that was ever said about each key, and works the
// history out from that. Slices in it are never changed in place, so an
// assignment copies it.
type naiveModel [allKeys]keyModel

// keyModel is all that is known of one key.
type keyModel struct {
	// adopted is what another tool's versions say.
	adopted []observation
	// sightings are what the loads that still stand saw, in the order of arrival.
	sightings []sighting
	// withdrawn are the sightings of files that have since been corrected.
	withdrawn []sighting
	// observations are those that count, in the order of time.
	observations []observation

	// unpromised is why the rules no longer settle the key's timeline. The checks
	// that need no timeline still apply.
	unpromised string
	// untidy means that the key may have versions of no length, or equal neighbours.
	untidy bool
	// reordered means that its rows did not simply arrive in the order of time.
	reordered bool
	// lostFirstRow means that the row that gave its fixed value was taken back, or is one of a tie.
	lostFirstRow bool
	// tookBack means that an undo or a corrected file has taken something back.
	tookBack bool
	// lostNewestRow means that the row that gave its Type 1 value was restated by a late delete, or left no version.
	lostNewestRow bool
	// trimmed means that a compaction may have dropped some of its versions.
	trimmed bool
	// keepsCorrection means that a correction may have outlasted a later load of the key.
	keepsCorrection bool
	// hasRowZero means that another tool gave one of its versions the surrogate key 0, or a special one below it.
	hasRowZero bool
	// wasRemoved means that someone has deleted its versions by hand.
	wasRemoved bool
	// isUnloaded means that every load has been undone, and first_start with them.
	isUnloaded bool
	// inferred means that a fact gave it a placeholder.
	inferred bool
	// mentioned means that some load or fact has named it.
	mentioned bool
	// passedOverAt is the time of the last load that said nothing of it, as after a bad row.
	passedOverAt instant
	// loadTimes are those of all loads so far, whatever they said of it.
	loadTimes []instant
	// erasedAt is when it was last erased, or 0.
	erasedAt instant
}

// sighting is what one snapshot said about one key.
type sighting struct {
	run           int64
	loadedAt      instant
	late          scd.Late
	live, partial bool
	// inFolder marks a drop folder's file, which a correction can replace.
	inFolder bool
	// corrects marks a row of `dimload correct`.
	corrects bool
	// isSuperseded marks a load that has the time of an earlier one, which newer ones have followed.
	isSuperseded bool
	// rows are in the order in which they apply. With none, the key was absent.
	rows []record
	// placed says where the rows went.
	placed []placement
}

// observation is a key's state from a time until its next observation.
type observation struct {
	// run is 0 for what another tool wrote.
	run int64
	// at is where it lies in the history, and claimed is the row's own time.
	at, claimed instant
	// atLoadTime means that at is a load's time, although rows have times of their own.
	atLoadTime bool
	// cells is nil for a delete or an absence.
	cells  cells
	absent bool
	// inherits means that ignore_nulls filled in a tracked value.
	inherits bool
}

const gone = "gone"

// state returns what decides whether two observations are the same version.
func (s settings) state(c cells) string {
	if c == nil {
		return gone
	}
	return c.show(s.trackedColumns())
}

func (m *keyModel) giveUp(reason string) { m.unpromised = cmp.Or(m.unpromised, reason) }

// until returns the observations up to and including a time.
func (m *keyModel) until(t instant) []observation {
	return filter(m.observations, func(o observation) bool { return o.at <= t })
}

// newest returns the last observation in time. A key with none has always been gone.
func (m *keyModel) newest() observation {
	if len(m.observations) == 0 {
		return observation{at: never, claimed: never}
	}
	return last(m.observations)
}

// newestClaim returns the newest time that a row of the key has shown.
func (m *keyModel) newestClaim() instant {
	newest := never
	for _, o := range m.observations {
		newest = max(newest, o.claimed)
	}
	return newest
}

func (m *keyModel) withValues() []observation {
	return filter(m.observations, func(o observation) bool { return o.cells != nil })
}

// changes returns the observations that begin a version or a gap.
func (s settings) changes(observations []observation) []observation {
	var changes []observation
	state := gone
	for _, o := range observations {
		if s.state(o.cells) != state {
			changes = append(changes, o)
			state = s.state(o.cells)
		}
	}
	return changes
}

// insert puts an observation after all that are not later.
func (m *keyModel) insert(s settings, o observation) {
	for _, other := range m.observations {
		if s.bound(other.at) == s.bound(o.at) && s.state(other.cells) != s.state(o.cells) {
			m.untidy = true
		}
		if other.at > o.at {
			m.reordered = true
		}
		if other.at > o.at && other.inherits {
			m.giveUp("late data precedes a row that ignore_nulls filled in")
		}
	}
	earlier := m.until(o.at)
	m.observations = slices.Concat(earlier, []observation{o}, m.observations[len(earlier):])
}

// span is a version: a state that holds for start <= t < end.
type span struct {
	state      string
	start, end instant
}

type timeline []span

func (t timeline) String() string {
	var texts []string
	for _, s := range t {
		texts = append(texts, fmt.Sprintf("%s[%v,%v)", s.state, s.start, s.end))
	}
	return "<" + strings.Join(texts, " ") + ">"
}

// timeline returns the key's versions: each change holds until the next.
func (m *keyModel) timeline(s settings) timeline {
	var versions timeline
	changes := s.changes(m.observations)
	for i, o := range changes {
		end := openEnd
		if i+1 < len(changes) {
			end = s.bound(changes[i+1].at)
		}
		if o.cells != nil {
			versions = append(versions, span{state: s.state(o.cells), start: s.bound(o.at), end: end})
		}
	}
	if s[firstStart] && !m.isUnloaded && len(versions) > 0 {
		versions[0].start = s.bound(longAgo)
	}
	return versions
}

// from returns the state at every instant from a time on, whichever versions it was split into.
func (t timeline) from(start instant) timeline {
	var merged timeline
	for _, s := range t {
		s.start = max(s.start, start)
		switch {
		case s.start >= s.end:
		case len(merged) > 0 && last(merged).state == s.state && last(merged).end == s.start:
			merged[len(merged)-1].end = s.end
		default:
			merged = append(merged, s)
		}
	}
	return merged
}

// said returns the rows with values that stand, in the order of arrival.
func (m *keyModel) said(more ...sighting) []cells {
	var rows []cells
	for _, o := range m.adopted {
		rows = append(rows, o.cells)
	}
	for _, seen := range slices.Concat(m.sightings, more) {
		for _, r := range filter(seen.rows, func(r record) bool { return !r.deleted }) {
			rows = append(rows, r.cells)
		}
	}
	return filter(rows, func(c cells) bool { return c != nil })
}
