package target

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/row"
)

// looksOpen reports whether an end can only mean "no end". A feed may close a
// version well ahead, but not by decades, nor by years and at the turn of one.
func looksOpen(end row.Time) bool {
	ahead := func(years int) bool { return end > row.TimeOf(time.Now().AddDate(years, 0, 0)) }
	return ahead(50) || ahead(2) && (end.Time().YearDay() >= 365 || ahead(20) && end.Time().YearDay() == 1)
}

// OpenEndError is a table whose open versions end in something unexpected.
type OpenEndError struct{ Table, Found, Want string }

func (e *OpenEndError) Error() string {
	return fmt.Sprintf("%s has open versions that end in %s, but meta.open_end is %s; "+
		"set meta.open_end to what the table uses", e.Table, e.Found, e.Want)
}

func (t *Table) openEndError(found row.Value) error {
	want := "null"
	if len(t.OpenEnds) > 0 {
		want = t.OpenEnds[0]
	}
	return &OpenEndError{t.String(), strings.TrimSuffix(found.String(), " 00:00:00"), want}
}

// ReadOpenEnds checks the open end against the table's rows, and takes over their
// spellings of it. In a timestamptz column it depends on the zone of its writer.
func (t *Table) ReadOpenEnds(ctx context.Context, tx pgx.Tx) error {
	want := row.Time(0)
	if len(t.OpenEnds) > 0 {
		want, _ = row.ParseTime(row.Text(t.OpenEnds[0]), nil) // validated with the settings
	}
	var found []string
	query := fmt.Sprintf(`select %[1]s from %[2]s where %[1]s is null or %[1]s > $1::timestamp
		group by 1 order by count(*) desc limit 100`, pg.Quote(t.End.Name), t.SQL())
	farAhead := row.TimeOf(time.Now().AddDate(2, 0, 0))
	err := pg.Scan(ctx, tx, query, [][]byte{farAhead.Append(nil)}, 0, 1, func(r row.Row) error {
		if end, err := row.ParseTime(r[0], nil); r[0] != nil && err == nil && end != want && !looksOpen(end) {
			return nil
		}
		if r[0] == nil && len(t.OpenEnds) == 0 {
			return nil
		}
		if r[0] == nil || len(t.OpenEnds) == 0 {
			return t.openEndError(r[0])
		}
		end, err := row.ParseTime(r[0], nil)
		withinAZone := max(end, want)-min(end, want) <= row.Time(16*time.Hour.Microseconds())
		if err != nil || end != want && (t.End.Type.Kind != row.KindTimestamptz || !withinAZone) {
			return t.openEndError(r[0])
		}
		found = append(found, string(r[0]))
		return nil
	})
	if len(found) > 0 {
		t.OpenEnds = found
	}
	return err
}

var flagPairs = [][2]string{
	{"true", "false"}, {"Y", "N"}, {"1", "0"}, {"Yes", "No"}, {"YES", "NO"}, {"yes", "no"}, {"y", "n"},
	{"T", "F"}, {"t", "f"}, {"TRUE", "FALSE"}, {"True", "False"},
	{"A", "I"}, {"Active", "Inactive"}, {"ACTIVE", "INACTIVE"}, {"Current", "Expired"},
}

// ReadFlags returns the values that a flag column has on active and on closed
// versions. Where the table has no such rows, the usual partner stands in.
func (t *Table) ReadFlags(ctx context.Context, tx pgx.Tx, flag row.Column) (flags [2]string, err error) {
	if t.Column(flag.Name) != nil && flag.Type.Kind != row.KindBool {
		query := fmt.Sprintf("select coalesce(%s, false), t.%s::text from %s t where t.%[2]s is not null group by 1, 2 "+
			"order by count(*), 2", t.ActiveSQL(), pg.Quote(flag.Name), t.SQL())
		err = pg.Scan(ctx, tx, query, nil, 1, 2, func(r row.Row) error {
			flags[1-r[0][0]] = string(flag.Type.Canonical(r[1]))
			return nil
		})
	}
	if err != nil || flags[0] != "" && flags[1] != "" && flags[0] != flags[1] {
		return flags, err
	}
	if flags[0] != "" {
		flags[1] = ""
	}
	i := slices.IndexFunc(flagPairs, func(pair [2]string) bool {
		_, err := flag.Type.Parse(nil, row.Text(pair[1]), nil)
		return err == nil && (flags == [2]string{} || pair[0] == flags[0] || pair[1] == flags[1])
	})
	if i < 0 {
		return flags, fmt.Errorf("%s: the flag %s holds %q, and its other value cannot be told; "+
			"set meta.flag_values to the active and the closed value", t, flag.Name, flags[0]+flags[1])
	}
	return flagPairs[i], nil
}

// FindDeletionMark returns the first of some text columns whose values are those of dbt_is_deleted, or "".
func (t *Table) FindDeletionMark(ctx context.Context, tx pgx.Tx, columns []string) (string, error) {
	for _, name := range columns {
		hasOthers, err := t.has(ctx, tx, pg.Quote(name)+"::text not in ('True', 'False')")
		if err != nil {
			return "", err
		}
		if hasOthers {
			continue
		}
		if marks, err := t.HasValues(ctx, tx, name); marks || err != nil {
			return name, err
		}
	}
	return "", nil
}
