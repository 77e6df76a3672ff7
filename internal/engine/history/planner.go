package history

import (
	"github.com/bits-and-blooms/bitset"

	"github.com/dimload/dimload/checksum"
	"github.com/dimload/dimload/scd/row"
)

// Planner plans one key after another. It is not safe for concurrent use.
type Planner struct {
	Rules
	Past Past
	// Correction is set while a run loads files that have changed. In it their earlier loads are replaced.
	Correction *Undo
	// Amending has the runs that made Amendments. It is needed only for a load that runs again.
	Amending map[int64]bool
	// Run is the run that the plans are for.
	Run int64
	// LastLoad is the time of the newest earlier load, or Never.
	LastLoad row.Time
	// LastVersion and LastEvent are the last surrogate key and event ID issued.
	LastVersion, LastEvent int64
	// Step is the difference between consecutive surrogate keys. 0 means 1.
	Step int64

	// The rest is about the key that is being planned. The slices are reused for the next key.

	// versions is in order of start, end and surrogate key. lasting has those with start < end.
	versions, lasting list[*version]
	// events has the observations that count, in the order that they apply.
	events    list[*event]
	snapshots keySnapshots
	marks     []mark
	seen      []sighting
	keyState

	plan         Plan
	hasher       checksum.Hasher
	versionArena arena[version]
	eventArena   arena[event]
}

// keyState is the part of a Planner that starts empty for each key.
type keyState struct {
	// firstSeen is the run's first row with values. It gives the fixed values even if it is restated.
	firstSeen  sighting
	activeOnly bool
	// rerun means that the load which is being applied has the time of an earlier one, and corrects no file.
	rerun bool
	// earlyStart is the start that the earliest version had before its first observation, or Never.
	earlyStart row.Time
	// lastSeen is the version that the last snapshot saw, if another sight of it needs only a mark.
	lastSeen *version
	// anyStored is one of the stored versions, or nil. given has the columns that a row of the run has given a value in.
	anyStored *Version
	given     bitset.BitSet
	// filled means that a Filled column has had its first value.
	filled bool
	// overwroteEdit means that new Type 1 values have replaced ones that were edited by hand.
	overwroteEdit bool
	// overwrittenBy is the last row that was counted as Overwritten.
	overwrittenBy *Row
	// corrected has the values that came from the loads which the Correction replaces.
	corrected   undoneValues
	repetitions []repetition
	// blanked is the stored version whose value in blankedColumn a corrected file has replaced with an ignored NULL.
	blanked       *version
	blankedColumn int
	// forgotten has the observations with values that an undo drops, by their time.
	forgotten map[row.Time][]*event
	// removed has the stored versions that an undo deletes.
	removed []*version
	// placeholder is set aside, so that the key plans as a new one.
	placeholder *version

	// A key has at most one of each of these events.
	tombstone, rejected, awaitsFixed, awaitsIgnored *event
	// restates has all Restated events, and deciding those that no later one covers, by time.
	restates, deciding []*event
	// voided and withdrawn have the observations that do not count.
	voided, withdrawn []*event
	notes             map[note]*event
	// givenBy has the last load that gave a value, by the note that would say that it gave none.
	givenBy map[note]*Load
	// moved has the rows that are remembered at a load's time, by their effective_at.
	moved map[row.Time]*event
	// byEffective has the stored rows, and newest the newest effective_at. Both are found on first use.
	byEffective map[row.Time][]*event
	newest      *row.Time
}

// mark is a Mark whose version or event may have no number yet.
type mark struct {
	load    int
	version *version
	event   *event
}

// begin reads a key into the Planner.
func (p *Planner) begin(key *Key) {
	p.plan.reset()
	p.versionArena.clear()
	p.eventArena.clear()
	p.events.clear()
	p.marks, p.seen = p.marks[:0], p.seen[:0]
	p.keyState = keyState{activeOnly: key.ActiveOnly, earlyStart: Never}

	if len(key.Versions) > 0 {
		p.anyStored = &key.Versions[0]
	}
	p.readVersions(key.Versions)
	p.readEvents(key.Events)
	p.setPlaceholderAside()
	p.readSnapshots(&p.Past.snapshots)
	for v := range p.beforeGaps {
		v.hadGapAfter = true
	}
}

// nextID issues a surrogate key.
func (p *Planner) nextID() int64 {
	step := max(p.Step, 1)
	p.LastVersion += step
	if p.LastVersion == UnknownID {
		p.LastVersion += step
	}
	return p.LastVersion
}
