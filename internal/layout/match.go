package layout

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dimload/dimload/scd/row"
)

// feed is a column that sources feed.
type feed struct {
	// name is its name in the table.
	name     string
	settings Column
	// named means that the settings ask for it.
	named bool
	// inputs has its position in each source, or -1.
	inputs []int
}

// match finds each column in each source. The key comes first, and the others
// in the order of the sources.
func (b *builder) match(sources []Source) ([]feed, error) {
	var feeds []feed
	add := func(settings Column, named bool) *feed {
		feeds = append(feeds, feed{settings.Name, settings, named, slices.Repeat([]int{-1}, len(sources))})
		return &feeds[len(feeds)-1]
	}
	for _, c := range b.settings.named() {
		add(c, true)
	}
	if len(feeds) < len(b.settings.Key) {
		return nil, fmt.Errorf("the key %v names a column twice, or one that is not stored; check `key`", b.settings.Key)
	}
	for n, s := range sources {
		if n > 0 && slices.Equal(s.Columns, sources[n-1].Columns) {
			for i := range feeds {
				feeds[i].inputs[n] = feeds[i].inputs[n-1]
			}
			continue
		}
		used, hidden := claim(feeds, n, s.Columns), b.settings.hidden(s.Columns)
		for i, c := range s.Columns {
			if !used[i] && !hidden[i] && len(b.settings.Include) == 0 && !row.HasName(b.settings.Unstored, c.Name) {
				add(Column{Name: c.Name}, false).inputs[n] = i
			}
		}
	}
	for i := range feeds {
		if err := b.settle(&feeds[i], sources); err != nil {
			return nil, err
		}
	}
	slices.SortStableFunc(feeds[len(b.settings.Key):], func(a, b feed) int { return int(uint32(a.inputs[0])) - int(uint32(b.inputs[0])) })
	return feeds, b.checkNames(feeds, sources)
}

// claim points the feeds to their columns in source n, and returns which
// columns are spoken for. Exact names go first, since a database may have
// columns that differ only in case.
func claim(feeds []feed, n int, columns []row.Column) []bool {
	used := make([]bool, len(columns))
	for _, f := range feeds {
		if i := slices.IndexFunc(columns, func(c row.Column) bool { return c.Name == f.name }); i >= 0 && len(f.settings.From) == 0 {
			f.inputs[n], used[i] = i, true
		}
	}
	for _, f := range feeds {
		if f.inputs[n] >= 0 {
			continue
		}
		for _, alias := range f.settings.aliases() {
			i := row.Index(columns, alias)
			if i < 0 || used[i] && len(f.settings.From) == 0 {
				continue
			}
			if f.inputs[n] < 0 {
				f.inputs[n] = i
			}
			used[i] = true
		}
	}
	return used
}

// settle gives a feed its name in the table, and refuses a source that lacks it.
// In a backfill, the snapshots from before a column arrived read as NULL.
func (b *builder) settle(f *feed, sources []Source) error {
	first := slices.IndexFunc(f.inputs, func(at int) bool { return at >= 0 })
	if first >= 0 && len(f.settings.From) == 0 {
		f.name = sources[first].Columns[f.inputs[first]].Name
	}
	// A database's names are kept exactly, unless the table has one in another case or spelling and no use for it.
	name := b.stored(f.name)
	if first >= 0 && sources[first].Live && len(f.settings.From) == 0 &&
		(slices.Contains(b.reserved(), name) && !strings.EqualFold(name, f.name) ||
			slices.ContainsFunc(sources[first].Columns, func(c row.Column) bool { return c.Name == name })) {
		name = fit(f.name)
	}
	f.name = name
	isKey := row.HasName(b.settings.Key, f.settings.Name)
	if !f.named && b.settings.NewColumns == "ignore" && b.Table.Exists() && b.Table.Column(f.name) == nil {
		return nil
	}
	for n, s := range sources {
		arrives := first >= 0 && s.Load < sources[first].Load && !isKey
		switch {
		case f.inputs[n] >= 0 || f.settings.Optional || arrives || len(s.Columns) == 0:
		case isKey:
			return fmt.Errorf("%s has no column %s, which is part of the key; check `key`, or set `from`", s.Name, f.settings.Name)
		default:
			return lacks(s.Name, f.settings.Name)
		}
	}
	return nil
}

func (b *builder) checkNames(feeds []feed, sources []Source) error {
	reserved, seen := b.reserved(), map[string]bool{}
	for _, f := range feeds {
		if row.HasName(b.settings.Pointers, f.name) {
			return fmt.Errorf("the source has a column %s, which dimload fills in itself; exclude the source's, or load it under another name with `from`", f.name)
		}
		if slices.ContainsFunc(reserved, func(name string) bool {
			return strings.EqualFold(name, f.name) || name == strings.ReplaceAll(strings.ToLower(f.name), " ", "_")
		}) {
			return fmt.Errorf("the source's column %s has the name of a bookkeeping column; give that another name under `meta`, or exclude the source's, or load it under another name with `from`", f.name)
		}
		if seen[f.name] {
			return fmt.Errorf("two of the source's columns would both be stored as %s; load one under another name with `from`", f.name)
		}
		seen[f.name] = true
	}
	for _, name := range b.settings.Exclude {
		known := b.Table.Find(name) != nil || slices.ContainsFunc(sources, func(s Source) bool {
			return len(s.Columns) == 0 || slices.ContainsFunc(s.Columns, func(c row.Column) bool {
				return row.HasName(b.settings.column(name).aliases(), c.Name)
			})
		})
		if !known {
			return fmt.Errorf("exclude names %s, which neither the source nor the table has; correct it, or the column that was meant would be stored", name)
		}
	}
	return nil
}
