package history

import (
	"strconv"

	"github.com/dimload/dimload/scd/row"
)

// derive sets the columns that follow from the order of a key's versions.
func (p *Planner) derive() {
	if len(p.versions) == 0 {
		return
	}
	for i := range p.Columns {
		switch c := &p.Columns[i]; c.Role {
		case Previous:
			if !p.overwrittenWith(c) {
				p.derivePrevious(i, c.Of)
			}
		case Current:
			newest := p.versions[0]
			for _, v := range p.versions {
				if v.End >= newest.End && (!v.empty() || v.Start == newest.End || newest.empty()) {
					newest = v
				}
			}
			for _, v := range p.versions {
				p.setDerived(v, i, newest.Values[c.Of])
			}
		case Number:
			first := int64(1)
			if n, err := strconv.ParseInt(string(p.versions[0].Values[i]), 10, 64); p.activeOnly && err == nil {
				first = n
			}
			for n, v := range p.versions {
				p.setDerived(v, i, strconv.AppendInt(nil, first+int64(n), 10))
			}
		case Flag:
			for _, v := range p.versions {
				if v.End == Open {
					p.setDerived(v, i, p.Active)
				} else {
					p.setDerived(v, i, p.Inactive)
				}
			}
		}
	}
}

func (p *Planner) derivePrevious(i, of int) {
	var before *version
	for _, v := range p.versions {
		switch {
		case before == nil && !p.activeOnly:
			p.setDerived(v, i, nil)
		case before == nil:
		case p.Columns[of].Equal(before.Values[of], v.Values[of]):
			p.setDerived(v, i, before.Values[i])
		default:
			p.setDerived(v, i, before.Values[of])
		}
		// A restated version lies inside another, and precedes nothing.
		if before == nil || v.End >= before.End {
			before = v
		}
	}
}

func (p *Planner) setDerived(v *version, i int, value row.Value) {
	if !p.Columns[i].Equal(v.Values[i], value) {
		v.set(i, value)
	}
}
