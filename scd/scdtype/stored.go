package scdtype

import (
	"slices"
)

// StoredSettings are the settings with which a table was last loaded.
type StoredSettings struct {
	// Dimension has no Sources and no Watermark.
	Dimension Dimension `json:"dimension"`
	// Zone is the name of Dimension.Zone.
	Zone string `json:"zone"`
	// Computed means that the rows went through expressions, lookups or a filter.
	// Those may hold secrets, so they are not stored.
	Computed bool `json:"computed,omitzero"`
}

// RenameColumns gives every column that the settings name the name that rename returns for it.
func (s *StoredSettings) RenameColumns(rename func(old string) string) {
	d, meta := &s.Dimension, &s.Dimension.Meta
	names := []*string{
		&d.EffectiveAt, &d.DistributeBy,
		&meta.SurrogateKey, &meta.Checksum, &meta.Start, &meta.End, &meta.CurrentFlag, &meta.Version,
	}
	for _, list := range [][]string{d.Key, d.Include} {
		for i := range list {
			names = append(names, &list[i])
		}
	}
	for i := range d.Columns {
		c := &d.Columns[i]
		names = append(names, &c.Name, &c.Previous, &c.Current)
	}
	for _, name := range names {
		if *name != "" {
			*name = rename(*name)
		}
	}
	for i, old := range d.Exclude {
		name := rename(old)
		if name == old {
			continue
		}
		// A source may still have the column under its old name, and it must stay excluded.
		d.Exclude[i] = name
		n := slices.IndexFunc(d.Columns, func(c Column) bool { return c.Name == name })
		if n < 0 {
			n, d.Columns = len(d.Columns), append(d.Columns, Column{Name: name})
		}
		d.Columns[n].From = append(d.Columns[n].From, old)
	}
}
