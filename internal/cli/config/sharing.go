package config

import (
	"cmp"
	"strings"

	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd"
)

// checkSharing refuses a dimension that has its table in common with another, if either closes missing keys.
func (c *Config) checkSharing(d *Dimension) error {
	for i := range c.Dimensions {
		other := &c.Dimensions[i]
		closes := d.Missing == scd.MissingClose || other.Missing == scd.MissingClose
		if other != d && closes && sameTable(cmp.Or(d.Table, d.Name()), cmp.Or(other.Table, other.Name())) {
			return d.at("table").errorf("the dimension %s has this table too, and with `missing: close` one would close "+
				"the other's keys; list all the sources in one dimension, or give each a table of its own", other.Name())
		}
	}
	return nil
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
