package model

// checkUpdated checks that the active version has the value of the key's newest row.
// If the rows came in order, so has each closed version that of its last.
func checkUpdated(s subject) {
	m := s.model
	if !s.settings[withVisits] || m.unpromised != "" {
		return
	}
	for _, v := range s.versions {
		rows := filter(m.withValues(), func(o observation) bool { return s.settings.bound(o.at) < v.end })
		isSettled := v.end == openEnd || !m.untidy && !m.reordered
		if isSettled && len(rows) > 0 && v.cells[visits] != last(rows).cells[visits] {
			fail("update", "the version %s of %v should have %q", v.surrogateKey, s.key, last(rows).cells[visits])
		}
	}
}

// restoredColumns leaves out a column that an undo need not restore. Late rows do not update
// a closed version, and an undo gives each version the value of its newest row.
func restoredColumns(columns []column, before versions) []column {
	return filter(columns, func(c column) bool { return c != visits || len(before) == 1 && before[0].end == openEnd })
}
