package file

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"github.com/dimload/dimload/scd/source"
)

// DateMark stands for the date in a Folder's Path.
const DateMark = "{date}"

// settleTime is how long a file must go unwritten to count as complete.
const settleTime = 2 * time.Second

// Folder is a drop folder: the files whose paths match Path, in which DateMark
// stands for a date as Dated reads it, and * for any part of a name.
type Folder struct{ Source }

// Validate checks the settings, without looking at the folder.
func (f Folder) Validate() error {
	if strings.Count(f.Path, DateMark) != 1 {
		return fmt.Errorf("the path of a drop folder needs %s once, as in inbox/customers_%[1]s.csv", DateMark)
	}
	return f.Source.Validate()
}

// Open implements source.Source. It opens the newest complete file.
func (f Folder) Open(ctx context.Context, req source.Request) (source.Reader, error) {
	snapshots, err := f.Snapshots(ctx, time.UTC)
	if err != nil {
		return nil, err
	}
	if len(snapshots) == 0 {
		return nil, fmt.Errorf("no complete file matches %s; put one there, or check the path", f.Path)
	}
	return snapshots[len(snapshots)-1].Source.Open(ctx, req)
}

// dropped is a file in the folder.
type dropped struct {
	path, name string
	at         time.Time
	stamp      stamp
}

// Snapshots implements source.Folder. It waits up to two seconds to see whether
// a new file is still growing. A small file's Digest is a hash of its content;
// a large one's is its size and times, and Compare looks at its content.
func (f Folder) Snapshots(ctx context.Context, zone *time.Location) ([]source.Snapshot, error) {
	if err := f.Validate(); err != nil {
		return nil, err
	}
	files, err := f.list(zone)
	if err != nil {
		return nil, err
	}
	var wait time.Duration
	for _, d := range files {
		wait = max(wait, settleTime-time.Since(time.Unix(0, d.stamp.modified)))
	}
	select {
	case <-time.After(min(wait, settleTime)):
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	var snapshots []source.Snapshot
	for _, d := range files {
		digest, err := d.digest(ctx)
		if errors.Is(err, errChanged) || errors.Is(err, fs.ErrNotExist) {
			zerolog.Ctx(ctx).Warn().Str("file", d.path).
				Msg("left for the next load: it is empty or still being written")
			continue
		} else if err != nil {
			return nil, err
		}
		one := f.Source
		one.Path, one.listed = d.path, d.stamp
		snapshot := source.Snapshot{At: d.at, Source: one, Name: d.name, Digest: digest}
		if d.stamp.size > maxHashed {
			snapshot.CompareContent = d.compareLarge
		}
		snapshots = append(snapshots, snapshot)
	}
	return inOrder(snapshots)
}

func (f Folder) list(zone *time.Location) ([]dropped, error) {
	path := filepath.Clean(f.Path)
	root := filepath.Dir(path[:strings.Index(strings.Replace(path, DateMark, "*", 1), "*")] + "x")
	if _, err := os.ReadDir(root); err != nil { // Glob would take it for empty
		return nil, fmt.Errorf("read the drop folder: %w; create it, or check the source's file", err)
	}
	pattern, err := filepath.Rel(root, path)
	if err != nil {
		return nil, err
	}
	pattern = filepath.ToSlash(pattern)
	glob := strings.NewReplacer(DateMark, "*", "[", `\[`, "?", `\?`, `\`, `\\`).Replace(pattern)
	names, err := fs.Glob(os.DirFS(root), glob)
	if err != nil {
		return nil, err
	}
	// Any digits count as a date here, so that a mistyped one is reported.
	const anyDate = `(\d{4}[-_.]?\d\d[-_.]?\d\d` + clockPattern + `?)`
	wildcards := strings.NewReplacer(regexp.QuoteMeta(DateMark), anyDate, `\*`, `[^/]*?`)
	matcher, err := regexp.Compile("^" + wildcards.Replace(regexp.QuoteMeta(pattern)) + "$")
	if err != nil {
		return nil, fmt.Errorf("the path %q is not valid UTF-8", f.Path)
	}
	var files []dropped
	for _, name := range names {
		d := dropped{name: name, path: filepath.Join(root, filepath.FromSlash(name))}
		match := matcher.FindStringSubmatch(name)
		if match == nil || strings.HasPrefix(filepath.Base(name), ".") || strings.HasPrefix(filepath.Base(name), "~$") {
			continue
		}
		info, err := os.Stat(d.path)
		if errors.Is(err, fs.ErrNotExist) || err == nil && !info.Mode().IsRegular() {
			continue
		} else if err != nil {
			return nil, err
		}
		d.at, err = timeOf(match[1], zone)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", d.path, err)
		}
		d.stamp = stampOf(info)
		files = append(files, d)
	}
	return files, nil
}
