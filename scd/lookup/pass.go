package lookup

import (
	"context"
	"errors"
	"fmt"
	"time"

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
	return Connected{b.Returns, b.Match, b.Close}, nil
}

// Input is a source of rows to look up.
type Input struct {
	Source source.Source
	// Target is the URL for a database source, here or in the lookup, that names none.
	Target string
	// Zone is the zone of times that are given without one. Nil means UTC.
	Zone *time.Location
}

// Pass writes a header, then each input row followed by what the lookup returns for it.
func (l Lookup) Pass(ctx context.Context, input Input, write func(row.Row) error) error {
	req := source.Request{Target: input.Target}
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
	for err = write(out); err == nil; {
		var values row.Row
		var matches []row.Row
		if values, err = reader.Next(); err == nil {
			matches, err = connected.Match(values)
		}
		for i := 0; i < len(matches) && err == nil; i++ {
			out = append(append(out[:0], values...), matches[i]...)
			err = write(out)
		}
	}
	_, bad := errors.AsType[*source.BadRow](err)
	if _, unmatched := errors.AsType[*dynlookup.RowError](err); bad || unmatched {
		return fmt.Errorf("%s, line %d: %w", reader.Info().Name, reader.Line(), err)
	}
	if source.Ended(err) {
		return nil
	}
	return err
}

func layoutOf(info source.Info, zone *time.Location) dynlookup.Layout {
	info.Format.Zone = zone
	return dynlookup.Layout{Columns: info.Columns, Format: info.Format, Formats: info.Formats, Printed: info.Printed}
}
