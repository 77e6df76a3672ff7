package history

import "github.com/dimload/dimload/scd/row"

// UnknownID is the surrogate key of the row that stands for every key that a
// dimension lacks. Its natural key is wholly NULL, so no source row is ever its.
const UnknownID = 0

// unknownStart is 1900-01-01.
const unknownStart row.Time = -2_208_988_800_000_000

// Placeholder plans a version with nothing but its key, for a key that has no
// versions. The key's first row fills it in.
func (p *Planner) Placeholder(key row.Row, at row.Time) *Plan {
	p.LastVersion++
	return p.bare(p.LastVersion, key, at)
}

// Unknown plans the unknown row, a placeholder that is never filled.
func (p *Planner) Unknown() *Plan { return p.bare(UnknownID, nil, unknownStart) }

func (p *Planner) bare(id int64, key row.Row, start row.Time) *Plan {
	p.begin(&Key{})
	v := p.newVersion(Version{ID: id, Start: start, End: Open, Values: make(row.Row, len(p.Columns))})
	copy(v.Values, key)
	p.versions = append(p.versions, v)
	p.derive()
	v.Sum = p.Sum(&p.hasher, v.Values, p.Summed)
	p.plan.Inserts = append(p.plan.Inserts, &v.Version)
	p.LastEvent++
	p.plan.AddEvents = append(p.plan.AddEvents, Event{ID: p.LastEvent, Run: p.Run, Kind: Placeholder, At: start, Claimed: start, Version: id})
	return &p.plan
}
