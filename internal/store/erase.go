package store

import (
	"context"
	"slices"

	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/postgres/ledger"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/internal/postgres/target"
	"github.com/dimload/dimload/internal/reference"
	"github.com/dimload/dimload/scd/row"
)

// Erase removes a key from the table and the ledger, and returns how many
// versions and rejects that is, and what happens to facts. A NULL part stands for the empty string too.
func (k *Keeper) Erase(ctx context.Context, name string, key row.Row, spelt []string) (versions, rejects int64, facts []string, err error) {
	what := ledger.Erasure{Name: name, Values: slices.DeleteFunc(slices.Clone(spelt), func(s string) bool { return s == "" }), Keys: []string{string(k.Layout.AppendKey(nil, key))}}
	for _, v := range key {
		if v != nil {
			what.Values = append(what.Values, string(v))
		}
	}
	handles, surrogateKeys := map[int64]string{}, new(pg.Array)
	err = k.table.InOrder(ctx, k.Tx, key, func(v *target.Stored) error {
		if v.ID == history.UnknownID && reference.Blank(v.Values[:k.table.Keys]) {
			return nil // the unknown row is nobody's
		}
		if text := string(k.Layout.AppendKey(nil, v.Values)); !slices.Contains(what.Keys, text) {
			what.Keys = append(what.Keys, text)
		}
		what.Versions, handles[v.ID] = append(what.Versions, v.ID), string(v.Handle)
		surrogateKeys.Add(row.Text(v.SurrogateKey()))
		return nil
	})
	if err == nil && k.Ledger.Referenced {
		facts, err = k.Dimension().Detach(ctx, surrogateKeys, k.Mode == Write)
	}
	if versions = int64(len(what.Versions)); err != nil {
		return 0, 0, nil, err
	}
	if k.Mode != Write {
		rejects, err = k.Ledger.CountRejects(ctx, what)
		return versions, rejects, facts, err
	}
	if rejects, err = k.Ledger.Erase(ctx, what); err != nil {
		return 0, 0, nil, err
	}
	k.filling.table.Handles = handles
	for _, id := range what.Versions {
		k.filling.table.Delete(id)
	}
	k.Wrote = versions > 0
	return versions, rejects, facts, k.Flush(ctx)
}
