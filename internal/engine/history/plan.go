package history

// Plan is what to write for one key. It is valid until its Planner is next used.
type Plan struct {
	Inserts []*Version
	Updates []Update
	// Deletes is empty but for an undo.
	Deletes []*Version
	// Made has the surrogate keys of Inserts, and of a placeholder that was filled.
	// Closed has those of the versions that a gap now follows.
	Made, Closed []int64

	// DropEvents come before AddEvents, since an event that changes is in both.
	DropEvents []int64
	AddEvents  []Event
	Images     []Image
	Marks      []Mark
	Effects    []Effect
	// Unsettled means that a row stands for another state than the key's last, so that it may do something if it is read again.
	Unsettled bool
	// Retracts means that a version is marked as Retracted, or no longer is. Its row need not change for that.
	Retracts bool
}

// Update is a version before and after a Plan.
type Update struct{ Old, New *Version }

// Mark says that a Load made or repeated an observation.
type Mark struct {
	Load int
	// ID is an event's ID if Event is set, and otherwise a surrogate key.
	ID    int64
	Event bool
}

// Effect is the Outcome of one observation of a Load.
type Effect struct {
	Load    int
	Outcome Outcome
}

// Outcome is what an observation did.
type Outcome uint8

// The outcomes. An observation that did nothing has none.
const (
	New         Outcome = iota // a row began a version where none was in force
	Changed                    // a row replaced the version in force
	Overwritten                // a row changed only values that are written in place
	Removed                    // a delete closed the key
	Missing                    // an absence closed the key
	Outcomes                   // their number
)

// Writes reports whether the plan changes the table.
func (p *Plan) Writes() bool { return len(p.Inserts)+len(p.Updates)+len(p.Deletes) > 0 }

// Activated returns how many more active versions the key has after the plan.
func (p *Plan) Activated() (more int64) {
	count := func(v *Version) int64 {
		if v.End == Open {
			return 1
		}
		return 0
	}
	for _, v := range p.Inserts {
		more += count(v)
	}
	for _, u := range p.Updates {
		more += count(u.New) - count(u.Old)
	}
	for _, v := range p.Deletes {
		more -= count(v)
	}
	return more
}

func (p *Plan) addEffect(load int, outcome Outcome) {
	p.Effects = append(p.Effects, Effect{load, outcome})
}

// reset empties the plan and keeps its memory.
func (p *Plan) reset() {
	p.Inserts, p.Updates, p.Deletes = p.Inserts[:0], p.Updates[:0], p.Deletes[:0]
	p.Made, p.Closed = p.Made[:0], p.Closed[:0]
	p.DropEvents, p.AddEvents, p.Images = p.DropEvents[:0], p.AddEvents[:0], p.Images[:0]
	p.Marks, p.Effects, p.Unsettled, p.Retracts = p.Marks[:0], p.Effects[:0], false, false
}
