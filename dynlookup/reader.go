package dynlookup

import (
	"errors"
	"fmt"
	"time"

	"github.com/dimload/dimload/scd/row"
)

// RowError is a fault of one row. The lookup can go on with the next.
type RowError struct {
	// Columns are the columns at fault.
	Columns []string
	// Problem says what is wrong and what to try, and quotes no value. Found has the values.
	Problem, Found string
}

func (e *RowError) Error() string { return e.Found + ": " + e.Problem }

// reader reads one column of a row as a type.
type reader struct {
	// Column has the type that is read.
	row.Column
	at     int
	format *row.Format
	// parse is false where the values are spelt rightly already.
	parse bool
	// padded is the column's type if that is a character(n), which loses its trailing spaces in another.
	padded *row.Type
	cast   Cast
	// wall, if set, is the zone in which an instant becomes a time without one.
	wall        *time.Location
	text, local []byte
}

func newReader(l Layout, at int, to row.Type) reader {
	from := l.Columns[at]
	r := reader{Column: row.Column{Name: from.Name, Type: to}, at: at, format: l.FormatOf(from), cast: l.Cast}
	r.text = []byte{} // an empty result is not NULL
	if from.Type.Padded && !to.Padded {
		r.padded = &from.Type
	}
	switch {
	case to.Kind == row.KindText && to.Size == 0:
	case from.Type.Kind == row.KindTimestamptz && to.Kind == row.KindTimestamp && l.Format.Zone != nil:
		r.parse, r.wall = true, l.Format.Zone
	default:
		r.parse = !l.Printed || !from.Type.Widens(to) && (to.Kind != row.KindOther || from.Type.Unbounded() != to)
	}
	return r
}

// read returns a value that is valid until the next call.
func (r *reader) read(values row.Row) (row.Value, error) {
	v := values[r.at]
	if r.padded != nil {
		v = r.padded.Canonical(v)
	}
	if !r.parse || v == nil {
		return v, nil
	}
	if r.wall != nil {
		v = r.onWall(v)
	}
	var err error
	if r.text, err = r.Type.Parse(r.text[:0], v, r.format); err != nil {
		return nil, r.fault(values, err.Error())
	}
	if r.cast == nil || r.Type.IsPrinted(r.text) {
		return r.text, nil
	}
	printed, err := r.cast(r.Type, r.text)
	if refused, ok := errors.AsType[*RowError](err); ok {
		return nil, r.fault(values, refused.Problem)
	}
	return printed, err
}

// onWall returns an instant as the clocks of r.wall show it.
func (r *reader) onWall(v row.Value) row.Value {
	at, err := row.ParseTime(v, r.format)
	instant := at.Time()
	if err != nil || instant.Year() < 1 || instant.Year() >= 9999 {
		return v
	}
	_, offset := instant.In(r.wall).Zone()
	r.local = row.TimeOf(instant.Add(time.Duration(offset) * time.Second)).Append(r.local[:0])
	return r.local
}

func (r *reader) fault(values row.Row, problem string) *RowError {
	return &RowError{Columns: []string{r.Name}, Problem: problem, Found: fmt.Sprintf("%s is %q", r.Name, values[r.at])}
}
