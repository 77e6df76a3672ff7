package file

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/source"
)

const (
	// maxName spares the work of making a name of a huge cell. It is far past
	// PostgreSQL's own limit.
	maxName = 4096
	// maxWanted is the most columns that a PostgreSQL table can have.
	maxWanted = 1600
)

// spellings returns a header's cells as they are written, with "" for a blank one.
func spellings(header row.Row) []string {
	written := make([]string, len(header))
	for i, cell := range header {
		written[i] = string(normalise([]byte(strings.TrimSpace(string(cell[:min(len(cell), maxName)])))))
	}
	return written
}

// namesOf returns the column names that a header's spellings become.
func namesOf(header []string) []string {
	names := make([]string, len(header))
	for i, written := range header {
		names[i] = row.Name(written)
		if names[i] == "" && written != "" { // such as "#"
			names[i] = nameByPosition(i)
		}
	}
	return names
}

func nameByPosition(i int) string { return fmt.Sprint("column_", i+1) }

// lacking returns the first name of each key column that is not among names.
func lacking(names []string, key [][]string) []string {
	var absent []string
	for _, aliases := range key {
		if len(aliases) > 0 && !slices.ContainsFunc(aliases, func(alias string) bool {
			name := row.Name(alias)
			return name != "" && slices.Contains(names, name)
		}) {
			absent = append(absent, aliases[0])
		}
	}
	return absent
}

// useFields is useNames for a format in which every column has a name, if only "".
func (r *reader) useFields(fields []string, req source.Request) error {
	header := spellings(row.Of(fields...))
	for i, written := range header {
		header[i] = cmp.Or(written, nameByPosition(i))
	}
	return r.useNames(header, req)
}

// useNames makes a column of each spelling in the header but "".
func (r *reader) useNames(header []string, req source.Request) error {
	names := namesOf(header)
	if absent := lacking(names, req.Key); len(absent) > 0 {
		return r.keyNotFound(absent, names, req)
	}
	twins := nameTwins(header, names)
	seen, wanted := map[string]int{}, 0
	r.places = slices.Repeat([]int{unnamed}, len(names))
	for i, name := range names {
		if name == "" {
			continue
		}
		r.places[i], r.width = len(r.info.Columns), i+1
		first, repeated := seen[name]
		skip := req.Skip != nil && req.Skip(name)
		if repeated && !skip {
			return fmt.Errorf("the name %s is repeated, in columns %d and %d; rename one, or exclude it",
				name, first+1, i+1)
		}
		// Skip cannot tell twins apart, so the caller gets the values of both.
		if repeated || skip && !twins[i] {
			r.places[i] = skipped
		}
		if !repeated {
			seen[name] = i
			r.info.Columns = append(r.info.Columns, row.Column{Name: name, Header: header[i]})
		}
		if !skip {
			wanted++
		}
		if wanted > maxWanted {
			return fmt.Errorf("there are more columns than the limit of %d, which is a PostgreSQL table's; "+
				"list those that you need under include, or export fewer", maxWanted)
		}
	}
	r.values = make(row.Row, len(r.info.Columns))
	return nil
}

// nameTwins finds the headers that are spelt differently and yet share a name,
// as Margin and Margin % do. If just one of them has no signs, it keeps the
// name. The others are named exactly as they are spelt.
func nameTwins(header, names []string) (twins []bool) {
	spelt := map[string]map[string]bool{}
	unsigned := map[string]int{}
	for i, name := range names {
		if spelt[name] == nil {
			spelt[name] = map[string]bool{}
		}
		if !spelt[name][header[i]] && row.FoldName(header[i]) == name {
			unsigned[name]++
		}
		spelt[name][header[i]] = true
	}
	twins = make([]bool, len(names))
	for i, name := range names {
		twins[i] = len(spelt[name]) > 1
		if twins[i] && (unsigned[name] > 1 || row.FoldName(header[i]) != name) {
			names[i] = header[i]
		}
	}
	return twins
}

func (r *reader) keyNotFound(absent, names []string, req source.Request) error {
	advice := "correct key, or give the column's other name with from"
	if r.separator != "" {
		advice += ", or set the source's separator or header"
	}
	return fmt.Errorf("the key column %s %w; %s; %s",
		strings.Join(absent, ", "), errNoKey, describe(names, req), advice)
}

// describe lists a header that lacks the key. Such a row may be data, so where
// columns are excluded it is shown only if skip knows some of its names, and where they are masked never.
func describe(names []string, req source.Request) string {
	skip := req.Skip
	names = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return name == "" })
	kept := func(name string) bool { return !skip(name) }
	if req.Secret || skip != nil && (!slices.ContainsFunc(names, skip) || !slices.ContainsFunc(names, kept)) {
		return fmt.Sprintf("the likeliest header has %d other columns", len(names))
	}
	return fmt.Sprintf("the columns are %.500s", strings.Join(names, ", "))
}
