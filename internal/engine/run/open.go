package run

import (
	"context"
	"errors"
	"time"

	"github.com/dimload/dimload/internal/engine/intake"
	"github.com/dimload/dimload/internal/engine/panics"
	"github.com/dimload/dimload/internal/engine/schema"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/scdtype"
	"github.com/dimload/dimload/scd/source"
)

// openAttempts is how often sources are opened while their tables are being replaced.
const openAttempts = 3

// opening is sources that are opened while the run still reads about its table.
type opening struct {
	done   chan struct{}
	cancel context.CancelFunc
	input  *Input
	err    error
}

// openEarly starts to open the sources once the run has its locks. It returns nil if the ledger must first say which are due.
func (r *Run) openEarly(ctx context.Context, sources Sources, o scdtype.Options) *opening {
	if sources.HasFolder() || sources.Backfill {
		return nil
	}
	early := &opening{done: make(chan struct{})}
	ctx, early.cancel = context.WithCancel(ctx)
	go panics.Catch(func() (err error) {
		select {
		case <-r.locked:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		var due []chosen
		for _, from := range sources.List {
			due = append(due, chosen{source: from})
		}
		early.input, err = openParts(ctx, r.DB, sources, o, due)
		return err
	}, func(err error) {
		early.err = err
		close(early.done)
	})
	return early
}

// take waits for the sources. The caller closes them.
func (e *opening) take() (in *Input, err error) {
	<-e.done
	in, e.input = e.input, nil
	return in, e.err
}

// close ends all reading, and closes the sources unless they were taken. A nil opening has none.
func (e *opening) close() {
	if e == nil {
		return
	}
	e.cancel()
	select {
	case <-e.done:
		if e.input != nil {
			e.input.close()
		}
	case <-time.After(2 * time.Second): // a pipe that nobody writes to cannot be interrupted
	}
}

// open opens the sources that are due, and lays the table out for them. It returns nil if none is.
func (r *Run) open(ctx context.Context, sources Sources, o scdtype.Options, early *opening) (in *Input, err error) {
	if err := r.checkFactTable(); err != nil {
		return nil, err
	}
	if early != nil {
		in, err = early.take()
	} else {
		in, err = r.openDue(ctx, sources, o)
	}
	if err != nil || in == nil {
		return nil, err
	}
	if in.Captured() {
		err = in.awaitLog(ctx, r)
	}
	if err == nil {
		err = in.layOut(ctx, r)
	}
	if err != nil {
		in.close()
		return nil, err
	}
	return in, nil
}

func (r *Run) openDue(ctx context.Context, sources Sources, o scdtype.Options) (*Input, error) {
	due, err := sources.choose(ctx, r, o)
	if err != nil || len(due) == 0 {
		return nil, err
	}
	return openParts(ctx, r.DB, sources, o, due)
}

func openParts(ctx context.Context, db *pg.Database, sources Sources, o scdtype.Options, due []chosen) (*Input, error) {
	for attempt := 1; ; attempt++ {
		in := &Input{db: db, sources: sources, options: o, due: due, readOf: make([]int64, len(due))}
		var err error
		for i := 0; i < len(due) && err == nil; i++ {
			err = in.openPart(ctx, due[i], len(due) > 1)
		}
		if err == nil {
			return in, nil
		}
		in.close()
		if !errors.Is(err, source.ErrRewritten) || attempt == openAttempts {
			return nil, err
		}
	}
}

// openPart opens the next source, which may be one of several.
func (in *Input) openPart(ctx context.Context, next chosen, several bool) (err error) {
	request := in.request()
	if several && next.file == nil {
		request.Shared = &in.shared
	}
	part := &intake.Part{Open: func(ctx context.Context) (source.Reader, error) { return next.source.Open(ctx, request) }}
	if part.Reader, err = part.Open(ctx); err != nil {
		return err
	}
	part.Info = part.Reader.Info()
	described := schema.Source{Info: part.Info}
	if next.file != nil {
		in.Files, described.Snapshot = append(in.Files, *next.file), len(in.Parts)
		// A year of files is not kept open at once.
		if len(in.Parts) > 0 {
			part.Close()
		}
	}
	in.Parts, in.described = append(in.Parts, part), append(in.described, described)
	return nil
}

func (in *Input) request() source.Request {
	settings := in.sources.Settings
	request := source.Request{
		Target: in.db.URL(), Connect: in.db.Connect, LockTimeout: in.options.LockTimeout, Tracking: in.tracking(),
		Key: settings.KeyNames(), Skip: settings.Skip(), Deletes: source.Deletes(in.sources.DeletedWhen),
		Secret: settings.Masks(),
	}
	if in.Captured() {
		request.Key = settings.AllKeyNames()
	}
	for _, name := range []string{settings.EffectiveAt, settings.Watermark, in.sources.SnapshotColumn} {
		if name != "" {
			request.Times = append(append(request.Times, name), settings.Column(name).From...)
		}
	}
	return request
}

// layOut decides the table's columns for the open sources.
func (in *Input) layOut(ctx context.Context, r *Run) (err error) {
	in.now, in.lastLoad = r.Now, r.Table.Ledger.LastLoad
	in.narrowEncoding = r.Tx.Conn().PgConn().ParameterStatus("server_encoding") != "UTF8"
	if in.Layout, err = r.loadLayout(ctx, in.sources.Settings, in.described); err != nil {
		return err
	}
	// The first snapshot pays for the memo, and it takes a few more to gain by it.
	if len(in.Files) > 2 && !in.Live() {
		in.memoBytes = r.Memory.spareBytes(max(in.Parts[0].Rows, r.Table.Ledger.State.Active))
	}
	in.values = make(row.Row, in.Layout.Sourced)
	in.erased, err = r.Table.Erased(ctx, in.Layout)
	return err
}
