package history

import (
	"slices"

	"github.com/dimload/dimload/scd/row"
)

// UnknownID is the surrogate key of the row that stands for every key that a
// dimension lacks. In an existing table it may belong to an ordinary version instead.
const UnknownID = 0

// SpecialIDs are the IDs that warehouses give to rows such as "unknown" and "not applicable".
// A row with one of them is taken for such a row until a source shows its key.
var SpecialIDs = []int64{UnknownID, -1, -2, -3, -4, -5, -6, -7, -8, -9, -99, -999, -9999}

// IsSpecial reports whether an ID is one of the SpecialIDs.
func IsSpecial(id int64) bool { return id <= 0 && slices.Contains(SpecialIDs, id) }

func (p *Planner) isSpecialRow(v *version) bool {
	return v.old != nil && slices.Contains(p.SpecialRows, v.ID)
}

// IsKeyless reports a special row whose natural key, its first values, is wholly NULL.
// Such rows belong to no key, so a table may have several that are active.
func (v *Version) IsKeyless(keys int) bool {
	return IsSpecial(v.ID) && !slices.ContainsFunc(v.Values[:keys], func(part row.Value) bool { return part != nil })
}

// unknownStart is 1900-01-01.
const unknownStart row.Time = -2_208_988_800_000_000

// Placeholder plans a version with nothing but its key, for a key that has no
// versions. The key's first row fills it in.
func (p *Planner) Placeholder(key row.Row, at row.Time) *Plan {
	return p.planPlaceholder(p.nextID(), key, at)
}

// Unknown plans the unknown row, a placeholder that is never filled.
func (p *Planner) Unknown() *Plan { return p.planPlaceholder(UnknownID, nil, unknownStart) }

func (p *Planner) planPlaceholder(id int64, key row.Row, start row.Time) *Plan {
	p.begin(&Key{})
	v := p.newVersion(Version{ID: id, Start: start, End: Open, Values: make(row.Row, len(p.Columns))})
	copy(v.Values, key)
	p.insert(v)
	p.derive()
	v.Sum = p.Sum(&p.hasher, v.Values, p.Summed)
	p.plan.Inserts = append(p.plan.Inserts, &v.Version)
	p.store(p.newEvent(Placeholder, start, start, v))
	return &p.plan
}

// setPlaceholderAside lets the key plan as a new one. So its deletes are
// remembered, and neither they nor its absences close the placeholder.
func (p *Planner) setPlaceholderAside() {
	if p.placeholder != nil {
		p.setVersions(slices.DeleteFunc(p.versions.all(), func(v *version) bool { return v == p.placeholder }))
	}
}

// fillPlaceholder gives a new key's earliest version the row that facts already point to.
func (p *Planner) fillPlaceholder() {
	if p.placeholder == nil {
		return
	}
	i := slices.IndexFunc(p.versions.all(), func(v *version) bool { return v.old == nil })
	if i < 0 {
		return
	}
	if i == 0 {
		p.earlyStart = p.placeholder.Start
	}
	v := p.versions.at(i)
	if p.needsChecksum(v) {
		v.Sum, v.sumStale = p.Sum(&p.hasher, v.Values, p.Summed), false
	}
	v.ID, v.old = p.placeholder.ID, p.placeholder.old
	p.plan.Made = append(p.plan.Made, v.ID)
	p.drop(p.placeholder.origin)
}
