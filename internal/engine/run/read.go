package run

import (
	"context"
	"iter"
	"maps"

	"github.com/jackc/pgx/v5"

	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/engine/intake"
	"github.com/dimload/dimload/internal/engine/mask"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/scdtype"
	"github.com/dimload/dimload/scd/source"
)

// Start begins to read, type and checksum the rows in the background. The layout's types must be final.
func (in *Input) Start(ctx context.Context, tx pgx.Tx) (err error) {
	if err := in.findUnpadded(ctx, tx); err != nil {
		return err
	}
	in.stream, err = intake.Read(ctx, in.spec(), in.Parts)
	return err
}

// findUnpadded decides what becomes of the trailing spaces of the sources' character(n) columns.
func (in *Input) findUnpadded(ctx context.Context, tx pgx.Tx) (err error) {
	table := in.Layout.Table
	in.unpadded = map[int]bool{}
	for n, part := range in.Parts {
		for column, at := range in.Layout.Inputs[n] {
			_, decided := in.unpadded[column]
			// A masked column's hashes do not show whether their values were padded.
			if decided || at < 0 || !part.Columns[at].Type.Padded || mask.Find(in.Layout.Masks, column) != nil {
				continue
			}
			in.unpadded[column], err = table.DropsPadding(ctx, tx, part.Columns[at].Type, table.Values[column].Column)
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (in *Input) spec() *intake.Spec {
	s := &in.sources
	return &intake.Spec{
		Layout: in.Layout, Zone: s.Zone, Target: in.db, TimeSetting: s.TimeSetting,
		Hides:   s.Settings.Skip() != nil || s.Settings.Masks(),
		Deletes: source.Deletes(s.DeletedWhen), SnapshotColumn: s.SnapshotColumn, NarrowEncoding: in.narrowEncoding,
		MemoBytes: in.memoBytes, Unpadded: in.unpadded,
	}
}

// HasAtMost reports whether the sources have no more than so many rows. Each yields them either way.
func (in *Input) HasAtMost(ctx context.Context, rows int) (bool, error) {
	return in.stream.HasAtMost(ctx, rows)
}

// Each reads the sources to their end, and calls f with each row, which is valid
// during the call. A bad row is set aside first, or fails the load. One from before its key's erasure is dropped.
func (in *Input) Each(ctx context.Context, f func(*intake.Row) error) error {
	log := in.newLogRows()
	for {
		chunk, err := in.stream.Next(ctx)
		if err != nil {
			return err
		}
		if chunk == nil {
			return log.settle()
		}
		if in.seals.hasFailed() {
			return errUnsealed
		}
		for i := range chunk.Rows {
			r := &chunk.Rows[i]
			if r.SnapshotAt != history.Never && !isInRange(r.SnapshotAt.Time(), in.options) {
				continue
			}
			matters, err := log.arrive(r)
			if err != nil {
				return err
			}
			if !matters {
				continue
			}
			if r.Age == intake.Filtered {
				if err := in.passFiltered(r, f); err != nil {
					return err
				}
				continue
			}
			in.read++
			if r.Age == intake.Behind {
				in.behind++
			}
			if in.erased != nil && in.predatesErasure(r) {
				in.leaveErased(r)
				continue
			}
			if in.erased != nil {
				in.blankErasedColumns(r)
			}
			if r.Bad != nil && in.NamesErased != nil && in.NamesErased(r.Bad) {
				conceal(r.Bad, in.Parts[r.Part])
			}
			switch {
			case r.Bad != nil && log != nil:
				err = log.reject(r)
			case r.Bad != nil:
				err = in.reject(r.Bad)
			case !r.Deleted:
				err = in.Layout.Lacking[r.Part]
			}
			if err != nil {
				return err
			}
			if err := f(r); err != nil {
				return err
			}
		}
		in.readOf[chunk.Part] += int64(len(chunk.Rows))
		in.reportPart(chunk.Part)
	}
}

// Reject is reject for a row that is sound, and that a later load may be able to take as it is.
func (in *Input) Reject(bad *intake.Bad) error {
	if in.waiting == nil {
		in.waiting = map[string]bool{}
	}
	in.waiting[bad.Source] = true
	return in.reject(bad)
}

// leaveErased notes that a row of an erased key was dropped. Nothing in the ledger stands for such a row.
func (in *Input) leaveErased(r *intake.Row) {
	if in.erasedIn == nil {
		in.erasedIn = map[row.Time]bool{}
	}
	in.erasedIn[r.SnapshotAt] = true
	if in.bookmark != nil {
		in.ReadAllNext("the source still has a row of an erased key")
	}
}

// listedRejects is how many of the earlier bad rows are named when one too many fails a load.
const listedRejects = 20

// SnapshotsOfErased yields the stacked snapshots that had a row of an erased key. They count even if they had no other.
func (in *Input) SnapshotsOfErased() iter.Seq[row.Time] { return maps.Keys(in.erasedIn) }

// reject sets a bad row aside, or returns the error with which it fails the load.
func (in *Input) reject(bad *intake.Bad) error {
	in.rejected++
	for i, t := range in.trackers {
		if t != nil && in.Parts[i].Name == bad.Source {
			t.rejected = append(t.rejected, bad.Line)
		}
	}
	limit := in.sources.MaxRejects
	if in.rejected <= int64(limit) && !bad.Fatal {
		if len(in.firstRejects) < listedRejects {
			in.firstRejects = append(in.firstRejects, bad.Err.Error())
		}
		return in.rejects.Add(bad.Reject, bad.Key)
	}
	failure := &scdtype.BadRowError{Reject: bad.Reject, Message: bad.Err.Error()}
	if in.Log() != nil {
		failure.Message += "; this change stays in the source's log even once the row is mended, " +
			"so raise max_rejects for one load to get past it"
	}
	if !bad.Fatal {
		failure.Exceeded, failure.Earlier = limit, in.firstRejects
	}
	return failure
}

// Read returns how many rows there have been so far.
func (in *Input) Read() int64 { return in.read }

// Accepted returns how many of the rows so far were not rejected.
func (in *Input) Accepted() int64 { return in.read - in.rejected }

func (in *Input) reportPart(part int) {
	if len(in.Files) == len(in.Parts) {
		in.Report(part, len(in.Files), false)
	} else {
		in.Report(0, 1, false)
	}
}

// Report tells the caller how far the load has come. Snapshots count from 0.
func (in *Input) Report(snapshot, snapshots int, writing bool) {
	if in.options.Progress != nil {
		in.options.Progress(scdtype.Progress{
			Rows: in.read, Total: in.ExpectedRows(), Snapshot: snapshot + 1, Snapshots: snapshots, Writing: writing,
		})
	}
}
