package dynlookup

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/dimload/dimload/scd/row"
)

const (
	fileSuffix = ".dimcache"
	// partMark follows fileSuffix in the name of a file that is being written.
	partMark = ".part"
)

// Persistent keeps a static cache in a file that runs and processes share. The
// file is replaced atomically, and only its owner can read it.
type Persistent struct {
	// Dir is the folder of cache files, and Name tells this one from the others.
	Dir, Name string
	// Definition and Source say what the cache is for. A file that was made for
	// another definition or source is rebuilt. Source is stored: keep passwords out of it.
	Definition Definition
	Source     string
	// Stamp returns a digest of the source's present content. The file is rebuilt
	// when that has changed. It is required unless Trust is set.
	Stamp func() (string, error)
	// Trust uses the file without asking the source: a frozen copy.
	Trust bool
	// Recache rebuilds the file whatever its state.
	Recache bool
	// Build makes the cache from its source.
	Build func() (*Static, error)
	// Rebuilding, if set, is told why the file cannot be used.
	Rebuilding func(reason error)
}

// Path returns the cache file's path.
func (p Persistent) Path() string { return filepath.Join(p.Dir, url.QueryEscape(p.Name)+fileSuffix) }

// Open returns the cache from its file, or builds and saves it. A file in a
// newer release's format is left as it is, and the cache is built in memory.
func (p Persistent) Open() (*Static, error) {
	stamp, err := p.stamp()
	if err != nil {
		return nil, err
	}
	static, reason := p.read(stamp)
	if reason == nil {
		return static, nil
	}
	if p.Rebuilding != nil {
		p.Rebuilding(reason)
	}
	static, err = p.Build()
	if err != nil || errors.Is(reason, errNewer) {
		return static, err
	}
	// If the source changed under the build, no stamp is known to describe the cache.
	after, err := p.stamp()
	if err != nil || after != stamp {
		return static, err
	}
	if err := p.write(static, stamp); err != nil {
		return nil, fmt.Errorf("save the cache file: %w; make room, or choose another folder for caches (cache_dir)", err)
	}
	return static, nil
}

func (p Persistent) stamp() (string, error) {
	switch {
	case p.Trust:
		return "", nil
	case p.Stamp == nil:
		return "", errors.New("a persistent cache needs a Stamp to check its source with, or Trust")
	}
	return p.Stamp()
}

func (p Persistent) read(stamp string) (*Static, error) {
	data, err := os.ReadFile(p.Path())
	if err != nil {
		return nil, err
	}
	static, label, err := decode(data)
	switch {
	case err != nil:
		return nil, err
	case p.Recache:
		return nil, errors.New("a rebuild was asked for")
	case label.Source != p.Source || label.Fingerprint != p.Definition.Fingerprint():
		return nil, errors.New("the cache file was made for another definition")
	case !label.OwnEquality && p.matchesLoosely(static):
		return nil, errors.New("the cache file matches by text, and not by its columns' own =")
	case !p.Trust && label.Stamp != stamp:
		return nil, errors.New("the source has changed")
	}
	return static, nil
}

// matchesLoosely reports a condition whose type takes different texts for equal.
func (p Persistent) matchesLoosely(static *Static) bool {
	columns := static.layout.Columns
	return slices.ContainsFunc(p.Definition.Match, func(c Condition) bool {
		at := row.Index(columns, c.Column)
		return at >= 0 && columns[at].Type.HasLooseEquality()
	})
}

func (p Persistent) write(static *Static, stamp string) error {
	if err := os.MkdirAll(p.Dir, 0o700); err != nil {
		return err
	}
	// A process that was killed as it wrote leaves its part behind.
	_, _ = removeFiles(p.Dir, func(info fs.FileInfo) bool {
		return strings.Contains(info.Name(), fileSuffix+partMark) && time.Since(info.ModTime()) > time.Hour
	})
	file, err := os.CreateTemp(p.Dir, filepath.Base(p.Path())+partMark)
	if err != nil {
		return err
	}
	// No sync: the checksum catches a file that a crash has torn.
	err = static.encode(file, label{Source: p.Source, Stamp: stamp, Fingerprint: p.Definition.Fingerprint()})
	err = errors.Join(err, file.Close())
	if err == nil {
		err = os.Rename(file.Name(), p.Path())
	}
	if err != nil {
		_ = os.Remove(file.Name())
	}
	return err
}

// RemoveFiles removes the cache files in dir, half-written ones too, and returns
// their paths. Erasing someone's data calls for all of them: a cache may hold a
// key's values without the key, by way of a view, a query or a surrogate key.
func RemoveFiles(dir string) ([]string, error) {
	return removeFiles(dir, func(info fs.FileInfo) bool {
		return strings.HasSuffix(info.Name(), fileSuffix) || strings.Contains(info.Name(), fileSuffix+partMark)
	})
}

func removeFiles(dir string, chosen func(fs.FileInfo) bool) (removed []string, err error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		info, gone := entry.Info()
		if gone != nil || !chosen(info) {
			continue
		}
		path := filepath.Join(dir, entry.Name())
		failure := os.Remove(path)
		if failure == nil {
			removed = append(removed, path)
		} else if !errors.Is(failure, fs.ErrNotExist) {
			err = errors.Join(err, failure)
		}
	}
	return removed, err
}
