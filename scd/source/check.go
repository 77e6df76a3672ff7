package source

import (
	"context"
	"time"
)

// Checker is a Source that has faults which Open does not meet, such as a missing grant.
type Checker interface {
	// Check returns what would keep the source from being read. It reads no rows.
	Check(ctx context.Context, req Request) error
}

// Check returns what would keep a source from being read, as far as that shows without reading its rows.
func Check(ctx context.Context, src Source, req Request) error {
	switch s := src.(type) {
	case Folder:
		_, err := s.Snapshots(ctx, time.UTC)
		return err
	case Checker:
		return s.Check(ctx, req)
	}
	reader, err := src.Open(ctx, req)
	if err != nil {
		return err
	}
	return reader.Close()
}
