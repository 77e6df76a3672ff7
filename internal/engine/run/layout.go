package run

import (
	"context"
	"fmt"

	"github.com/dimload/dimload/internal/engine/schema"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/internal/postgres/target"
	"github.com/dimload/dimload/scd/row"
)

// StoredLayout lays out one of the run's tables as it stands, for work that reads no source.
func (r *Run) StoredLayout(ctx context.Context, t *Table, settings *schema.Settings, use schema.Use) (*schema.Layout, error) {
	draft, err := schema.Stored(settings, t.existing(), use)
	if err != nil {
		return nil, err
	}
	return r.complete(ctx, t, draft)
}

// loadLayout lays out the run's table for its open sources.
func (r *Run) loadLayout(ctx context.Context, settings *schema.Settings, sources []schema.Source) (*schema.Layout, error) {
	draft, err := schema.ForLoad(settings, r.Table.existing(), schema.Loading{Sources: sources, Run: r.ID})
	if err != nil {
		return nil, err
	}
	layout, err := r.complete(ctx, r.Table, draft)
	if err != nil {
		return nil, err
	}
	if err := r.checkKeyTypes(ctx, layout.Table); err != nil {
		return nil, err
	}
	return layout, r.CheckEnds(ctx, layout, settings)
}

// checkKeyTypes refuses a key of a composite or a range whose equal values can differ in text.
func (r *Run) checkKeyTypes(ctx context.Context, table *target.Table) error {
	var key []row.Column
	for _, c := range table.Values[:table.Keys] {
		key = append(key, c.Column)
	}
	loose, part, err := pg.FindLoosePart(ctx, r.Tx, key)
	if err != nil || part == "" {
		return err
	}
	return fmt.Errorf("the key column %s has the type %s, which holds a %s, and dimload cannot follow its =; "+
		"put its parts in columns of their own, and make those the key", loose.Name, loose.Type, part)
}

// CheckEnds refuses to take on another tool's table if its ends are inclusive.
func (r *Run) CheckEnds(ctx context.Context, layout *schema.Layout, settings *schema.Settings) error {
	if !r.Table.Adopting() || !settings.MayHaveInclusiveEnds() {
		return nil
	}
	return layout.Table.CheckEnds(ctx, r.Tx)
}

func (t *Table) existing() schema.Existing {
	return schema.Existing{Catalog: t.Catalog, LedgerID: t.Ledger.ID, State: t.Ledger.State, Empty: t.Empty}
}

// complete answers a draft's questions from the table's rows, and gives the ledger the state that results.
func (r *Run) complete(ctx context.Context, t *Table, draft *schema.Draft) (*schema.Layout, error) {
	answers, err := r.answer(ctx, *draft.Table, draft.Questions)
	if err != nil {
		return nil, err
	}
	layout, err := draft.Complete(answers)
	if err != nil {
		return nil, err
	}
	t.Ledger.State = layout.State
	return layout, nil
}

func (r *Run) answer(ctx context.Context, table target.Table, asked schema.Questions) (answers schema.Answers, err error) {
	if asked.OpenEnds {
		if err := table.ReadOpenEnds(ctx, r.Tx); err != nil {
			return answers, err
		}
		answers.OpenEnds = table.OpenEnds
	}
	if asked.Flag != nil {
		if answers.Flags, err = table.ReadFlags(ctx, r.Tx, *asked.Flag); err != nil {
			return answers, err
		}
	}
	if answers.DeletionMark, err = table.FindDeletionMark(ctx, r.Tx, asked.DeletionMarks); err != nil {
		return answers, err
	}
	answers.Populated = map[string]bool{}
	for _, name := range asked.Populated {
		if answers.Populated[name], err = table.HasValues(ctx, r.Tx, name); err != nil {
			return answers, err
		}
	}
	return answers, nil
}
