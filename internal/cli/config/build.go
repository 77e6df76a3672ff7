package config

import (
	"cmp"
	"time"

	"github.com/dimload/dimload/scd"
	"github.com/dimload/dimload/scd/source"
	"github.com/dimload/dimload/scd/source/file"
)

// DimensionNames lists the dimensions in the file's order.
func (c *Config) DimensionNames() []string { return c.Dimensions.names() }

// Dimension builds a dimension with its configured sources or, if path is not
// empty, with that file in their place and no watermark.
func (c *Config) Dimension(name, path string) (scd.Dimension, error) {
	d, dim, err := c.find(name)
	if err != nil {
		return dim, err
	}
	if path == "" {
		err = c.addSources(d, &dim)
	} else {
		dim.Sources, err = givenFile(d.Source, path)
	}
	if err != nil {
		return dim, err
	}
	for i, src := range dim.Sources {
		if dim.Sources[i], err = c.derive(d, src); err != nil {
			return dim, err
		}
	}
	return dim, cmp.Or(d.locate(dim.Validate()), c.checkMaskKey(&dim))
}

// checkMaskKey refuses to load a dimension that masks a column without a sound mask_key.
func (c *Config) checkMaskKey(dim *scd.Dimension) error {
	if !dim.Masks() {
		return nil
	}
	return cmp.Or(c.at("mask_key").unset(), c.locate(dim.ValidateMaskKey()))
}

// Stored builds a dimension for work on its table alone, which needs neither
// its sources nor their environment variables.
func (c *Config) Stored(name string) (scd.Dimension, error) {
	d, dim, err := c.find(name)
	if err != nil {
		return dim, err
	}
	return dim, d.locate(dim.Validate())
}

// snapshots returns dated files, to be read like the dimension's own source.
func (c *Config) snapshots(d *Dimension, paths []string, zone *time.Location) ([]source.Snapshot, error) {
	settings, err := fileSource(d.Source)
	if err != nil {
		return nil, err
	}
	snapshots, err := file.Dated(settings.fileAt(paths[0]), paths, zone)
	if err != nil {
		return nil, err
	}
	for i, snapshot := range snapshots {
		if snapshots[i].Source, err = c.derive(d, snapshot.Source); err != nil {
			return nil, err
		}
	}
	return snapshots, nil
}

func (c *Config) find(name string) (*Dimension, scd.Dimension, error) {
	d := c.Dimensions.find(name)
	if d == nil {
		return nil, scd.Dimension{}, c.unknown(name, c.DimensionNames())
	}
	dim, err := c.describe(d)
	return d, dim, err
}

// addSources gives a dimension its configured sources.
func (c *Config) addSources(d *Dimension, dim *scd.Dimension) error {
	if len(d.Source) == 0 {
		return d.errorf("it needs a source, such as `source: {file: %s.csv}`", d.Name())
	}
	for _, s := range d.Source {
		if s.Capture != "" && len(d.Source) > 1 {
			return s.at("capture").errorf("a captured source cannot be one of a list; give it a dimension of its own")
		}
		built, err := c.source(s)
		if err != nil {
			return err
		}
		dim.Sources = append(dim.Sources, built)
	}
	reading, err := readingOf(d.Source)
	dim.Watermark, dim.FullEvery = reading.watermark, reading.fullEvery
	return err
}

// givenFile returns the file that the command line puts in the place of the configured sources.
func givenFile(configured []Source, path string) ([]source.Source, error) {
	settings, err := fileSource(configured)
	if err != nil {
		return nil, err
	}
	src, err := settings.openable(path)
	return []source.Source{src}, err
}

// fileSource returns the settings with which to read a file that is named on
// the command line: those of the first configured file.
func fileSource(configured []Source) (Source, error) {
	for _, s := range configured {
		if !s.at("file").absent() {
			return s, s.unset("file")
		}
	}
	return Source{}, nil
}
