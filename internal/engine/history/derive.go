package history

import (
	"strconv"

	"github.com/dimload/dimload/scd/row"
)

// derive sets the columns that follow from the order of a key's versions.
func (p *Planner) derive() {
	versions := p.versions.all()
	if len(versions) == 0 {
		return
	}
	for i := range p.Columns {
		c := &p.Columns[i]
		switch {
		case c.Role == Previous && !p.followsOverwrite(c):
			p.derivePrevious(versions, i)
		case c.Role == Current:
			p.deriveCurrent(versions, i)
		case c.Role == Number:
			p.deriveNumber(versions, i)
		case c.Role == Flag:
			p.deriveFlag(versions, i)
		}
	}
}

func (p *Planner) derivePrevious(versions []*version, i int) {
	of := p.Columns[i].Of
	var before *version
	for _, v := range versions {
		switch {
		case before == nil && p.activeOnly:
		case p.mayFollowDropped(v, before):
		case before == nil:
			p.setDerived(v, i, nil)
		case p.Columns[of].Equal(before.Values[of], v.Values[of]):
			p.setDerived(v, i, before.Values[i])
		default:
			p.setDerived(v, i, before.Values[of])
		}
		if p.follows(v, before) {
			before = v
		}
	}
}

func (p *Planner) deriveCurrent(versions []*version, i int) {
	var newest *version
	for _, v := range versions {
		if p.follows(v, newest) {
			newest = v
		}
	}
	if newest == nil {
		newest = versions[len(versions)-1]
	}
	for _, v := range versions {
		p.setDerived(v, i, newest.Values[p.Columns[i].Of])
	}
}

// follows reports whether a version is the key's next state after the one before, which
// may be nil. An empty version is none if it lies inside that one, or no longer counts.
func (p *Planner) follows(v, before *version) bool {
	switch {
	case v.retracted != nil:
		return false
	case before == nil || !v.empty() || v.Start == before.End:
		return true
	}
	restated := p.restatesBefore(v.Start, Never) > 0 && p.lastEventAt(v.Start) == nil
	return v.Start > before.End && !restated
}

func (p *Planner) deriveNumber(versions []*version, i int) {
	first := int64(1)
	stored, err := strconv.ParseInt(string(versions[0].Values[i]), 10, 64)
	if p.activeOnly && err == nil {
		first = stored
	}
	for n, v := range versions {
		p.setDerived(v, i, strconv.AppendInt(nil, first+int64(n), 10))
	}
}

func (p *Planner) deriveFlag(versions []*version, i int) {
	for _, v := range versions {
		if v.End == Open {
			p.setDerived(v, i, p.Active)
		} else {
			p.setDerived(v, i, p.Inactive)
		}
	}
}

// setDerived leaves a value alone that is only spelt differently.
func (p *Planner) setDerived(v *version, i int, value row.Value) {
	if !p.Columns[i].Equal(v.Values[i], value) {
		p.set(v, i, value)
	}
}
