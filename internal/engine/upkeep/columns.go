package upkeep

import (
	"context"
	"fmt"
	"slices"

	"github.com/dimload/dimload/internal/engine/dimension"
	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/engine/run"
	"github.com/dimload/dimload/internal/engine/schema"
	"github.com/dimload/dimload/internal/postgres/ledger"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/scdtype"
)

// eraseColumns makes some values NULL for a key, or for all keys, and keeps the versions.
func eraseColumns(
	ctx context.Context, db *pg.Database, job run.Job, d *scdtype.Dimension, texts []string, o scdtype.EraseOptions,
) (erased scdtype.Erased, err error) {
	id, err := run.Do(ctx, db, job, func(ctx context.Context, r *run.Run) error {
		// Excluded columns may still have values.
		settings := schema.OfDimension(d)
		settings.Exclude = nil
		layout, err := r.StoredLayout(ctx, r.Table, settings, schema.Show)
		if err != nil {
			return err
		}
		table, err := edit(ctx, r, layout)
		if err != nil {
			return err
		}
		defer table.Close()
		erased, err = table.eraseColumns(ctx, d, texts, o)
		if err != nil {
			return err
		}
		r.Record.Changed, r.Record.Wrote = erased.Versions, table.Wrote()
		return table.Finish(ctx)
	})
	erased.RunID = id
	return erased, err
}

func (s editing) eraseColumns(
	ctx context.Context, d *scdtype.Dimension, texts []string, o scdtype.EraseOptions,
) (erased scdtype.Erased, err error) {
	var redaction dimension.Redaction
	redaction.Positions, err = erasablePositions(s.layout, d, o.Columns)
	if err != nil {
		return erased, err
	}
	for _, position := range redaction.Positions {
		erased.Columns = append(erased.Columns, s.table.Values[position].Name)
	}
	erasure := ledger.Erasure{KeyTypes: s.layout.KeyTypes(), At: row.TimeOf(s.run.Now)}
	if !o.AllKeys {
		redaction.Key, err = parseKey(ctx, s.run, s.layout, d, texts)
		if err != nil {
			return erased, err
		}
		found, err := s.findToErase(ctx, d, redaction.Key, texts)
		if err != nil {
			return erased, err
		}
		erasure, redaction.Erasure, erased.Rejects = found.Erasure, &found.Erasure, found.traces.Rejects
	}
	erased.Versions, err = s.Redact(ctx, redaction)
	if err == nil && s.writes() {
		s.book.RecordErasedColumns(s.run.ID, erasure, erased.Columns)
	}
	return erased, err
}

// erasablePositions returns the positions of the named columns, and of those that hold copies of their values.
func erasablePositions(l *schema.Layout, d *scdtype.Dimension, names []string) (positions []int, _ error) {
	for _, name := range names {
		position := l.Position(name)
		switch {
		case position < 0 || position >= l.Sourced:
			return nil, fmt.Errorf("%s has no column %s that is loaded from a source; "+
				"check the name, and for a previous or current column give the one that it follows", l.Table, name)
		case position < l.Table.Keys:
			return nil, fmt.Errorf("%s is part of the key; leave EraseOptions.Columns out to erase the whole key", name)
		case d.EffectiveAt != "" && position == l.Position(d.EffectiveAt):
			return nil, fmt.Errorf("%s is the effective_at column, and cannot be erased: "+
				"the versions' starts have the same times", name)
		}
		positions = append(positions, position)
	}
	for i, c := range l.Table.Values {
		if (c.Role == history.Previous || c.Role == history.Current) && slices.Contains(positions, c.Of) {
			positions = append(positions, i)
		}
	}
	slices.Sort(positions)
	for _, position := range positions {
		if c := l.Table.Column(l.Table.Values[position].Name); c.NotNull || c.Generated {
			return nil, fmt.Errorf("%s.%s is NOT NULL or generated, so it cannot be made NULL; "+
				"alter it first", l.Table, c.Name)
		}
	}
	return slices.Compact(positions), nil
}
