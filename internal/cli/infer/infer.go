// Package infer reads a source to its end and proposes a config for it: types
// that lose nothing, a key that is unique, and the spelling of dates and numbers.
package infer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/source"
)

// Profile is what was learnt of a source.
type Profile struct {
	Columns []Column
	// Rows counts the rows, if they were read: a database may vouch for its key.
	Rows int64
	Key  []string
	// Unique is false only for a key that was asked for.
	Unique bool
	// Format has the settings that the source was given, or turned out to need.
	Format row.Format
	// Sheet is the one that was chosen from a workbook's several.
	Sheet string
	// Live marks a table or query.
	Live bool
}

// Column is one of the source's columns.
type Column struct {
	Name string
	// From is its exact header, where another column's header gives the same name.
	From string
	// Type is empty where the source has types of its own.
	Type string
	// IsTime means that the source types it as a date or a time.
	IsTime bool
	// Note says why the column is text, where that may surprise.
	Note string
}

// ErrNoKey means that no columns were found to identify a row.
var ErrNoKey = errors.New("found no key")

// Read profiles a source, in one pass. If key is empty, it looks for one.
func Read(ctx context.Context, src source.Source, target string, key []string) (*Profile, error) {
	req := source.Request{Target: target}
	for _, name := range key {
		req.Key = append(req.Key, []string{name})
	}
	r, err := src.Open(ctx, req)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	info := r.Info()
	p := newProfile(info)
	if workbook, ok := r.(interface{ Sheet() string }); ok {
		p.Sheet = workbook.Sheet()
	}
	if len(key) == 0 && len(info.Unique) > 0 {
		p.Key, p.Unique = shortestKey(info), true
		return p, nil
	}
	keys, err := newKeyFinder(info.Columns, key)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", info.Name, err)
	}
	types := newTypeFinder(info)
	p.Rows, err = scan(r, keys, types)
	if err != nil {
		return nil, err
	}
	if p.Rows == 0 && len(key) == 0 {
		return nil, fmt.Errorf("%s: %w, since there are no rows", info.Name, ErrNoKey)
	}
	positions, unique := keys.result()
	if positions == nil && keys.gapped != "" {
		return nil, fmt.Errorf("%s: %w: %s is empty in some rows, as in a row of units or notes, "+
			"and no other likely columns differ in all %d", info.Name, ErrNoKey, keys.gapped, p.Rows)
	}
	if positions == nil {
		return nil, fmt.Errorf("%s: %w: none of the likely sets of up to %d columns differs in all %d rows",
			info.Name, ErrNoKey, maxKeyColumns, p.Rows)
	}
	for _, i := range positions {
		p.Key = append(p.Key, p.Columns[i].Name)
	}
	p.Unique = unique
	if !unique && info.Live {
		return nil, fmt.Errorf("%s: rows share the key %s, and a table's rows have no order; name a key that is unique",
			info.Name, strings.Join(p.Key, ", "))
	}
	types.decide(p, positions)
	return p, nil
}

func newProfile(info source.Info) *Profile {
	p := &Profile{Format: info.Format, Live: info.Live, Columns: nameColumns(info.Columns)}
	for i, c := range info.Columns {
		p.Columns[i].IsTime = c.Type.IsTime()
	}
	return p
}

// shortestKey returns the smallest set of columns that the source vouches to be unique, or nil.
func shortestKey(info source.Info) []string {
	if len(info.Unique) == 0 {
		return nil
	}
	return slices.MinFunc(info.Unique, func(a, b []string) int { return len(a) - len(b) })
}

func scan(r source.Reader, keys *keyFinder, types *typeFinder) (rows int64, err error) {
	for ; ; rows++ {
		values, err := r.Next()
		if bad, ok := errors.AsType[*source.BadRow](err); ok && bad.Column != "" {
			return 0, fmt.Errorf("%s, line %d, column %s: %w", r.Info().Name, r.Line(), bad.Column, err)
		} else if ok {
			return 0, fmt.Errorf("%s, line %d: %w", r.Info().Name, r.Line(), err)
		}
		switch {
		case source.Ended(err):
			return rows, nil
		case err != nil:
			return 0, err
		}
		if err := keys.add(values); err != nil {
			return 0, fmt.Errorf("%s, line %d: %w", r.Info().Name, r.Line(), err)
		}
		types.add(values)
	}
}
