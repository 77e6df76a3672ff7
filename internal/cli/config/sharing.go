package config

import (
	"cmp"
	"path/filepath"
	"strings"

	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd"
	"github.com/dimload/dimload/scd/source/file"
)

// checkSharing refuses a dimension that has its table in common with another, if they would get in each other's way.
func (c *Config) checkSharing(d *Dimension) error {
	for i := range c.Dimensions {
		other := &c.Dimensions[i]
		switch {
		case other == d || !sameTable(cmp.Or(d.Table, d.Name()), cmp.Or(other.Table, other.Name())):
		case d.Missing == scd.MissingClose || other.Missing == scd.MissingClose:
			return d.at("table").errorf("the dimension %s has this table too, and with `missing: close` one would close "+
				"the other's keys; list all the sources in one dimension, or give each a table of its own", other.Name())
		case d.dropFolder() != "" && d.dropFolder() == other.dropFolder():
			return d.at("table").errorf("the dimension %s loads this drop folder into this table too, and a table takes "+
				"each file once; make them one dimension, or give each a table of its own", other.Name())
		}
	}
	return nil
}

// dropFolder returns the pattern of the dimension's drop folder, or "" if it has none.
func (d *Dimension) dropFolder() string {
	if len(d.Source) == 0 || !strings.Contains(d.Source[0].File, file.DateMark) {
		return ""
	}
	return filepath.Clean(d.Source[0].File)
}

// sameTable compares two names as far as that needs no database. A load refuses what only the search path shows.
func sameTable(a, b string) bool {
	schema, table, err := pg.SplitTable(a)
	otherSchema, otherTable, otherErr := pg.SplitTable(b)
	return err == nil && otherErr == nil && strings.EqualFold(schema, otherSchema) && strings.EqualFold(table, otherTable)
}

// TableOf returns the table of a dimension or fact, or "" if the config has none of that name.
func (c *Config) TableOf(name string) string {
	if d := c.Dimensions.find(name); d != nil {
		return cmp.Or(d.Table, name)
	}
	if f := c.Facts.find(name); f != nil {
		return cmp.Or(f.Table, name)
	}
	return ""
}
