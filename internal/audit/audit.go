// Package audit checks a Type-2 table with nothing but read access.
package audit

import (
	"context"
	"fmt"
	"strconv"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/dimload/dimload/checksum"
	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/layout"
	"github.com/dimload/dimload/internal/postgres/target"
	"github.com/dimload/dimload/internal/reference"
	"github.com/dimload/dimload/internal/store"
	"github.com/dimload/dimload/scd/row"
)

// Finding mirrors scd.Finding.
type Finding struct {
	Key          row.Row
	Kind, Detail string
	Fault        bool
}

// walk goes through a table by key and time, holding one version at a time.
type walk struct {
	*layout.Layout
	found        func(Finding) error
	err          error
	placeholders *roaring64.Bitmap
	hasher       checksum.Hasher

	keys, versions int64
	// For the current key: how many versions it has had, and the one that reaches furthest.
	count int64
	reach history.Version
}

// Table checks every version, and returns how many keys and versions there are.
func Table(ctx context.Context, s *store.Session, l *layout.Layout, found func(Finding) error) (keys, versions int64, err error) {
	w := &walk{Layout: l, found: found, placeholders: roaring64.New()}
	if err := s.Ledger.Placeholders(ctx, func(id int64) { w.placeholders.Add(uint64(id)) }); err != nil {
		return 0, 0, err
	}
	if l.Table.Checksum != "" && !l.Trusted && !s.Empty {
		w.report(nil, "unchecked", false, "the checksums were not checked: dimload did not write them for these columns, or this role may not read the dimload schema")
	}
	if err := l.Table.InOrder(ctx, s.Tx, nil, w.check); err != nil {
		return w.keys, w.versions, err
	}
	err = l.Table.Unidentified(ctx, s.Tx, func(v *target.Stored) error {
		if v.Unidentified {
			w.report(v, "surrogate key", true, "the version from %s has no %s", v.Start, l.Table.SurrogateKey.Name)
		} else {
			w.report(v, "surrogate key", true, "the %s %s is repeated", l.Table.SurrogateKey.Name, v.SurrogateKey())
		}
		return w.err
	})
	if err == nil && s.Ledger.Referenced {
		err = reference.Dangling(ctx, s.Tx, l.Table, func(column string, key row.Value, facts int64) error {
			w.report(nil, "fact", true, "%s is %s in %d of its rows, and no version has that %s", column, key, facts, l.Table.SurrogateKey.Name)
			return w.err
		})
	}
	return w.keys, w.versions, err
}

func (w *walk) report(v *target.Stored, kind string, fault bool, format string, args ...any) {
	finding := Finding{Kind: kind, Fault: fault, Detail: fmt.Sprintf(format, args...)}
	if v != nil {
		finding.Key = v.Values[:w.Table.Keys]
	}
	if w.err == nil {
		w.err = w.found(finding)
	}
}

func (w *walk) check(v *target.Stored) error {
	if w.versions++; w.keys == 0 || !w.SameKey(w.reach.Values, v.Values) {
		w.keys, w.count = w.keys+1, 0
	}
	w.count++
	w.checkBounds(v)
	w.checkDerived(v)
	// The unknown row may be one that the user has inserted.
	bare := w.placeholders.Contains(uint64(v.ID))
	if v.End == history.Open && w.Trusted && !bare && v.Sum != w.Rules.Sum(&w.hasher, v.Values, w.Rules.Summed) {
		w.report(v, "checksum", true, "the active version's checksum does not match its values, so one of them was edited")
	}
	if w.count == 1 || v.End >= w.reach.End {
		values := w.reach.Values
		w.reach = v.Version
		w.reach.Values = copyInto(values, v.Values)
	}
	return w.err
}

// copyInto reuses dst's memory.
func copyInto(dst, src row.Row) row.Row {
	if dst == nil {
		dst = make(row.Row, len(src))
	}
	for i, v := range src {
		if dst[i] = append(dst[i][:0:cap(dst[i])], v...); v == nil {
			dst[i] = nil
		} else if dst[i] == nil {
			dst[i] = row.Value{}
		}
	}
	return dst
}

func (w *walk) checkBounds(v *target.Stored) {
	before := &w.reach
	switch {
	case v.Start == history.Never:
		w.report(v, "no bound", true, "version %s has no start", v.SurrogateKey())
	case v.End == target.Endless:
		w.report(v, "no bound", true, "version %s has no end, and not the open end that active versions have", v.SurrogateKey())
	case v.End < v.Start:
		w.report(v, "end before start", true, "version %s starts at %s and ends at %s", v.SurrogateKey(), v.Start, v.End)
	}
	switch {
	case w.count == 1 || v.End < v.Start:
	case v.End == history.Open && before.End == history.Open:
		w.report(v, "two active", true, "two versions are active and overlap, from %s and from %s", before.Start, v.Start)
	case v.Start < before.End && v.Start < v.End:
		w.report(v, "overlap", true, "version %s starts at %s, inside the one from %s", v.SurrogateKey(), v.Start, before.Start)
	case v.Start > before.End && before.Start <= before.End:
		w.report(v, "gap", false, "no version holds from %s to %s", before.End, v.Start)
	case v.Start == before.End && w.Rules.Same(before.Values, v.Values):
		w.report(v, "equal versions", false, "no tracked value changes at %s", v.Start)
	}
}

func (w *walk) checkDerived(v *target.Stored) {
	for i := w.Fed; i < len(v.Values); i++ {
		switch c := &w.Table.Values[i]; c.Role {
		case history.Flag:
			want := w.Rules.Inactive
			if v.End == history.Open {
				want = w.Rules.Active
			}
			if !c.Equal(v.Values[i], want) {
				w.report(v, "flag", true, "version %s has %s in %s, not %s", v.SurrogateKey(), v.Values[i], c.Name, want)
			}
		case history.Number:
			if want := strconv.AppendInt(nil, w.count, 10); !c.Equal(v.Values[i], want) {
				w.report(v, "version", true, "version %s has the number %s in %s, not %s", v.SurrogateKey(), v.Values[i], c.Name, want)
			}
		}
	}
}
