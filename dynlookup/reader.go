package dynlookup

import (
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
	// clock means that the type is a time of day.
	clock bool
	// wall, if set, is the zone in which an instant becomes a time without one.
	wall        *time.Location
	text, local []byte
}

func newReader(l Layout, at int, to row.Type) reader {
	from := l.Columns[at]
	r := reader{Column: row.Column{Name: from.Name, Type: to}, at: at, format: l.FormatOf(from), text: []byte{}}
	switch {
	case to.Kind == row.KindText && to.Size == 0:
	case from.Type.Kind == row.KindTimestamptz && to.Kind == row.KindTimestamp && l.Format.Zone != nil:
		r.parse, r.wall = true, l.Format.Zone
	default:
		r.parse, r.clock = !l.Printed || !from.Type.Widens(to), isClock(to)
	}
	return r
}

// read returns a value that is valid until the next call.
func (r *reader) read(values row.Row) (row.Value, error) {
	v := values[r.at]
	if !r.parse || v == nil {
		return v, nil
	}
	if r.wall != nil {
		if at, err := row.ParseTime(v, r.format); err == nil && at.Time().Year() >= 1 && at.Time().Year() < 9999 {
			_, offset := at.Time().In(r.wall).Zone()
			r.local = row.TimeOf(at.Time().Add(time.Duration(offset) * time.Second)).Append(r.local[:0])
			v = r.local
		}
	}
	var err error
	if r.clock {
		r.text, err = appendClock(r.text[:0], v)
	} else {
		r.text, err = r.Type.Parse(r.text[:0], v, r.format)
	}
	if err != nil {
		return nil, &RowError{[]string{r.Name}, err.Error(), fmt.Sprintf("%s is %q", r.Name, values[r.at])}
	}
	return r.text, nil
}
