package derive

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/source"
)

// Check implements source.Checker, for the source and for each of its lookups.
func (m mapped) Check(ctx context.Context, req source.Request) error {
	faults := []error{source.Check(ctx, m.inner, m.plan.request(req))}
	for _, l := range slices.Concat(m.plan.Lookups, m.plan.Unconnected) {
		own := source.Request{Target: req.Target, Connect: req.Connect, LockTimeout: req.LockTimeout}
		own.Skip = func(column string) bool { return !row.HasName(l.Columns(), column) }
		for _, condition := range l.Match {
			own.Key = append(own.Key, []string{condition.Column})
		}
		if err := source.Check(ctx, l.Source, own); err != nil {
			faults = append(faults, fmt.Errorf("lookup %s: %w", l.Name, err))
		}
	}
	return errors.Join(faults...)
}
