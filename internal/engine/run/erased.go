package run

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/dimload/dimload/checksum"
	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/engine/intake"
	"github.com/dimload/dimload/internal/engine/schema"
	"github.com/dimload/dimload/internal/postgres/ledger"
	"github.com/dimload/dimload/scd/row"
)

// Erased tells a dimension's erased keys. A nil Erased has none.
type Erased struct {
	erasures *ledger.Erasures
	layout   *schema.Layout
	key      []byte
	// columns has the layout's columns that were erased for any key.
	columns []erasedColumn
	hasher  checksum.Hasher
	packed  []byte
}

type erasedColumn struct {
	position int
	tag      string
}

// Erased returns the table's erased keys, for values in a layout's order.
func (t *Table) Erased(ctx context.Context, layout *schema.Layout) (_ *Erased, err error) {
	if t.erasures == nil {
		t.erasures, err = t.Ledger.Erasures(ctx, layout.KeyTypes())
	}
	if t.erasures == nil {
		return nil, err
	}
	erased := &Erased{erasures: t.erasures, layout: layout}
	for position, c := range layout.SourcedColumns() {
		if tag := t.Ledger.State.ErasedColumns[c.Name]; tag != "" {
			erased.columns = append(erased.columns, erasedColumn{position, tag})
		}
	}
	return erased, nil
}

// At returns when the key of some values was last erased, or history.Never.
func (e *Erased) At(values row.Row) row.Time {
	if e == nil {
		return history.Never
	}
	e.key = e.layout.AppendKey(e.key[:0], values)
	return e.erasures.At(e.key)
}

// Has reports whether the key of some values was ever erased.
func (e *Erased) Has(values row.Row) bool { return e.At(values) != history.Never }

// predatesErasure reports whether a row must be dropped, since its key was erased after the
// row's time. Of a bad row that may be such a one, it keeps only the place.
func (in *Input) predatesErasure(r *intake.Row) bool {
	hasOwnTime := in.Layout.EffectiveAt >= 0
	if r.Bad == nil {
		in.values.Unpack(r.Values)
		if hasOwnTime {
			return r.At < in.erased.At(in.values)
		}
		return in.loadTime(r) < in.erased.At(in.values)
	}
	erasedAt := in.erased.erasures.Latest()
	if r.Bad.Key != nil {
		erasedAt = in.erased.erasures.At(r.Bad.Key)
	}
	before := in.loadTime(r) < erasedAt
	if before && r.Bad.Key != nil {
		return true
	}
	if before || hasOwnTime && erasedAt != history.Never && r.Bad.Key != nil {
		conceal(r.Bad, in.Parts[r.Part])
	}
	return false
}

// blankErasedColumns takes out of a row the values that were erased after its time. It follows predatesErasure.
func (in *Input) blankErasedColumns(r *intake.Row) {
	e, at := in.erased, in.loadTime(r)
	if r.Bad != nil {
		// Its own time may be what is bad about it.
		isErased := func(c erasedColumn) bool {
			erasedAt := e.erasures.ColumnAt(r.Bad.Key, c.tag)
			return at < erasedAt || in.Layout.EffectiveAt >= 0 && erasedAt != history.Never
		}
		if key := r.Bad.Key; slices.ContainsFunc(e.columns, isErased) {
			conceal(r.Bad, in.Parts[r.Part])
			r.Bad.Key = key
		}
		return
	}
	if in.Layout.EffectiveAt >= 0 {
		at = r.At
	}
	blanked := false
	for _, c := range e.columns {
		if in.values[c.position] != nil && at < e.erasures.ColumnAt(e.key, c.tag) {
			in.values[c.position], blanked = nil, true
		}
	}
	if !blanked {
		return
	}
	e.packed = in.values.Pack(e.packed[:0])
	r.Values = e.packed
	r.SetSums(in.Layout, &e.hasher, in.values)
	if in.Layout.EffectiveAt < 0 && in.bookmark != nil {
		in.ReadAllNext("the source has erased values, which a later load brings back")
	}
}

// loadTime returns the time of the load or snapshot that a row belongs to.
func (in *Input) loadTime(r *intake.Row) row.Time {
	switch {
	case r.SnapshotAt != history.Never:
		return r.SnapshotAt
	case len(in.Files) == len(in.Parts):
		return row.TimeOf(in.Files[r.Part].At)
	}
	return row.TimeOf(cmp.Or(in.options.At, in.now))
}

// conceal leaves nothing but the place of a bad row that may hold an erased key's values.
func conceal(bad *intake.Bad, part *intake.Part) {
	bad.Key, bad.Cells, bad.Reason = nil, nil, "a bad row, which is not shown since it may belong to an erased key"
	bad.Err = errors.New(part.Place(bad.Line) + ": " + bad.Reason)
}
