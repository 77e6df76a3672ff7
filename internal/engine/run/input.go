package run

import (
	"context"
	"errors"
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

	// behind counts the rows of the age intake.Behind.
	read, rejected, behind int64
	rejects                ledger.Rejects
	// readOf counts each part's rows. waiting has the parts with a fact whose dimension lacks its key.
	readOf  []int64
	waiting map[string]bool
	shared  source.Shared

	reading scdtype.Reading
	// trackers has one for each part that is a table or a query, and nil for the others.
	trackers       []*tracker
	targetMoment   source.Moment
	ownTransaction uint64
	// obstacle is why the next load must read everything, or "".
	obstacle string
	// bookmark is nil unless a load of these sources can read by transaction ids, and changes unless this one does.
	bookmark *ledger.Bookmark
	changes  *Changes
	// counted means that the bookmark has the table's rows from before the load, to which it adds growth.
	counted bool
	growth  int64
}

// openAttempts is how often sources are opened while their tables are being replaced.
const openAttempts = 3

// open opens the sources that are due, and lays the table out for them. It returns nil if none is.
func (r *Run) open(ctx context.Context, sources Sources, o scdtype.Options) (*Input, error) {
	if err := r.checkFactTable(); err != nil {
		return nil, err
	}
	due, err := sources.choose(ctx, r, o)
	if err != nil || len(due) == 0 {
		return nil, err
	}
	for attempt := 1; ; attempt++ {
		in := &Input{db: r.DB, now: r.Now, sources: sources, options: o, readOf: make([]int64, len(due))}
		in.narrowEncoding = r.Tx.Conn().PgConn().ParameterStatus("server_encoding") != "UTF8"
		err := in.open(ctx, r, due)
		if err == nil {
			return in, nil
		}
		in.close()
		if !errors.Is(err, source.ErrRewritten) || attempt == openAttempts {
			return nil, err
		}
	}
}

func (in *Input) open(ctx context.Context, r *Run, due []chosen) (err error) {
	described := make([]schema.Source, len(due))
	for i, next := range due {
		if err := in.openPart(ctx, next, len(due) > 1); err != nil {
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
	in.erased, err = r.Table.Erased(ctx, in.Layout)
	return err
}

// openPart opens the next source, which may be one of a list.
func (in *Input) openPart(ctx context.Context, next chosen, inList bool) (err error) {
	settings := in.sources.Settings
	request := source.Request{
		Target: in.db.URL(), Connect: in.db.Connect, LockTimeout: in.options.LockTimeout,
		Key: settings.KeyNames(), Skip: settings.Skip(), Deletes: source.Deletes(in.sources.DeletedWhen),
	}
	for _, name := range []string{settings.EffectiveAt, settings.Watermark, in.sources.SnapshotColumn} {
		if name != "" {
			request.Times = append(append(request.Times, name), settings.Column(name).From...)
		}
	}
	request.Tracking = in.tracking()
	if inList {
		request.Shared = &in.shared
	}
	part := &intake.Part{Open: func(ctx context.Context) (source.Reader, error) { return next.source.Open(ctx, request) }}

	if part.Reader, err = part.Open(ctx); err != nil {
		return err
	}
	part.Info = part.Reader.Info()
	in.Parts = append(in.Parts, part)
	return nil
}

// warnings lists the settings that the table or the sources overrule.
func (in *Input) warnings() []string {
	warnings := in.Layout.Warnings
	if in.sources.Watermark.Column != "" && !in.sources.Backfill && len(in.Files) == 0 && !in.Live() {
		warnings = append(warnings, "the watermark has no effect, since no source is a table or a query")
	}
	return warnings
}

// Live reports whether any source is a table or a query.
func (in *Input) Live() bool {
	return slices.ContainsFunc(in.Parts, func(p *intake.Part) bool { return p.Live })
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
	for _, t := range in.trackers {
		if t != nil {
			t.release()
		}
	}
	in.shared.Close()
	in.rejects.Close()
}
