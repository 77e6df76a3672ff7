package run

import (
	"context"

	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/engine/intake"
	"github.com/dimload/dimload/scd/scdtype"
	"github.com/dimload/dimload/scd/source"
)

// Start begins to read, type and checksum the rows in the background. The layout's types must be final.
func (in *Input) Start(ctx context.Context) (err error) {
	s := &in.sources
	in.stream, err = intake.Read(ctx, &intake.Spec{
		Layout: in.Layout, Zone: s.Zone, Target: in.db, TimeSetting: s.TimeSetting, Hides: s.Settings.Skip() != nil,
		Deletes: source.Deletes(s.DeletedWhen), SnapshotColumn: s.SnapshotColumn, NarrowEncoding: in.narrowEncoding,
	}, in.Parts)
	return err
}

// Peek returns all the rows if there are no more than limit, and otherwise nil. Each yields them either way.
func (in *Input) Peek(ctx context.Context, limit int) ([]*intake.Chunk, error) {
	return in.stream.Peek(ctx, limit)
}

// Each reads the sources to their end, and calls f with each row, which is valid
// during the call. A bad row is set aside first, or fails the load. One from before its key's erasure is dropped.
func (in *Input) Each(ctx context.Context, f func(*intake.Row) error) error {
	for {
		chunk, err := in.stream.Next(ctx)
		if chunk == nil || err != nil {
			return err
		}
		for i := range chunk.Rows {
			r := &chunk.Rows[i]
			if r.SnapshotAt != history.Never && !isInRange(r.SnapshotAt.Time(), in.options) {
				continue
			}
			in.read++
			if in.erased != nil && in.predatesErasure(r) {
				continue
			}
			if r.Bad != nil && in.NamesErased != nil && in.NamesErased(r.Bad) {
				conceal(r.Bad, in.Parts[r.Part])
			}
			if r.Bad != nil {
				if err := in.Reject(r.Bad); err != nil {
					return err
				}
			} else if err := in.Layout.Lacking[r.Part]; err != nil && !r.Deleted {
				return err
			}
			if err := f(r); err != nil {
				return err
			}
		}
		in.noteWatermark(chunk)
		in.reportPart(chunk.Part)
	}
}

// Reject sets a bad row aside, or returns the error with which it fails the load.
func (in *Input) Reject(bad *intake.Bad) error {
	in.rejected++
	limit := in.sources.MaxRejects
	if in.rejected <= int64(limit) && !bad.Fatal {
		return in.rejects.Add(bad.Reject, bad.Key)
	}
	failure := &scdtype.BadRowError{Reject: bad.Reject, Message: bad.Err.Error()}
	if !bad.Fatal {
		failure.Exceeded = limit
	}
	return failure
}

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
