package run

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/dimload/dimload/internal/engine/intake"
	"github.com/dimload/dimload/internal/engine/schema"
	"github.com/dimload/dimload/internal/postgres/ledger"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/scdtype"
	"github.com/dimload/dimload/scd/source"
)

// Input is a load's open sources, and the layout of its table for them.
type Input struct {
	Parts []*intake.Part
	// Files has the dated files among the parts, in order.
	Files  []source.Snapshot
	Layout *schema.Layout
	// NamesErased, if set, reports whether a bad row of a fact names a dimension's erased key.
	NamesErased func(*intake.Bad) bool

	db      *pg.Database
	sources Sources
	options scdtype.Options
	// narrowEncoding means that the target's encoding is not UTF8.
	narrowEncoding bool
	// stream is nil until Start.
	stream *intake.Stream

	// erased is nil unless the table has erased keys. values is room for a row.
	erased *Erased
	values row.Row
	now    time.Time

	read, rejected int64
	rejects        ledger.Rejects
	// highest has each part's greatest watermark, or NULL.
	highest []row.Value
	// loaded has the greatest watermark that earlier loads read of each part, or NULL.
	loaded []row.Value
}

// open opens the sources that are due, and lays the table out for them. It returns nil if none is.
func (r *Run) open(ctx context.Context, sources Sources, o scdtype.Options) (*Input, error) {
	if err := r.checkFactTable(); err != nil {
		return nil, err
	}
	due, err := sources.choose(ctx, r, o)
	if err != nil || len(due) == 0 {
		return nil, err
	}
	in := &Input{db: r.DB, now: r.Now, sources: sources, options: o, highest: make([]row.Value, len(due))}
	in.narrowEncoding = r.Tx.Conn().PgConn().ParameterStatus("server_encoding") != "UTF8"
	if err := in.open(ctx, r, due); err != nil {
		in.close()
		return nil, err
	}
	return in, nil
}

func (in *Input) open(ctx context.Context, r *Run, due []chosen) (err error) {
	described := make([]schema.Source, len(due))
	for i, next := range due {
		if err := in.openPart(ctx, next, r.Table.Ledger.State.Watermarks); err != nil {
			return err
		}
		described[i].Info = in.Parts[i].Info
		if next.file == nil {
			continue
		}
		in.Files, described[i].Snapshot = append(in.Files, *next.file), i
		// A year of files is not kept open at once.
		if i > 0 {
			in.Parts[i].Close()
		}
	}
	if in.Layout, err = r.loadLayout(ctx, in.sources.Settings, described); err != nil {
		return err
	}
	in.values = make(row.Row, in.Layout.Sourced)
	if in.erased, err = r.Table.Erased(ctx, in.Layout); err != nil {
		return err
	}
	if err := in.checkWatermark(); err != nil {
		return err
	}
	// A new column's values are in the rows behind the watermark too.
	for _, part := range in.Parts {
		if in.Layout.Grown && part.Partial {
			if err := reopenWhole(ctx, part); err != nil {
				return err
			}
		}
	}
	return nil
}

// openPart opens the next source, from its watermark if it has one.
func (in *Input) openPart(ctx context.Context, next chosen, marks []ledger.Watermark) (err error) {
	settings := in.sources.Settings
	whole := source.Request{
		Target: in.db.URL(), Connect: in.db.Connect, LockTimeout: in.options.LockTimeout,
		Key: settings.KeyNames(), Skip: settings.Skip(), Deletes: source.Deletes(in.sources.DeletedWhen),
	}
	for _, name := range []string{settings.EffectiveAt, settings.Watermark, in.sources.SnapshotColumn} {
		if name != "" {
			whole.Times = append(append(whole.Times, name), settings.Column(name).From...)
		}
	}
	part := &intake.Part{Open: func(ctx context.Context) (source.Reader, error) { return next.source.Open(ctx, whole) }}

	request, mark := whole, ledger.Watermark{}
	if index := len(in.Parts); index < len(marks) && next.file == nil {
		mark = marks[index]
		request.Since = in.since(mark)
	}
	if part.Reader, err = next.source.Open(ctx, request); err != nil {
		return err
	}
	part.Info = part.Reader.Info()
	in.Parts = append(in.Parts, part)
	if part.Partial && origin(part) != mark.Source {
		return reopenWhole(ctx, part) // the watermark was another source's
	}
	return nil
}

func reopenWhole(ctx context.Context, part *intake.Part) (err error) {
	part.Close()
	if part.Reader, err = part.Open(ctx); err != nil {
		return err
	}
	info := part.Reader.Info()
	if !slices.Equal(info.Columns, part.Columns) {
		return fmt.Errorf("%s changed while it was being opened; load it again", part.Name)
	}
	part.Info = info
	return nil
}

// warnings lists the settings that the table or the sources overrule.
func (in *Input) warnings() []string {
	warnings := in.Layout.Warnings
	if in.usesWatermark() && !in.Live() {
		warnings = append(warnings, "the watermark has no effect, since no source is a table or a query")
	}
	return warnings
}

// Live reports whether any source is a table or a query.
func (in *Input) Live() bool {
	return slices.ContainsFunc(in.Parts, func(p *intake.Part) bool { return p.Live })
}

// Partial reports whether a watermark leaves rows out.
func (in *Input) Partial() bool {
	return slices.ContainsFunc(in.Parts, func(p *intake.Part) bool { return p.Partial })
}

// Computed reports whether the rows pass through expressions, lookups or a filter.
func (in *Input) Computed() bool {
	return slices.ContainsFunc(in.Parts, func(p *intake.Part) bool { return p.Computed })
}

// ExpectedRows estimates how many rows the sources have. 0 means unknown.
func (in *Input) ExpectedRows() (rows int64) {
	for _, part := range in.Parts {
		rows += part.Rows
	}
	return rows
}

func (in *Input) close() {
	if in.stream != nil {
		in.stream.Close()
	} else {
		intake.CloseAll(in.Parts)
	}
	in.rejects.Close()
}
