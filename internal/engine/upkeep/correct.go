package upkeep

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dimload/dimload/internal/engine/cast"
	"github.com/dimload/dimload/internal/engine/dimension"
	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/engine/run"
	"github.com/dimload/dimload/internal/engine/schema"
	"github.com/dimload/dimload/internal/postgres/ledger"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/scdtype"
	"github.com/dimload/dimload/scd/source"
)

// Correct sets values of one key for a span of time. If they hold already, it makes no run.
func Correct(
	ctx context.Context, db *pg.Database, d *scdtype.Dimension, c scdtype.Correction, o scdtype.CorrectOptions,
) (scdtype.Corrected, error) {
	if err := errors.Join(d.Validate(), c.Validate(d)); err != nil {
		return scdtype.Corrected{Dimension: d.Name}, err
	}
	job := run.Job{
		Name: d.Name, Kind: ledger.KindCorrect, Table: d.TableName(),
		LockTimeout: o.LockTimeout, Memory: run.MemoryOf(0),
	}
	proceed := func(plan scdtype.Corrected) bool { return len(plan.Spans) > 0 && (o.Confirm == nil || o.Confirm(plan)) }
	return planThenWrite(job, proceed, func(job run.Job) (scdtype.Corrected, error) {
		return correct(ctx, db, job, d, c)
	})
}

func correct(
	ctx context.Context, db *pg.Database, job run.Job, d *scdtype.Dimension, c scdtype.Correction,
) (scdtype.Corrected, error) {
	a := &amender{dimension: d, correction: c, corrected: scdtype.Corrected{Dimension: d.Name}}
	id, err := run.Do(ctx, db, job, func(ctx context.Context, r *run.Run) error {
		if r.Table.Catalog.Exists() && r.Table.Ledger.State.Key == nil {
			return fmt.Errorf("dimload has not loaded %s, or all its loads were undone, "+
				"so the tracked columns are not known; load it first", r.Table.Catalog)
		}
		layout, err := layoutToEdit(ctx, r, d)
		if err != nil {
			return err
		}
		a.store, err = edit(ctx, r, layout)
		if err != nil {
			return err
		}
		defer a.store.Close()
		return a.amend(ctx)
	})
	a.corrected.RunID = id
	return a.corrected, err
}

// amender applies a correction to its one key.
type amender struct {
	store      editing
	dimension  *scdtype.Dimension
	correction scdtype.Correction
	amendment  history.Amendment
	corrected  scdtype.Corrected
	// changed counts the spans in which a tracked value changes.
	changed int64
	// observations are what the ledger keeps of the correction, as of any load.
	observations []history.Snapshot
}

func (a *amender) amend(ctx context.Context) error {
	s := a.store
	key, err := parseKey(ctx, s.run, s.layout, a.dimension, a.correction.Key)
	if err != nil {
		return err
	}
	if key, err = s.storedSpelling(ctx, key); err != nil {
		return err
	}
	if err := errors.Join(a.readSpan(), a.readValues(ctx)); err != nil {
		return err
	}
	listKey := func(add func(row.Row) error) error { return add(key) }
	if err := s.Apply(ctx, dimension.Edit{List: listKey, Plan: a.planKey}); err != nil || !s.writes() {
		return err
	}
	if err := s.book.AddObservations(ctx, a.observations); err != nil {
		return fmt.Errorf("record the correction: %w", err)
	}
	s.run.Record.Changed, s.run.Record.Wrote = a.changed, s.Wrote()
	return s.Finish(ctx)
}

func (a *amender) readSpan() error {
	c, clock := &a.correction, a.store.Planner.Clock
	if now := a.store.run.Now; c.From.After(now) || c.To.After(now) {
		return errors.New("Correction.From and Correction.To cannot be in the future")
	}
	a.amendment.From, a.amendment.To = clock.Cut(row.TimeOf(c.From)), history.Never
	if c.To.IsZero() {
		return nil
	}
	a.amendment.To = clock.Cut(row.TimeOf(c.To))
	if a.amendment.To <= a.amendment.From {
		return errors.New("Correction.From and Correction.To are too close for the table's start column to tell apart; " +
			"give a longer span")
	}
	return nil
}

