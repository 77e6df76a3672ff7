package facts

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/dimload/dimload/checksum"
	"github.com/dimload/dimload/internal/engine/intake"
	"github.com/dimload/dimload/internal/engine/run"
	"github.com/dimload/dimload/internal/engine/schema"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/scdtype"
)

// Load reads a fact's sources into its table.
func Load(ctx context.Context, db *pg.Database, f *scdtype.Fact, o scdtype.Options) (scdtype.Result, error) {
	err := f.Validate()
	if err == nil && o.Trace != nil {
		err = errors.New("Options.Trace does not apply to a fact, whose rows pass through no dynamic lookup")
	}
	if err != nil {
		return scdtype.Result{Dimension: f.Name, Status: scdtype.StatusFailed}, err
	}
	job, sources := describe(f)
	return run.Load(ctx, db, job, sources, o, &loader{fact: f, options: o})
}

// Migrate returns the DDL that a fact's table needs for its sources, and runs it if apply is set.
func Migrate(ctx context.Context, db *pg.Database, f *scdtype.Fact, apply bool) ([]string, error) {
	if err := f.Validate(); err != nil {
		return nil, err
	}
	job, sources := describe(f)
	return run.Migrate(ctx, db, job, sources, &loader{fact: f, options: scdtype.Options{DryRun: !apply}}, apply)
}

// describe returns a fact's settings as package run takes them.
func describe(f *scdtype.Fact) (run.Job, run.Sources) {
	job := run.Job{Name: f.Name, Kind: "fact", Table: f.TableName(), Deletes: f.Missing == scdtype.MissingDelete}
	for _, r := range f.References {
		job.Dimensions = append(job.Dimensions, run.Lock{
			Table: r.Dimension.TableName(), SurrogateKey: r.Dimension.MetaWithDefaults().SurrogateKey, Write: r.Unmatched.Provides(),
		})
	}
	return job, run.Sources{
		List: f.Sources, Amends: true, Settings: schema.OfFact(f), Zone: f.Location(), MaxRejects: f.MaxRejects, TimeSetting: "`at`",
		Watermark: f.Watermark, FullEvery: f.FullEvery, Digest: digestOf(f), NeedsKeys: f.Missing == scdtype.MissingDelete,
	}
}

// digestOf digests the settings that bear on what becomes of a row.
func digestOf(f *scdtype.Fact) string {
	settings := *f
	settings.Table, settings.Sources, settings.MaxRejects, settings.Zone = "", nil, 0, nil
	settings.Watermark, settings.FullEvery, settings.MaxMissing = scdtype.Watermark{}, 0, ""
	encoded, _ := json.Marshal(settings) // it has only plain values left
	return checksum.Of(encoded, []byte(f.Location().String())).String()
}

// loader is a fact's part in a load.
type loader struct {
	fact    *scdtype.Fact
	options scdtype.Options
}

// DDL implements run.Loader.
func (l *loader) DDL(ctx context.Context, r *run.Run, in *run.Input) ([]string, error) {
	table, err := l.openTable(ctx, r, in.Layout)
	if err != nil {
		return nil, err
	}
	defer table.close()
	before, after, _ := table.sql.DDL()
	return slices.Concat(before, after), nil
}

