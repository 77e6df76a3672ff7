package run

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dimload/dimload/internal/engine/schema"
	"github.com/dimload/dimload/scd/scdtype"
	"github.com/dimload/dimload/scd/source"
)

// Sources says where a load's rows come from, and what to make of them.
type Sources struct {
	// List is read in order, as one. A drop folder stands for its files that are due.
	List []source.Source
	// Backfill means that the rows are of the past. They come from Snapshots
	// instead of List, unless SnapshotColumn dates the rows of List.
	Backfill       bool
	Snapshots      []source.Snapshot
	SnapshotColumn string
	// Amends means that a drop folder's file may amend the rows of earlier ones,
	// so that the files after one that has changed are due again.
	Amends bool

	Settings    *schema.Settings
	Zone        *time.Location
	Watermark   scdtype.Watermark
	FullEvery   time.Duration
	DeletedWhen scdtype.DeletedWhen
	MaxRejects  int
	// Digest changes with any setting that bears on what becomes of a row.
	Digest string
	// NeedsKeys means that the load asks for the keys of the rows that a watermark leaves out.
	NeedsKeys bool
	// KeepsFirst means that of a key's rows, the first counts.
	KeepsFirst bool
	// RefusesDuplicates means that several rows of a key fail the load.
	RefusesDuplicates bool
	// TimeSetting names the setting that gives rows their time, for messages.
	TimeSetting string

	// captured is set for the runs of a load that captures a log.
	captured *captured
}

// HasFolder reports whether one of the sources is a drop folder.
func (s *Sources) HasFolder() bool {
	return slices.ContainsFunc(s.List, func(from source.Source) bool {
		_, isFolder := from.(source.Folder)
		return isFolder
	})
}

// check refuses an option that these sources could only ignore.
func (s *Sources) check(o scdtype.Options) error {
	limited := !o.From.IsZero() || !o.To.IsZero()
	switch {
	case s.Backfill && !o.At.IsZero():
		return errors.New("Options.At does not apply to a backfill, in which each snapshot has its own time")
	case limited && !s.Backfill && !s.HasFolder():
		return errors.New("Options.From and Options.To choose among snapshots, so they need a backfill or a drop folder")
	}
	return o.Validate()
}

// chosen is a source that is to be read.
type chosen struct {
	source source.Source
	// file is set for a dated file.
	file *source.Snapshot
	// folder is the place of its drop folder among the sources.
	folder int
}

// FolderFile is a file of the drop folder that has the place Folder among the sources.
type FolderFile struct {
	source.Snapshot
	Folder int
	// InFolder is its Name, without what tells it from another folder's file.
	InFolder string
}

// FileOf returns the drop folder's file that a part reads, if it reads one.
func (in *Input) FileOf(part int) (_ FolderFile, isFile bool) {
	due := in.due[part]
	if due.file == nil {
		return FolderFile{}, false
	}
	return FolderFile{*due.file, due.folder, strings.TrimPrefix(due.file.Name, folderPrefix(due.folder))}, true
}

func folderPrefix(folder int) string { return fmt.Sprintf("/%d/", folder) }

// ErrNeedsFull ends an attempt that has left out rows which it needs. The load begins again with Options.Full.
var ErrNeedsFull = fmt.Errorf("%w: all of the source must be read", errNoRun)

// FullWasAsked reports whether the attempt has Options.Full, from the caller or after ErrNeedsFull.
func (in *Input) FullWasAsked() bool { return in.options.Full }

// choose lists what is to be read, with each drop folder replaced by its files that are due.
func (s *Sources) choose(ctx context.Context, r *Run, o scdtype.Options) ([]chosen, error) {
	if s.Backfill && s.SnapshotColumn == "" {
		files := inRange(s.Snapshots, o)
		if len(files) == 0 {
			return nil, errors.New("there is no snapshot to load; check the files, Options.From and Options.To")
		}
		return files, nil
	}
	var all []chosen
	names := map[string]bool{}
	for i, from := range s.List {
		folder, isFolder := from.(source.Folder)
		if !isFolder {
			all = append(all, chosen{source: from})
			continue
		}
		files, err := folder.Snapshots(ctx, s.Zone)
		if err != nil {
			return nil, err
		}
		for n, file := range files {
			// The ledger knows a file by its name, which an earlier folder may have too.
			if names[file.Name] {
				files[n].Name = folderPrefix(i) + file.Name
			}
			names[file.Name] = true
		}
		files, err = s.dueFiles(ctx, r, files, o.Full)
		if err != nil {
			return nil, err
		}
		for _, file := range inRange(files, o) {
			file.folder = i
			all = append(all, file)
		}
	}
	return all, nil
}

// dueFiles returns a folder's files that are new or have changed, or with full all of them.
func (s *Sources) dueFiles(ctx context.Context, r *Run, files []source.Snapshot, full bool) ([]source.Snapshot, error) {
	book := r.Table.Ledger
	loaded, err := book.Files(ctx, r.Record.Name, nil)
	if err != nil {
		return nil, err
	}
	var due []source.Snapshot
	for _, file := range files {
		recorded := loaded[file.Name].Digest
		digest, changed, err := file.Compare(ctx, recorded)
		if err != nil {
			return nil, err
		}
		// A file that was only touched need not be read again to tell.
		if !changed && digest != recorded && r.ID != 0 {
			if err := book.RenewDigest(ctx, file.Name, recorded, digest); err != nil {
				return nil, err
			}
		}
		if changed || full || s.Amends && len(due) > 0 {
			file.Digest = digest
			due = append(due, file)
		}
	}
	// Only a load masks a table, and reading a file again changes nothing else.
	if len(due) == 0 && len(files) > 0 && !full && s.Settings.MasksMore(r.Table.Catalog, &book.State) {
		return s.dueFiles(ctx, r, files[len(files)-1:], true)
	}
	return due, nil
}

// inRange returns the files between Options.From and Options.To, oldest first.
func inRange(files []source.Snapshot, o scdtype.Options) (wanted []chosen) {
	for _, file := range files {
		if isInRange(file.At, o) {
			wanted = append(wanted, chosen{source: file.Source, file: &file})
		}
	}
	slices.SortStableFunc(wanted, func(a, b chosen) int { return a.file.At.Compare(b.file.At) })
	return wanted
}

func isInRange(at time.Time, o scdtype.Options) bool {
	return (o.From.IsZero() || !at.Before(o.From)) && (o.To.IsZero() || !at.After(o.To))
}
