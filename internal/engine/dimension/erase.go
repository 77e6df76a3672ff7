package dimension

import (
	"context"
	"fmt"
	"slices"

	"github.com/dimload/dimload/internal/engine/facts/reference"
	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/engine/run"
	"github.com/dimload/dimload/internal/engine/schema"
	"github.com/dimload/dimload/internal/postgres/ledger"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/internal/postgres/target"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/scdtype"
)

// Erase removes a key from the table and the ledger. The key has one text per key column, with "" for NULL.
func Erase(ctx context.Context, db *pg.Database, d *scdtype.Dimension, key []string, o scdtype.EraseOptions) (scdtype.Erased, error) {
	if err := d.Validate(); err != nil {
		return scdtype.Erased{}, err
	}
	if len(key) != len(d.Key) {
		return scdtype.Erased{}, fmt.Errorf(`the key of %s is %v, and %d values were given; give one for each, with "" for NULL`,
			d.Name, d.Key, len(key))
	}
	job := run.Job{
		Name: d.Name, Kind: "erase", Table: d.TableName(), Mode: run.Dry,
		LockTimeout: o.LockTimeout, Memory: run.MemoryOf(0), Private: true,
	}
	if o.Confirm != nil {
		// No lock is held while someone decides.
		preview, err := erase(ctx, db, job, d, key)
		if err != nil || !o.Confirm(preview) {
			return preview, err
		}
	}
	job.Mode = run.Write
	return erase(ctx, db, job, d, key)
}

func erase(ctx context.Context, db *pg.Database, job run.Job, d *scdtype.Dimension, texts []string) (erased scdtype.Erased, err error) {
	id, err := run.Do(ctx, db, job, func(ctx context.Context, r *run.Run) error {
		layout, err := r.StoredLayout(ctx, r.Table, schema.OfDimension(d), schema.Show)
		if err != nil {
			return err
		}
		key, err := parseKey(layout, d, texts)
		if err != nil {
			return err
		}
		store, err := Open(ctx, r, r.Table, layout)
		if err != nil {
			return err
		}
		defer store.Close()
		if erased, err = store.erase(ctx, d.Name, key, texts); err != nil {
			return err
		}
		r.Record.Deleted, r.Record.Wrote = erased.Versions, store.wrote
		return store.Finish(ctx)
	})
	erased.RunID = id
	return erased, err
}

// erase removes a key, which the user spelt as texts. A NULL part stands for the empty string too.
func (s *Store) erase(ctx context.Context, name string, key row.Row, texts []string) (erased scdtype.Erased, err error) {
	what := ledger.Erasure{Name: name, Keys: []string{string(s.layout.AppendKey(nil, key))}}
	for i, v := range key {
		if v != nil {
			what.Values = append(what.Values, texts[i], string(v))
		}
	}
	var surrogateKeys pg.Array
	handles := map[int64]string{}
	err = s.table.InOrder(ctx, s.run.Tx, key, func(v *target.Stored) error {
		if v.ID == history.UnknownID && reference.Blank(v.Values[:s.table.Keys]) {
			return nil // the unknown row is nobody's
		}
		if text := string(s.layout.AppendKey(nil, v.Values)); !slices.Contains(what.Keys, text) {
			what.Keys = append(what.Keys, text)
		}
		what.Versions, handles[v.ID] = append(what.Versions, v.ID), string(v.Handle)
		surrogateKeys.Add(row.Text(v.SurrogateKey()))
		return nil
	})
	if err != nil {
		return erased, err
	}
	erased.Versions = int64(len(what.Versions))

	book := s.held.Ledger
	if book.Referenced {
		if erased.Facts, err = s.ForFacts().Detach(ctx, &surrogateKeys, s.writes()); err != nil {
			return erased, err
		}
	}
	if !s.writes() {
		erased.Rejects, err = book.CountRejects(ctx, what)
		return erased, err
	}
	if erased.Rejects, err = book.Erase(ctx, what); err != nil {
		return erased, err
	}
	s.filling.table.Handles = handles
	for _, id := range what.Versions {
		s.filling.table.Delete(id)
	}
	s.wrote = erased.Versions > 0
	return erased, s.Flush(ctx)
}
