package intake

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/dimload/dimload/internal/engine/mask"
	"github.com/dimload/dimload/scd/row"
)

// recipe is how one part's rows are converted. A raw row has the sourced columns,
// then the delete marker and the snapshot's time.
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
	// isDelete tests the marker. It is nil if there is none.
	isDelete func(row.Value) bool
}

// field is how one column's values are read.
type field struct {
	format *row.Format
	// kind is the type that they are read as. That is the column's, unless it is masked.
	kind row.Type
	// parse means that Go must read them, and cast that the server must as well.
	parse, cast bool
	// padded is their own type, if that is a character(n) whose trailing spaces are dropped first.
	padded *row.Type
	// declared is the column's own type in SQL, which may be an enum or a domain.
	declared             string
	notNull, ignoreNulls bool
}

// read appends a value, which is not NULL, as a type spells it.
func (f *field) read(dst []byte, v row.Value, as *row.Type) ([]byte, error) {
	if f.padded != nil {
		v = f.padded.Canonical(v)
	}
	return as.Parse(dst, v, f.format)
}

func (s *Spec) recipe(index int, part *Part) (*recipe, error) {
	l := s.Layout
	marker, err := part.find(s.Deletes.Column, "deleted_when")
	mayLack := l.OptionalMarker && len(row.Matches(part.Columns, s.Deletes.Column)) == 0
	if err != nil && !mayLack {
		return nil, err
	}
	snapshot, err := part.find(s.SnapshotColumn, "the snapshot column")
	if err != nil {
		return nil, err
	}
	r := &recipe{Part: part, index: index, plain: len(l.Masks) == 0, leading: true}
	r.inputs = slices.Concat(l.Inputs[index], []int{marker, snapshot})
	if marker >= 0 {
		r.isDelete = s.Deletes.Test(part.Columns[marker].Type)
	}
	for i, at := range r.inputs[:l.Sourced] {
		f := s.field(part, at, i)
		r.fields, r.all = append(r.fields, f), append(r.all, i)
		if f.parse || f.cast || f.notNull {
			r.work = append(r.work, i)
		}
		if f.cast || f.notNull || f.padded != nil || f.parse && f.kind.Name != "text" {
			r.typed = append(r.typed, i)
		}
		r.plain = r.plain && !f.parse && !f.cast
		r.leading = r.leading && (i >= l.Table.Keys || at < l.Table.Keys)
	}
	r.fields = append(r.fields, field{}, field{format: s.format(part, snapshot)})
	return r, nil
}

// find returns the position of the column that a setting names, or -1 if it names none.
func (p *Part) find(name, setting string) (int, error) {
	if name == "" || len(p.Columns) == 0 {
		return -1, nil
	}
	at := row.Index(p.Columns, name)
	if at < 0 {
		return at, fmt.Errorf("%s has no column %s, which %s names", p.Name, name, setting)
	}
	return at, nil
}

// field says how to read the part's column at a position, or -1, into one of the layout's.
func (s *Spec) field(part *Part, at, column int) field {
	table := s.Layout.Table
	to, masked := table.Values[column], mask.Find(s.Layout.Masks, column)
	if masked != nil {
		to.Type = masked.Type
	}
	f := field{
		format: s.format(part, at), kind: to.Type, declared: to.Type.String(),
		notNull: to.Name == table.DistributedBy, ignoreNulls: to.IgnoreNulls,
	}
	if at >= 0 {
		from := part.Columns[at].Type
		if from.Padded && s.Unpadded[column] {
			f.padded = &from
		}
		f.parse = f.padded != nil || !part.Printed || from.Name == "" || !from.Widens(to.Type)
		mayBeUnicode := to.Type.Kind == row.KindText || to.Type.Kind == row.KindOther
		f.cast = f.parse && to.Type.Kind == row.KindOther || s.NarrowEncoding && mayBeUnicode && masked == nil
	}
	stored := table.Column(to.Name)
	if stored == nil {
		return f
	}
	f.notNull = f.notNull || stored.NotNull && !to.IgnoreNulls
	if stored.Declared != stored.Type.Name && masked == nil {
		// Only the server knows an enum's labels and a domain's checks.
		f.cast, f.declared = true, stored.Declared
	}
	return f
}

// format returns how the part's column at a position, or -1, is spelt.
func (s *Spec) format(part *Part, at int) *row.Format {
	var from row.Column
	if at >= 0 {
		from = part.Columns[at]
	}
	format := part.Format
	format.Zone = s.Zone
	return cmp.Or(part.Formats[from.Name], format.For(from))
}
