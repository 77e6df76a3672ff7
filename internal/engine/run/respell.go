package run

import (
	"context"
	"fmt"
	"slices"

	"github.com/dimload/dimload/internal/postgres/ledger"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/internal/postgres/target"
	"github.com/dimload/dimload/scd/row"
)

// respellKeys brings the ledger's keys in line with the types of their columns: 007 is 7
// once a text column has become an integer.
func (t *Table) respellKeys(ctx context.Context, tx pg.Tx) error {
	state := &t.Ledger.State
	var columns []row.Column
	for _, name := range state.SpellingOrder(state.Key) {
		column := t.Catalog.Column(name)
		if column == nil {
			return nil // the layout refuses the key, or learns its new name
		}
		columns = append(columns, column.Column)
	}
	retyped := slices.IndexFunc(columns, t.changedSpelling)
	isLoose := func(c row.Column) bool { return c.Type.HasLooseEquality() }
	unfolded := !state.KeysFolded && slices.ContainsFunc(columns, isLoose)
	if retyped < 0 && !unfolded || t.Mode == Read {
		return nil
	}

	var changed ledger.Respelling
	var withVersions target.Keys
	var expected, unreadable int
	err := t.Ledger.StoredKeys(ctx, func(old []byte, hasVersions bool) error {
		key, spelt := respell(ledger.SplitKey(old), columns)
		if key != nil && string(spelt) != string(old) {
			changed.Old, changed.New = append(changed.Old, string(old)), append(changed.New, string(spelt))
		}
		switch {
		case hasVersions && key == nil:
			unreadable++
		case hasVersions:
			withVersions.Add(expected, key)
			expected++
		}
		return nil
	})
	if err != nil {
		return err
	}
	// ALTER ... USING may have changed the values in any way. Without a storage, the user has vouched for them.
	if retyped >= 0 && state.Storage != "" {
		found, err := t.Catalog.CountKeys(ctx, tx, columns, &withVersions)
		if err != nil {
			return err
		}
		if lost := unreadable + expected - int(found); lost > 0 {
			return t.refuse(t.Ledger, fmt.Sprintf("the key column %s has another type, "+
				"and %d keys of the ledger are not in the table "+
				"(if their values were changed, first change `key` in dimload.events and dimload.images in the same way)",
				columns[retyped].Name, lost))
		}
	}
	state.KeysFolded = true
	return t.Ledger.Respell(ctx, changed, t.Mode == Write)
}

// changedSpelling reports whether a column's values may be spelt otherwise than at the last run.
func (t *Table) changedSpelling(c row.Column) bool {
	name, retyped := t.Ledger.Retyped(c.Name)
	was, err := row.ParseType(name)
	return retyped && (err != nil || !was.Widens(c.Type))
}

// respell reads a key as its columns' types. It returns nil if they cannot hold it.
func respell(old row.Row, columns []row.Column) (key row.Row, spelt []byte) {
	if len(old) != len(columns) {
		return nil, nil
	}
	key = make(row.Row, len(old))
	for n, part := range old {
		kind := &columns[n].Type
		if part != nil {
			parsed, err := kind.Parse([]byte{}, part, nil)
			if err != nil {
				return nil, nil
			}
			key[n] = parsed
		}
		spelt = ledger.AppendKeyPart(spelt, n, kind.EqualityKey(key[n]))
	}
	return key, spelt
}
