package upkeep

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/dimload/dimload/internal/engine/schema"
	"github.com/dimload/dimload/internal/postgres/target"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/scdtype"
)

// parseKey reads the first parts of a key by their columns' types.
func parseKey(l *schema.Layout, d *scdtype.Dimension, texts []string) (row.Row, error) {
	return parseKeyIn(row.Format{}, l, d, texts)
}

func parseKeyIn(format row.Format, l *schema.Layout, d *scdtype.Dimension, texts []string) (key row.Row, err error) {
	if len(texts) > l.Table.Keys {
		return nil, fmt.Errorf("%d values were given for the key %v", len(texts), d.Key)
	}
	format.Zone = d.Location()
	key = make(row.Row, len(texts))
	for i, text := range texts {
		if text == "" {
			continue
		}
		c := &l.Table.Values[i]
		key[i], err = c.Type.Parse(nil, row.Text(text), &format)
		if err != nil {
			// The parser's advice is about a source's settings, which do not help with a key that someone typed.
			return nil, fmt.Errorf("the key column %s has the type %s, and %q cannot be read as that",
				c.Name, c.Type, text)
		}
	}
	return key, nil
}

// withEmptyTexts returns a typed key with an empty text for each NULL, where its column can hold one.
func withEmptyTexts(l *schema.Layout, typed row.Row) row.Row {
	key := slices.Clone(typed)
	for i, part := range key {
		if part == nil && l.Table.Values[i].Type.Kind == row.KindText {
			key[i] = row.Value{}
		}
	}
	return key
}

// storedSpelling settles whether a typed key's empty parts are NULL or empty texts.
// They are NULL unless the table lacks that key, and has one with empty texts.
func (s editing) storedSpelling(ctx context.Context, typed row.Row) (row.Row, error) {
	if !slices.ContainsFunc(typed, func(part row.Value) bool { return part == nil }) {
		return typed, nil
	}
	key, isStored := typed, false
	err := s.table.InOrder(ctx, s.run.Tx, typed, func(v *target.Stored) error {
		if !isStored && !v.IsKeyless(len(typed)) {
			key, isStored = v.Values[:len(typed)].Clone(), s.layout.SameKey(v.Values, typed)
		}
		return nil
	})
	return key, err
}

// readingsOfKey returns the keys that a search may mean, the likeliest first: the texts as they were typed,
// then as a load reads a file's cells, and last with their accents apart, as a database may hold them.
func readingsOfKey(l *schema.Layout, d *scdtype.Dimension, q scdtype.HistoryQuery) ([]row.Row, error) {
	tidied := func(form norm.Form) []string {
		texts := make([]string, len(q.Key))
		for i, text := range q.Key {
			texts[i] = form.String(strings.TrimSpace(text))
		}
		return texts
	}
	var keys []row.Row
	var unreadable error
	add := func(format row.Format, texts []string) {
		key, err := parseKeyIn(format, l, d, texts)
		isSame := func(other row.Row) bool { return slices.EqualFunc(key, other, slices.Equal) }
		switch {
		case err != nil:
			unreadable = err
		case !slices.ContainsFunc(keys, isSame):
			keys = append(keys, key)
		}
	}
	add(row.Format{}, q.Key)
	add(q.KeyFormat, tidied(norm.NFC))
	add(row.Format{}, tidied(norm.NFD))
	if len(keys) == 0 {
		return nil, unreadable
	}
	return keys, nil
}
