package config

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd"
)

// Define adds a dimension that is given on the command line, and returns its
// name. Either of name and table stands for the other. If the config has that
// dimension or table, its other settings, such as exclude, still hold.
func (c *Config) Define(name, table string, key []string) (string, error) {
	d := c.Dimensions.find(name)
	if d == nil {
		table = cmp.Or(table, name)
		if i := slices.IndexFunc(c.Dimensions, func(d Dimension) bool { return cmp.Or(d.Table, d.Name()) == table }); i >= 0 {
			d = &c.Dimensions[i]
		}
	}
	if d == nil {
		_, bare, err := pg.SplitTable(table)
		if err != nil {
			return "", &Error{Setting: "--table", Err: err}
		}
		if name == "" || name == table {
			name = bare
		}
		// It goes first, to be found before a configured namesake with another table.
		c.Dimensions = slices.Insert(c.Dimensions, 0, Dimension{place: place{path: []string{name}}})
		d, c.unconfigured = &c.Dimensions[0], name
	}
	d.Table, d.Key = cmp.Or(table, d.Table), key
	return d.Name(), nil
}

// Complete gives a dimension that is in no config the settings that are stored with its table.
func (c *Config) Complete(ctx context.Context, w *scd.Warehouse, dim *scd.Dimension) error {
	_, err := c.complete(ctx, w, dim)
	return err
}

// CompleteForLoad is Complete for a load, which cannot do without the expressions and lookups of the table's config.
func (c *Config) CompleteForLoad(ctx context.Context, w *scd.Warehouse, dim *scd.Dimension) error {
	computed, err := c.complete(ctx, w, dim)
	if err == nil && computed {
		return fmt.Errorf("%s was last loaded through expressions, lookups or `where`, which only its config has; "+
			"name that with --config", dim.TableName())
	}
	return cmp.Or(err, c.checkMaskKey(dim))
}

func (c *Config) complete(ctx context.Context, w *scd.Warehouse, dim *scd.Dimension) (computed bool, _ error) {
	if dim.Name != c.unconfigured {
		return false, nil
	}
	stored, err := w.Settings(ctx, dim.TableName())
	if err != nil || stored == nil {
		return false, err
	}
	given := *dim
	*dim = stored.Dimension
	// It is the dimension that loaded the table, and not a second one that shares it.
	dim.Name = cmp.Or(dim.Name, given.Name)
	dim.Table, dim.Key, dim.Sources = given.TableName(), given.Key, given.Sources
	dim.Zone, dim.MaskKey = cmp.Or(dim.Zone, given.Zone), given.MaskKey
	return stored.Computed, nil
}
