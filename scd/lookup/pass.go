package lookup

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/dimload/dimload/dynlookup"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/source"
)

// Connected is a lookup of any kind that is ready for rows.
type Connected struct {
	// Returns describes the returned columns. A dynamic lookup's end with NewLookupRow.
	Returns dynlookup.Layout
	// Match returns their values for an input row: once, or under MultipleAll once
	// per match. They are valid until the next call.
	Match func(input row.Row) ([]row.Row, error)
	Close func() error
	// Digest is as in Bound. It is nil for a dynamic lookup, whose answers depend on the rows before.
	Digest func() string
}

// Connect is Open for a connected lookup, which may be dynamic. A dynamic cache
// is filled at once, and under one Share all lookups of its name change the same one.
func (l Lookup) Connect(ctx context.Context, req source.Request, input dynlookup.Layout) (Connected, error) {
	if l.Cache == CacheDynamic {
		return l.connectDynamic(ctx, req, input)
	}
	b, err := l.Open(ctx, req, input)
	if err != nil {
		return Connected{}, err
	}
	return Connected{b.Returns, b.Match, b.Close, b.Digest}, nil
}

// Input is a source of rows to look up.
type Input struct {
	Source source.Source
	// Target is the URL for a database source, here or in the lookup, that names none.
	Target string
	// Connect, if set, lends connections to that database in place of Target, as in source.Request.
	Connect func(ctx context.Context) (conn *pgx.Conn, release func(), err error)
	// Zone is the zone of times that are given without one. Nil means UTC.
	Zone *time.Location
}

// Pass writes a header, then each input row followed by what the lookup returns for it.
func (l Lookup) Pass(ctx context.Context, input Input, write func(row.Row) error) error {
	req := source.Request{Target: input.Target, Connect: input.Connect}
	for _, name := range l.Definition.Inputs() {
		req.Key = append(req.Key, []string{name})
	}
	reader, err := input.Source.Open(ctx, req)
	if err != nil {
		return err
	}
	defer func() { _ = reader.Close() }()
	layout := layoutOf(reader.Info(), input.Zone)
	connected, err := l.Connect(ctx, req, layout)
	if err != nil {
		return err
	}
	defer func() { _ = connected.Close() }()

	var out row.Row
	for _, columns := range [][]row.Column{layout.Columns, connected.Returns.Columns} {
		for _, c := range columns {
			out = append(out, row.Text(c.Name))
		}
	}
	if err := write(out); err != nil {
		return err
	}
	for {
		values, matches, err := matchNext(reader, connected)
		if source.Ended(err) {
			return nil
		}
		if err != nil {
			return err
		}
		for _, match := range matches {
			out = append(append(out[:0], values...), match...)
			if err := write(out); err != nil {
				return err
			}
		}
	}
}

// matchNext looks the next row up. It adds the line to a fault of that row.
func matchNext(reader source.Reader, connected Connected) (values row.Row, matches []row.Row, err error) {
	values, err = reader.Next()
	if err == nil {
		matches, err = connected.Match(values)
	}
	_, unreadable := errors.AsType[*source.BadRow](err)
	_, unmatched := errors.AsType[*dynlookup.RowError](err)
	if unreadable || unmatched {
		err = fmt.Errorf("%s, line %d: %w", reader.Info().Name, reader.Line(), err)
	}
	return values, matches, err
}

func layoutOf(info source.Info, zone *time.Location) dynlookup.Layout {
	info.Format.Zone = zone
	return dynlookup.Layout{Columns: info.Columns, Format: info.Format, Formats: info.Formats, Printed: info.Printed}
}
