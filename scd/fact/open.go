package fact

import (
	"context"
	"fmt"
	"slices"

	"github.com/rs/zerolog"

	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/engine/intake"
	"github.com/dimload/dimload/internal/layout"
	"github.com/dimload/dimload/internal/postgres/target"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/source"
)

var timestamptz = row.MustType("timestamptz")

// open opens the sources into l.parts, and lays the table out for them.
func (l *load) open(ctx context.Context) error {
	s := l.session
	if s.Ledger.State.OpenEnd != "" || slices.ContainsFunc(l.dimensions, func(d *dimension) bool { return d.table.SQL() == s.Catalog.SQL() }) {
		return wrong(fmt.Sprintf("%s is the table of a dimension; name another", s.Catalog), "table")
	}
	sources, err := l.sources(ctx)
	if err != nil || len(sources) == 0 {
		return err
	}
	l.settings = l.Fact.settings()
	request := source.Request{Target: l.db.URL(), Connect: l.db.Connect, Key: l.settings.KeyNames(), Skip: l.settings.Skip(), LockTimeout: l.o.LockTimeout}
	loading := layout.Loading{Run: s.Run, Empty: s.Empty}
	for i, from := range sources {
		part := &intake.Part{Open: func(ctx context.Context) (source.Reader, error) { return from.Open(ctx, request) }}
		if part.Reader, err = part.Open(ctx); err != nil {
			return err
		}
		part.Info, l.parts = part.Reader.Info(), append(l.parts, part)
		// A year of files is not kept open at once.
		if loading.Sources = append(loading.Sources, layout.Source{Info: part.Info}); len(l.files) > 0 && i > 0 {
			part.Close()
		}
	}
	if l.layout, err = layout.ForLoad(ctx, s.Tx, l.settings, s.Catalog, s.Ledger, loading); err != nil {
		return err
	}
	for _, warning := range l.layout.Warnings {
		zerolog.Ctx(ctx).Warn().Str("dimension", l.Name).Msg(warning)
	}
	l.layout.Rules.Summed = nil // facts have no checksum
	return l.arrange(ctx)
}

// sources replaces each drop folder with its unseen files.
func (l *load) sources(ctx context.Context) (sources []source.Source, _ error) {
	for _, from := range l.Sources {
		folder, ok := from.(source.Folder)
		if !ok {
			sources = append(sources, from)
			continue
		}
		files, err := folder.Snapshots(ctx, l.zone())
		if err != nil {
			return nil, err
		}
		seen, err := l.session.Ledger.Files(ctx)
		if err != nil {
			return nil, err
		}
		// The files after one that changed are read again, since they may amend its facts.
		first := slices.IndexFunc(files, func(file source.Snapshot) bool {
			digest, ok := seen[file.Name]
			return !ok || digest != file.Digest || l.o.Full
		})
		for i := first; i >= 0 && i < len(files); i++ {
			sources, l.files = append(sources, files[i].Source), append(l.files, files[i])
		}
	}
	return sources, nil
}

// arrange settles the types that a fact's settings imply, and adds the columns that no source feeds.
func (l *load) arrange(ctx context.Context) error {
	fed, catalog := l.layout.Table.Values, l.session.Catalog
	if at := l.layout.EffectiveAt; at >= 0 && l.undecided(at) {
		fed[at].Type = timestamptz
	}
	for _, p := range l.pointers {
		if err := p.dimension.open(ctx, l); err != nil {
			return err
		}
		for i, name := range p.Match {
			at := slices.IndexFunc(fed, func(c history.Column) bool { return c.Name == name })
			if at < 0 {
				at = slices.IndexFunc(fed, func(c history.Column) bool { return row.SameName(c.Name, name) })
			}
			if at < 0 {
				return wrong(name+" is not a column that the source feeds", "dimensions", p.Column, "match")
			}
			if key := p.dimension.key; key != nil && l.undecided(at) && l.untyped(at) && key[i].Type.Kind != row.KindText {
				fed[at].Type = key[i].Type
			}
			p.positions = append(p.positions, at)
		}
	}
	for _, c := range fed {
		l.columns = append(l.columns, c.Column)
	}
	for _, p := range l.pointers {
		if err := p.bind(l.columns, l.zone()); err != nil {
			return err
		}
		l.columns = append(l.columns, own(catalog, p.Column, p.dimension.surrogate))
	}
	if l.At == "" {
		l.columns = append(l.columns, own(catalog, FirstLoaded, timestamptz))
	}
	if at := l.columns[l.timeColumn()]; at.Type.Kind != row.KindTimestamptz && (l.At == "" || !at.Type.IsTime()) {
		return fmt.Errorf("%s.%s gives the facts their times, and has the type %s; make it a timestamptz", catalog, at.Name, at.Type)
	}
	l.facts = target.NewFacts(catalog, l.columns, len(l.Key))
	return nil
}

// own returns a column that dimload fills: the table's, or a new one.
func own(catalog *target.Catalog, name string, t row.Type) row.Column {
	if stored := catalog.Find(name); stored != nil {
		return stored.Column
	}
	return row.Column{Name: name, Type: t}
}

func (l *load) timeColumn() int {
	if l.At == "" {
		return len(l.columns) - 1
	}
	return l.layout.EffectiveAt
}

// undecided reports a fed column that is text for want of a setting or a table to say otherwise.
func (l *load) undecided(at int) bool {
	c := l.layout.Table.Values[at]
	return c.Type.Kind == row.KindText && l.session.Catalog.Column(c.Name) == nil &&
		!slices.ContainsFunc(l.Columns, func(set Column) bool { return set.Type != "" && row.SameName(set.Name, c.Name) })
}

func (l *load) untyped(at int) bool {
	for i, part := range l.parts {
		if from := l.layout.Inputs[i][at]; from >= 0 && part.Columns[from].Type.Name != "" {
			return false
		}
	}
	return true
}