// Write implements run.Loader.
func (l *loader) Write(ctx context.Context, r *run.Run, in *run.Input, result *scdtype.Result) error {
	result.At = cmp.Or(l.options.At, r.Now)
	if err := r.CheckNotAhead(result.At); err != nil {
		return err
	}
	table, err := l.openTable(ctx, r, in.Layout)
	if err != nil {
		return err
	}
	defer table.close()
	_, _, result.SchemaChanges = table.sql.DDL()
	keys, err := l.watchKeys(ctx, r, in, table, result)
	defer keys.close()
	if err != nil {
		return err
	}
	in.NamesErased = table.namesErased
	if err := in.Start(ctx, r.Tx); err != nil {
		return err
	}

	resolver := newResolver(in, table, row.TimeOf(result.At))
	writer := newWriter(r, table, resolver, result.At)
	// A query may read the fact table, and an ALTER would wait for it for ever.
	alters := result.SchemaChanges != nil
	if in.Unique() && !table.infers() && !alters {
		err = stream(ctx, r, in, keys, resolver, writer)
	} else {
		err = spoolAndWrite(ctx, r, in, keys, resolver, newEagerWriter(writer, alters))
	}
	if err != nil {
		return err
	}
	if err := writer.finish(ctx); err != nil {
		return err
	}

	if err := in.AwaitSeals(); err != nil {
		return err
	}

	result.New, result.Changed, result.Sample = writer.inserted, writer.updated, writer.sample
	in.WarnOfMissed(in.Missed(result.New+result.Changed), result)
	if changes := in.Changes(); changes != nil {
		in.Carry(changes.Rows - in.Read())
	}
	if err := keys.finish(ctx, writer, result); err != nil {
		return err
	}
	in.Grew(result.New-result.Deleted, result.New-result.Deleted)
	result.Unchanged = in.Accepted() - result.New - result.Changed
	result.Warnings = append(result.Warnings, table.warnings()...)
	if l.options.DryRun {
		return nil
	}
	if err := r.ClaimTable(in, l.fact.Missing == scdtype.MissingDelete, result.Counts); err != nil {
		return err
	}
	r.Record.Wrote = result.New+result.Changed+result.Deleted > 0
	return table.remember(ctx, r, writer.written)
}

// keyWatcher sees the keys that a load reads, and then deletes the facts that have gone.
type keyWatcher interface {
	note(r *intake.Row) error
	finish(ctx context.Context, w *writer, result *scdtype.Result) error
	close()
}

// watchKeys returns the load's keyWatcher, which the caller closes even after an error.
func (l *loader) watchKeys(
	ctx context.Context, r *run.Run, in *run.Input, t *table, result *scdtype.Result,
) (keyWatcher, error) {
	if len(in.Files) > 0 {
		return l.openFolder(ctx, r, in, t, result)
	}
	return l.newPresence(r, in), nil
}

// stream writes each batch as soon as it is read.
func stream(ctx context.Context, r *run.Run, in *run.Input, keys keyWatcher, resolver *resolver, writer *writer) error {
	return readBatches(ctx, in, keys, newBatcher(r, resolver.table, func(b *batch) error {
		if err := resolver.resolve(ctx, b); err != nil {
			return err
		}
		return writer.write(ctx, b)
	}))
}

// spoolAndWrite reads the source to its end, and then writes the last row of each key.
func spoolAndWrite(
	ctx context.Context, r *run.Run, in *run.Input, keys keyWatcher, resolver *resolver, eager *eagerWriter,
) error {
	spool := newSpool(r, in, resolver.table)
	defer spool.close()
	err := readBatches(ctx, in, keys, newBatcher(r, resolver.table, func(b *batch) error {
		if err := resolver.resolve(ctx, b); err != nil {
			return err
		}
		if err := spool.add(b); err != nil {
			return err
		}
		return eager.write(ctx, b)
	}))
	if err != nil {
		return err
	}
	someReplaced, err := spool.findReplaced()
	if err != nil {
		return err
	}
	complete, err := eager.finish(ctx, someReplaced)
	if err != nil || complete {
		return err
	}
	if err := spool.inferPlaceholders(ctx); err != nil {
		return err
	}
	write := func(b *batch) error { return eager.writer.write(ctx, b) }
	return spool.replay(eager.written, newBatcher(r, resolver.table, write))
}

func readBatches(ctx context.Context, in *run.Input, keys keyWatcher, batcher *batcher) error {
	err := in.Each(ctx, func(r *intake.Row) error {
		if err := keys.note(r); err != nil || r.Bad != nil {
			return err
		}
		return batcher.add(r, nil)
	})
	if err != nil {
		return err
	}
	in.Report(0, 1, true)
	return batcher.flush()
}
