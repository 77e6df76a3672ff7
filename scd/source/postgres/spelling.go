package postgres

import (
	"context"
	"strconv"

	"github.com/jackc/pgx/v5"

	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/row"
)

// shortFloatsVersion is the first that prints a float with just the digits that it needs.
const shortFloatsVersion = 12

var (
	instant = row.MustType("timestamptz")
	exact   = &row.Format{Decimal: "."}
)

// spelling gives values the text that they have under dimload's fixed settings.
type spelling struct {
	// onServer means that the server must gather all rows, and then print them under
	// those settings. That costs it time and space, so Go respells what it can.
	onServer bool
	respelt  []respeltColumn
}

type respeltColumn struct {
	at   int
	typ  row.Type
	text []byte
}

func newSpelling(ctx context.Context, tx pgx.Tx, columns []row.Column, roleSettings bool) (s spelling, err error) {
	var differs pg.Printing
	if roleSettings {
		if differs, err = pg.CurrentPrinting(ctx, tx); err != nil {
			return s, err
		}
	}
	longFloats := pg.Version(tx.Conn()) < shortFloatsVersion
	for at, c := range columns {
		t := c.Type
		switch {
		case t.IsTime() && differs.Dates, t.Kind == row.KindFloat && differs.Floats:
			s.onServer = true
		case t.Kind == row.KindOther && differs != pg.Printing{} && !printsAlike[t.Name]:
			s.onServer = true
		}
		if t.Kind == row.KindTimestamptz && differs.Zone || t.Kind == row.KindFloat && longFloats {
			s.respelt = append(s.respelt, respeltColumn{at: at, typ: t})
		}
	}
	return s, nil
}

// printsAlike has common types of row.KindOther whose text depends on no setting.
var printsAlike = map[string]bool{
	"json": true, "jsonb": true, "citext": true, "inet": true, "cidr": true, "time without time zone": true,
	"text[]": true, "character varying[]": true, "integer[]": true, "bigint[]": true, "uuid[]": true,
}

// respell rewrites a row's values, which are then valid until the next call.
func (s *spelling) respell(values row.Row) error {
	for i := range s.respelt {
		c := &s.respelt[i]
		v := values[c.at]
		if v == nil {
			continue
		}
		if c.typ.Kind == row.KindFloat {
			number, err := strconv.ParseFloat(string(v), c.typ.Size)
			if err != nil {
				return err
			}
			v = strconv.AppendFloat(nil, number, 'g', -1, c.typ.Size)
		}
		var err error
		if c.text, err = c.typ.Parse(c.text[:0], v, exact); err != nil {
			return err
		}
		values[c.at] = c.text
	}
	return nil
}
