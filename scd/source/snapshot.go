package source

import (
	"context"
	"time"
)

// Snapshot is a source's state at one time.
type Snapshot struct {
	At     time.Time
	Source Source
	// Name and Digest identify a file of a Folder and its content, so that it is
	// loaded again only when it has changed.
	Name, Digest string
	// CompareContent, if set, does the work of Compare, for a file whose Digest is
	// cheap to get but may change when its content does not.
	CompareContent func(ctx context.Context, recorded string) (digest string, changed bool, err error)
}

// Compare reports whether the content has changed since a digest was recorded,
// which is "" for a file that was never loaded. The digest that it returns is
// the one to record, and may be new even if the content is not.
func (s Snapshot) Compare(ctx context.Context, recorded string) (digest string, changed bool, err error) {
	if s.CompareContent != nil {
		return s.CompareContent(ctx, recorded)
	}
	return s.Digest, recorded == "" || recorded != s.Digest, nil
}

// Folder is a Source whose rows arrive as dated files. A load takes the
// snapshots that it has not yet seen, instead of calling Open.
type Folder interface {
	Source
	// Snapshots lists the files that are complete, oldest first. Times without a
	// zone are in the given one.
	Snapshots(ctx context.Context, zone *time.Location) ([]Snapshot, error)
}
