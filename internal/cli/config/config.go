// Package config reads dimload.yaml and turns it into the public packages' structs.
//
// Reading checks the file's shape. A value is judged, and its ${NAME} must be
// set, only when something that needs it is built, so that one dimension's
// fault does not block the commands of another.
//
// A setting is a struct field with a yaml tag. Its comment is its description in
// the JSON Schema.
package config

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"time"
)

const (
	// DefaultFile is the config that is read when no other is named.
	DefaultFile = "dimload.yaml"
	// Local is the target that stands for the private server.
	Local = "local"
)

// Config is a dimload.yaml.
type Config struct {
	place
	// The warehouse: a PostgreSQL URL, or "local" for a private server. The default is DIMLOAD_TARGET.
	Target string `yaml:"target"`
	// The zone of schedules, and of times that are given without one. The default is UTC.
	Timezone string `yaml:"timezone"`
	// The secret of the columns that have a mask: at least 32 characters, best given as ${NAME}.
	MaskKey string `yaml:"mask_key"`
	// The Type-2 tables, by name.
	Dimensions named[Dimension] `yaml:"dimensions"`
	// The fact tables, by name. They load after the dimensions.
	Facts named[Fact] `yaml:"facts"`
	// The lookups that dimensions, facts and `dimload lookup` can use, by name.
	Lookups named[Lookup] `yaml:"lookups"`
	// The folder of persistent lookup caches. The default is DIMLOAD_CACHE_DIR, else .dimload/cache.
	CacheDir string `yaml:"cache_dir"`
	// The settings of `dimload serve`.
	Serve Serve `yaml:"serve"`

	recache bool
	// unconfigured names the dimension that only the command line describes, if any.
	unconfigured string
}

// Read reads a config file. If there is none, the error is fs.ErrNotExist.
func Read(path string) (*Config, error) { return strictly(Inspect(path)) }

// Inspect is Read that goes on past the settings that are unknown or of the wrong shape, and returns their faults.
func Inspect(path string) (c *Config, faults []error, err error) {
	data, err := readHead(path, maxBytes+1)
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, nil, &Error{File: path, Err: failed.Err}
	}
	return parse(path, data)
}

func strictly(c *Config, faults []error, err error) (*Config, error) {
	if len(faults) > 0 {
		return nil, faults[0]
	}
	return c, err
}

// readHead returns up to size bytes of a file.
func readHead(path string, size int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, size))
}

// Parse reads the content of the config file at path.
func Parse(path string, data []byte) (*Config, error) { return strictly(parse(path, data)) }

func parse(path string, data []byte) (*Config, []error, error) {
	root, err := parseTree(path, data)
	if err != nil {
		return nil, nil, err
	}
	c := new(Config)
	var d decoder
	d.store(place{file: path, node: root}, reflect.ValueOf(c).Elem())
	return c, d.faults, nil
}

// Dir returns the folder to which the config's paths are relative.
func (c *Config) Dir() string { return filepath.Dir(c.file) }

// resolve returns a path of the config as the working directory sees it.
func (c *Config) resolve(path string) string {
	if path == "-" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(c.Dir(), path)
}

// TargetURL returns the config's target, else DIMLOAD_TARGET: a URL or Local.
func (c *Config) TargetURL() (string, error) {
	const advice = "write `target: local` in the config for a private server, " +
		"or give a postgres:// URL there, with --target or in DIMLOAD_TARGET"
	setting := c.at("target")
	switch {
	case setting.absent():
		if url := strings.TrimSpace(os.Getenv("DIMLOAD_TARGET")); url != "" {
			return url, nil
		}
		return "", &Error{Err: errors.New("no target is set; " + advice)}
	case setting.node.unset != "":
		return "", setting.errorf("%s; set it, or %s", setting.node.unset, advice)
	case strings.TrimSpace(c.Target) == "":
		// Falling back on DIMLOAD_TARGET could write to the wrong warehouse.
		return "", setting.errorf("it is empty; %s", advice)
	}
	return strings.TrimSpace(c.Target), nil
}

// Zone returns the zone of schedules, and of times that are given without one.
func (c *Config) Zone() (*time.Location, error) {
	setting := c.at("timezone")
	if err := setting.unset(); err != nil {
		return nil, err
	}
	zone, err := time.LoadLocation(c.Timezone)
	// "Local" would make history depend on the machine that runs the load.
	if err != nil || zone == time.Local {
		return nil, setting.errorf("%q is not a time zone; write one such as UTC or Europe/Oslo", c.Timezone)
	}
	return zone, nil
}
