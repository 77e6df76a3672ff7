package upkeep

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/dimload/dimload/internal/engine/cast"
	"github.com/dimload/dimload/internal/engine/run"
	"github.com/dimload/dimload/internal/engine/schema"
	"github.com/dimload/dimload/internal/postgres/target"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/scdtype"
)

// parseKey reads a key by its columns' types. It refuses a part that a cast would cut or round into another key's.
func parseKey(ctx context.Context, r *run.Run, l *schema.Layout, d *scdtype.Dimension, texts []string) (row.Row, error) {
	key, err := parseKeyIn(row.Format{}, l, d, texts)
	if err != nil {
		return nil, err
	}
	server := cast.At(ctx, r.DB)
	defer server.Close()
	for i, part := range key {
		if part == nil {
			continue
		}
		c := &l.Table.Values[i]
		if key[i], err = server.Fit(c.Type, part); err != nil {
			return nil, err
		}
		if key[i] == nil {
			return nil, unreadablePart(c.Column, texts[i])
		}
	}
	return key, nil
}

func unreadablePart(c row.Column, text string) error {
	return fmt.Errorf("the key column %s has the type %s, and %q cannot be read as that", c.Name, c.Type, text)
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
			return nil, unreadablePart(c.Column, text)
		}
	}
	return key, nil
}

// mostEmptyParts bounds the parts of a key whose every combination of NULL and the empty text is tried.
const mostEmptyParts = 8

// spellingsOf returns the keys that a typed one stands for: each empty part may be NULL or an empty text.
func spellingsOf(l *schema.Layout, typed row.Row) []row.Row {
	keys := []row.Row{typed}
	for i, part := range typed {
		kind := &l.Table.Values[i].Type
		holdsText := kind.Kind == row.KindText || kind.Kind == row.KindOther
		if part != nil || !holdsText || len(keys) == 1<<mostEmptyParts {
			continue
		}
		for _, key := range keys {
			key = slices.Clone(key)
			key[i] = row.Value{}
			keys = append(keys, key)
		}
	}
	return keys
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
