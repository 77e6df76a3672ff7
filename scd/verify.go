package scd

import (
	"context"

	"github.com/dimload/dimload/internal/audit"
	"github.com/dimload/dimload/internal/store"
)

// Finding is something that Verify found about one key, or about the table if Key is nil.
type Finding struct {
	Key []*string `json:"key"`
	// Kind is "overlap", "two active", "end before start", "no bound", "surrogate
	// key", "flag", "version", "checksum" or "fact", or for what is no Fault "gap",
	// "equal versions" or "unchecked".
	Kind   string `json:"kind"`
	Detail string `json:"detail"`
	Fault  bool   `json:"fault"`
}

// Verified sums up a Verify. Notes are the findings that are no fault.
type Verified struct {
	Keys     int64 `json:"keys"`
	Versions int64 `json:"versions"`
	Faults   int64 `json:"faults"`
	Notes    int64 `json:"notes"`
}

// Verify checks a Type-2 table, whichever tool built it, and calls f with each
// finding. It needs only read access, and streams.
func (w *Warehouse) Verify(ctx context.Context, d Dimension, f func(Finding) error) (verified Verified, err error) {
	s, table, err := w.stored(ctx, &d, store.Read, 0)
	if err != nil {
		return verified, err
	}
	defer s.Close()
	verified.Keys, verified.Versions, err = audit.Table(ctx, s, table, func(found audit.Finding) error {
		finding := Finding{Kind: found.Kind, Detail: found.Detail, Fault: found.Fault}
		if found.Key != nil {
			finding.Key = pointers(found.Key)
		}
		if found.Fault {
			verified.Faults++
		} else {
			verified.Notes++
		}
		return f(finding)
	})
	return verified, err
}
