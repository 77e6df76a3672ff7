package intake

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/engine/schema"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/source"
)

// Spec says what to make of the rows.
type Spec struct {
	Layout *schema.Layout
	Zone   *time.Location
	// Marker is deleted_when's column, and Equals its value. SnapshotColumn has a stacked source's times.
	Marker, Equals, SnapshotColumn string
	// TimeSetting names, for messages, the setting that gives rows their time. The default is effective_at.
	TimeSetting string
	// Hides means that some of the sources' columns must be shown nowhere.
	Hides bool
	// Target is the server that reads the types that Go does not.
	Target *pg.Database
}

// Part is one source of a run.
type Part struct {
	source.Info
	// Reader is nil for a source that has been closed, to be opened again by Open.
	Reader source.Reader
	Open   func(context.Context) (source.Reader, error)
}

// Place names a row of the part for messages.
func (p *Part) Place(line int64) string {
	if p.Live {
		return fmt.Sprintf("%s, row %d", p.Name, line)
	}
	return fmt.Sprintf("%s, line %d", p.Name, line)
}

// Close closes the part's reader, if it is open.
func (p *Part) Close() {
	if p.Reader != nil {
		_ = p.Reader.Close() // it was only read
		p.Reader = nil
	}
}

// recipe is how one part's rows are converted. A raw row has the sourced columns,
// then the marker and the stamp.
type recipe struct {
	*Part
	index  int
	inputs []int
	fields []field
	// all lists the sourced columns, and work those with anything to check or convert.
	// typed is work without the columns that take any text.
	all, work, typed []int
	// plain means that no value needs converting, so that raw rows can be kept.
	plain bool
	// leading means that the key's cells come first, where no other can shift them.
	leading bool
	marks   func(row.Value) bool
}

type field struct {
	format *row.Format
	// parse is for Go, cast for the server.
	parse, cast, notNull bool
	into                 row.Type
}

func (s *Spec) recipe(index int, part *Part) (*recipe, error) {
	l := s.Layout
	r := &recipe{Part: part, index: index, inputs: slices.Clone(l.Inputs[index]), plain: true, leading: true}
	for _, extra := range []struct{ name, setting string }{{s.Marker, "deleted_when"}, {s.SnapshotColumn, "the snapshot column"}} {
		at := -1
		if extra.name != "" && len(part.Columns) > 0 {
			if at = row.Index(part.Columns, extra.name); at < 0 {
				return nil, fmt.Errorf("%s has no column %s, which %s names", part.Name, extra.name, extra.setting)
			}
		}
		r.inputs = append(r.inputs, at)
	}
	format := part.Format
	format.Zone = s.Zone
	for i, at := range r.inputs {
		var from row.Column
		if at >= 0 {
			from = part.Columns[at]
		}
		f := field{format: cmp.Or(part.Formats[from.Name], format.For(from))}
		if i < l.Sourced {
			to, stored := l.Table.Values[i], l.Table.Column(l.Table.Values[i].Name)
			f.notNull = stored != nil && stored.NotNull && !to.IgnoreNulls || to.Name == l.Table.DistributedBy
			if at >= 0 && (!part.Printed || from.Type.Name == "" || !from.Type.Widens(to.Type)) {
				f.cast, f.parse, r.plain = to.Type.Kind == row.KindOther, true, false
			}
			if f.parse && stored != nil && to.Type.Kind == row.KindText && stored.Declared != stored.Type.Name {
				f.cast = true // only the server knows an enum's labels and a domain's checks
			}
			if f.into = to.Type; f.cast && to.Type.Kind == row.KindText {
				f.into.Name = stored.Declared
			}
			if r.all = append(r.all, i); f.parse || f.notNull {
				r.work = append(r.work, i)
			}
			if f.notNull || f.cast || f.parse && to.Type.Name != "text" {
				r.typed = append(r.typed, i)
			}
			r.leading = r.leading && (i >= l.Table.Keys || at < l.Table.Keys)
		}
		r.fields = append(r.fields, f)
	}
	if at := r.inputs[l.Sourced]; at >= 0 {
		r.marks = marker(part.Columns[at].Type, s.Equals)
	}
	return r, nil
}

// marker returns the test for deleted_when. In a file, a boolean or a number
// matches however a spreadsheet has respelt it.
func marker(kind row.Type, equals string) func(row.Value) bool {
	if kind.Kind == row.KindText {
		kind = row.Type{Padded: kind.Padded}
		if word := strings.ToLower(equals); word == "true" || word == "false" {
			kind = row.MustType("boolean")
		} else if strings.Trim(equals, "0123456789") == "" {
			kind = row.MustType("numeric")
		}
	}
	want, wantErr := kind.Parse([]byte{}, row.Text(equals), nil)
	return func(v row.Value) bool {
		if v == nil || wantErr != nil {
			return v != nil && string(v) == equals
		}
		var scratch [32]byte
		got, err := kind.Parse(scratch[:0], v, nil)
		return err == nil && kind.Canonical(got).Equal(kind.Canonical(want))
	}
}

// lastTime returns the first time that is too late to start a version.
func (s *Spec) lastTime() row.Time {
	last := row.TimeOf(time.Date(9999, 12, 31, 0, 0, 0, 0, time.UTC))
	for _, open := range s.Layout.Table.OpenEnds {
		if t, err := row.ParseTime(row.Text(open), nil); err == nil && t != history.Open {
			last = min(last, t)
		}
	}
	return last
}