func (a *amender) readValues(ctx context.Context) error {
	server := cast.NewServer(ctx, "", source.Request{Connect: a.store.run.DB.Connect})
	defer server.Close()
	a.amendment.Values = map[int]row.Value{}
	for _, name := range slices.Sorted(maps.Keys(a.correction.Set)) {
		position, err := a.positionOf(name)
		if err != nil {
			return err
		}
		column, text := &a.store.table.Values[position], a.correction.Set[name]
		kind, masked, err := a.typeOf(column)
		if err != nil {
			return err
		}
		var value row.Value
		if text != nil {
			value, err = kind.Parse([]byte{}, row.Text(*text), &row.Format{Zone: a.dimension.Location()})
		}
		if err == nil && text != nil && !kind.IsPrinted(value) {
			value, err = server.Cast(kind, value)
		}
		switch {
		case err != nil && masked:
			return fmt.Errorf("the value does not fit %s, which is a masked %s", column.Name, kind)
		case err != nil:
			return misfitError(*text, column.Name, kind, err)
		case masked && value != nil:
			value = a.store.table.MaskKey.NewHasher().Append(nil, &kind, value)
		}
		a.amendment.Values[position] = value
	}
	return nil
}

// misfitError keeps the parser's reason, but no advice about a source's settings, which do not help here.
func misfitError(text, column string, kind row.Type, cause error) error {
	reason, advice, _ := strings.Cut(cause.Error(), "; ")
	switch {
	case strings.EqualFold(text, "null"):
		advice = "to set NULL, give no value, as in " + column + "="
	case advice == "" || strings.Contains(advice, "source's") || strings.Contains(advice, "file's"):
		advice = "write it as PostgreSQL prints it, such as 1234.5 for a number and 2024-01-31 for a date"
	}
	return fmt.Errorf("%q does not fit %s, whose type is %s: %s; %s", text, column, kind, reason, advice)
}

// typeOf returns the type that a column's values are read as, and whether they are then masked.
func (a *amender) typeOf(column *history.Column) (kind row.Type, masked bool, err error) {
	state := &a.store.book.State
	if state.Masked[column.Name] == "" {
		return column.Type, false, nil
	}
	err = cmp.Or(a.dimension.ValidateMaskKey(), schema.CheckMaskKey(a.store.table, state))
	return schema.MaskedType(state.Masked[column.Name]), true, err
}

// positionOf returns the place of a column that a correction may set.
func (a *amender) positionOf(name string) (int, error) {
	layout := a.store.layout
	position := layout.Position(name)
	_, repeated := a.amendment.Values[position]
	switch {
	case position < 0 || position >= layout.Sourced:
		return 0, fmt.Errorf("%s has no column %s that is loaded from its source; check the name", layout.Table, name)
	case repeated:
		return 0, fmt.Errorf("%s is set twice; give each column once", name)
	case layout.Table.Values[position].Role != history.Tracked:
		return 0, fmt.Errorf("%s is not tracked, so it has no value for a span of time; correct it in the source", name)
	}
	return position, nil
}

func (a *amender) planKey(key row.Row, stored *history.Key) (*history.Plan, error) {
	s, p := a.store, &a.store.Planner
	// Rows with their own times take the last load's, so that the next load's time is free to follow that.
	plan, loads, err := p.Amend(stored, &a.amendment, p.LastLoad)
	switch {
	case errors.Is(err, history.ErrNotCovered):
		return nil, fmt.Errorf("no version of %s covers %s; `dimload history` shows those that there are",
			s.layout.DescribeKey(key), s.layout.DescribeTime(a.amendment.From))
	case errors.Is(err, history.ErrOverruled):
		return nil, fmt.Errorf("%w; the cause may be a time before the key was first seen (under first_start), "+
			"a time that was compacted away, a time after the key's newest row, or a NULL under ignore_nulls", err)
	case err != nil:
		return nil, err
	}
	for _, load := range loads {
		seen := history.Snapshot{Run: s.run.ID, At: load.At, Dated: p.Dated, Seen: history.NewMarks()}
		a.observations = append(a.observations, seen)
	}
	for _, mark := range plan.Marks {
		a.observations[mark.Load].Seen.Note(mark)
	}
	a.describe(key, stored.Versions, plan)
	return plan, nil
}
