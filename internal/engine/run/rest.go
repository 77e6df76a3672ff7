package run

import (
	"context"
	"io"

	"github.com/dimload/dimload/internal/engine/intake"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/source"
)

// EachOtherKey calls f with the key of each row that was left out. The rows that were fetched must have ended.
func (in *Input) EachOtherKey(ctx context.Context, f func(key []byte) error) error {
	parts := make([]*intake.Part, len(in.Parts))
	for i, t := range in.trackers {
		parts[i] = &intake.Part{Info: in.Parts[i].Info, Reader: noRows{}}
		if isPartial(t) {
			t.unhold()
			t.cursor.Select(t.since, source.OtherKeys)
			parts[i].Reader = t
		}
	}
	spec := in.spec()
	spec.OnlyKeys = true
	stream, err := intake.Read(ctx, spec, parts)
	if err != nil {
		return err
	}
	defer stream.Close()
	for {
		chunk, err := stream.Next(ctx)
		if chunk == nil || err != nil {
			return err
		}
		for i := range chunk.Rows {
			if key := chunk.Rows[i].Key; key != nil {
				if err := f(key); err != nil {
					return err
				}
			}
		}
	}
}

// noRows stands for a part that has been read whole.
type noRows struct{ source.Reader }

// Carry counts rows that were left out as read, since a full read would have found them unchanged.
func (in *Input) Carry(rows int64) { in.read += rows }

func (noRows) Next() (row.Row, error) { return nil, io.EOF }
func (noRows) Close() error           { return nil }
