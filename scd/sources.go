package scd

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/dimload/dimload/internal/engine/intake"
	"github.com/dimload/dimload/internal/layout"
	"github.com/dimload/dimload/scd/source"
)

// chooseSnapshots lists a drop folder's unseen files, and puts the snapshots to load in order.
func (l *load) chooseSnapshots(ctx context.Context) error {
	if i := slices.IndexFunc(l.d.Sources, isFolder); i >= 0 && !l.dated {
		if len(l.d.Sources) > 1 || l.stamp != "" {
			return errors.New("a drop folder's files each have a time of their own, so it cannot be read with other sources or a snapshot column")
		}
		all, err := l.d.Sources[i].(source.Folder).Snapshots(ctx, l.d.zone())
		if err != nil {
			return err
		}
		seen, err := l.session.Ledger.Files(ctx)
		if err != nil {
			return err
		}
		l.dated, l.snapshots = true, slices.DeleteFunc(all, func(s source.Snapshot) bool {
			digest, ok := seen[s.Name]
			return ok && digest == s.Digest && !l.o.Full
		})
	}
	l.snapshots = slices.DeleteFunc(l.snapshots, func(s source.Snapshot) bool { return !l.wanted(s.At) })
	slices.SortStableFunc(l.snapshots, func(a, b source.Snapshot) int { return a.At.Compare(b.At) })
	if l.kind == "backfill" && l.dated && len(l.snapshots) == 0 {
		return errors.New("there is no snapshot to load; check the files, --from and --to")
	}
	return nil
}

func isFolder(s source.Source) bool {
	_, ok := s.(source.Folder)
	return ok
}

func (l *load) wanted(at time.Time) bool {
	return (l.o.From.IsZero() || !at.Before(l.o.From)) && (l.o.To.IsZero() || !at.After(l.o.To))
}

// open opens the sources into l.parts, and lays the table out for them.
func (l *load) open(ctx context.Context) (*layout.Layout, error) {
	sources := l.d.Sources
	if l.dated {
		sources = nil
		for _, snapshot := range l.snapshots {
			sources = append(sources, snapshot.Source)
		}
	}
	s := l.session
	loading := layout.Loading{Run: s.Run, Empty: s.Empty}
	for i, from := range sources {
		part, err := l.openPart(ctx, from, i)
		if err != nil {
			return nil, err
		}
		// A year of files is not kept open at once.
		if l.parts = append(l.parts, part); l.dated && i > 0 {
			part.Close()
		}
		described := layout.Source{Info: part.Info}
		if l.dated {
			described.Load = i
		}
		loading.Sources = append(loading.Sources, described)
	}
	table, err := layout.ForLoad(ctx, s.Tx, l.settings, s.Catalog, s.Ledger, loading)
	if err != nil {
		return nil, err
	}
	l.d.setRules(table, l.kind == "load" && slices.ContainsFunc(l.parts, func(p *intake.Part) bool { return p.Live }))
	if err := l.checkWatermark(table); err != nil || !table.Grown {
		return table, err
	}
	// A new column's values are in the rows behind the watermark too.
	for i, part := range l.parts {
		if part.Partial {
			if err := l.reopenWhole(ctx, part, sources[i]); err != nil {
				return nil, err
			}
		}
	}
	return table, nil
}

func (l *load) request(since *source.Since) source.Request {
	return source.Request{Target: l.URL(), Connect: l.database().Connect, Key: l.settings.KeyNames(), Skip: l.settings.Skip(), Since: since, LockTimeout: l.o.LockTimeout}
}

func (l *load) openPart(ctx context.Context, from source.Source, index int) (*intake.Part, error) {
	since, of := l.since(index)
	part := &intake.Part{Open: func(ctx context.Context) (source.Reader, error) { return from.Open(ctx, l.request(nil)) }}
	var err error
	if part.Reader, err = from.Open(ctx, l.request(since)); err != nil {
		return nil, err
	}
	if part.Info = part.Reader.Info(); part.Partial && origin(part) != of {
		return part, l.reopenWhole(ctx, part, from) // the watermark was another source's
	}
	return part, nil
}

func (l *load) reopenWhole(ctx context.Context, part *intake.Part, from source.Source) (err error) {
	part.Close()
	if part.Reader, err = from.Open(ctx, l.request(nil)); err != nil {
		return err
	}
	if info := part.Reader.Info(); slices.Equal(info.Columns, part.Columns) {
		part.Info = info
		return nil
	}
	part.Close()
	return fmt.Errorf("%s changed while it was being opened; load it again", part.Name)
}
