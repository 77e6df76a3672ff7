package dimension

import (
	"cmp"
	"fmt"

	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/scd/scdtype"
)

// checkBrakes refuses a run in which any snapshot closed or changed too many of the keys then in force.
func (l *loader) checkBrakes(m *mapping, inForce []int64) error {
	guardsMissing := m.closes && !l.options.AllowMissing
	if guardsMissing && len(m.snapshots) == 0 {
		return fmt.Errorf("%s has no snapshot to load; check the source, Options.From and Options.To", m.input.Parts[0].Name)
	}
	maxMissing, maxChanged := cmp.Or(l.dimension.MaxMissing, scdtype.DefaultMaxMissing), l.dimension.MaxChanged
	for i, s := range m.snapshots {
		e := &m.tally.snapshots[i]
		brake := scdtype.BrakeError{Keys: e.outcomes[history.Missing], Examples: e.someMissing, InForce: inForce[i]}
		// A source whose only keys were erased is not empty, and closes nothing.
		allErased := len(m.snapshots) == 1 && m.input.Accepted() > 0 && inForce[i] == 0
		// A captured table may begin empty, or have been emptied by changes that the brake has seen.
		capturedEmpty := m.input.Captured() && brake.Keys == 0
		switch {
		case guardsMissing && s.rows == 0 && !allErased && !capturedEmpty:
			brake.Brake = scdtype.BrakeEmpty
		case guardsMissing && brake.Keys > maxMissing.Allows(inForce[i]):
			brake.Brake, brake.Limit = scdtype.BrakeMissing, maxMissing
		case !l.options.AllowMissing && s.formerRows-s.rows > maxMissing.Allows(inForce[i]):
			// What a changed file has lost is taken back, whatever `missing` says.
			brake.Brake, brake.Limit = scdtype.BrakeShrunk, maxMissing
			brake.Keys, brake.Examples = s.formerRows-s.rows, nil
		case !l.options.AllowChanged && e.changedKeys > maxChanged.Allows(inForce[i]):
			brake.Brake, brake.Limit = scdtype.BrakeChanged, maxChanged
			brake.Keys, brake.Examples = e.changedKeys, e.someChanged
		default:
			continue
		}
		brake.Load = m.nameOf(i)
		return &brake
	}
	return l.checkClosed(m.commits, inForce)
}
