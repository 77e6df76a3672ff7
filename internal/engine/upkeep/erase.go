package upkeep

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/dimload/dimload/checksum"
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
func Erase(
	ctx context.Context, db *pg.Database, d *scdtype.Dimension, key []string, o scdtype.EraseOptions,
) (scdtype.Erased, error) {
	if err := d.Validate(); err != nil {
		return scdtype.Erased{}, err
	}
	if o.AllKeys && (len(key) > 0 || len(o.Columns) == 0) {
		return scdtype.Erased{}, errors.New("EraseOptions.AllKeys needs EraseOptions.Columns, and takes no key")
	}
	if len(key) != len(d.Key) && !o.AllKeys {
		return scdtype.Erased{}, fmt.Errorf("the key of %s is %v, and %d values were given; "+
			`give one for each, with "" for NULL`,
			d.Name, d.Key, len(key))
	}
	job := run.Job{
		Name: d.Name, Kind: "erase", Table: d.TableName(),
		LockTimeout: o.LockTimeout, Memory: run.MemoryOf(0), Private: true,
	}
	return planThenWrite(job, o.Confirm, func(job run.Job) (scdtype.Erased, error) {
		if len(o.Columns) > 0 {
			return eraseColumns(ctx, db, job, d, key, o)
		}
		return erase(ctx, db, job, d, key)
	})
}

func erase(
	ctx context.Context, db *pg.Database, job run.Job, d *scdtype.Dimension, texts []string,
) (erased scdtype.Erased, err error) {
	id, err := run.Do(ctx, db, job, func(ctx context.Context, r *run.Run) error {
		layout, err := r.StoredLayout(ctx, r.Table, schema.OfDimension(d), schema.Show)
		if err != nil {
			return err
		}
		key, err := parseKey(ctx, r, layout, d, texts)
		if err != nil {
			return err
		}
		store, err := edit(ctx, r, layout)
		if err != nil {
			return err
		}
		defer store.Close()
		if erased, err = store.erase(ctx, d, key, texts); err != nil {
			return err
		}
		r.Record.Deleted, r.Record.Wrote = erased.Versions, store.Wrote()
		return store.Finish(ctx)
	})
	erased.RunID = id
	return erased, err
}

// errNoSuchKey does not quote the key, which may be a near miss of a private one.
var errNoSuchKey = errors.New("the table and its ledger have no such key, and none was erased; " +
	"check its spelling with `dimload history`")

// erase removes a key, which the user spelt as texts. A NULL part stands for the empty string too.
func (s editing) erase(
	ctx context.Context, d *scdtype.Dimension, key row.Row, texts []string,
) (erased scdtype.Erased, err error) {
	found, err := s.findToErase(ctx, d, key, texts)
	if err != nil {
		return erased, err
	}
	erased.Versions, erased.Rejects = int64(len(found.Versions)), found.traces.Rejects
	if erased.Facts, err = s.ForFacts().Detach(ctx, &found.surrogateKeys, s.writes()); err != nil || !s.writes() {
		return erased, err
	}
	if err := s.book.Erase(ctx, found.Erasure); err != nil {
		return erased, err
	}
	if err := s.Remove(ctx, found.Versions, found.handles); err != nil {
		return erased, err
	}
	if err := s.run.Writes.Wait(); err != nil {
		return erased, err
	}
	return erased, s.table.AnalyzeAll(ctx, s.run.Tx)
}

// erasure is a key with its versions.
type erasure struct {
	ledger.Erasure
	surrogateKeys pg.Array
	handles       map[int64]string
	traces        ledger.Traces
}

// findToErase refuses a key that was never there.
func (s editing) findToErase(ctx context.Context, d *scdtype.Dimension, key row.Row, texts []string) (*erasure, error) {
	found, err := s.findVersions(ctx, d, key, texts)
	if err != nil {
		return nil, err
	}
	found.traces, err = s.book.Traces(ctx, found.Erasure)
	if err == nil && len(found.Versions) == 0 && found.traces == (ledger.Traces{}) && !s.ForFacts().Erased.Has(key) {
		err = errNoSuchKey
	}
	return found, err
}

func (s editing) findVersions(ctx context.Context, d *scdtype.Dimension, key row.Row, texts []string) (*erasure, error) {
	e := &erasure{handles: map[int64]string{}, Erasure: ledger.Erasure{
		Name: d.Name, KeyTypes: s.layout.KeyTypes(), Parts: make([][]string, len(key)), At: row.TimeOf(s.run.Now),
	}}
	for i, v := range key {
		e.Columns = append(e.Columns, s.table.Values[i].Name)
		if v != nil {
			e.Parts[i] = []string{texts[i]}
		}
	}
	for _, spelling := range spellingsOf(s.layout, key) {
		e.addSpelling(s.layout, spelling)
	}
	// A reject has its cells as the source spelt them: 007 for 7, or a uuid in capitals.
	format := row.Format{Zone: d.Location()}
	err := s.book.RejectedCells(ctx, func(text row.Value) {
		for i, part := range key {
			kind := &s.table.Values[i].Type
			value, err := kind.Parse([]byte{}, text, &format)
			if err == nil && part != nil && kind.Equal(value, part) {
				e.Parts[i] = appendNew(e.Parts[i], string(text))
			}
		}
	})
	if err != nil {
		return nil, err
	}
	var watermarked []int
	for _, mark := range s.book.State.Watermarks {
		if position := s.layout.Position(mark.Column); position >= 0 {
			watermarked = append(watermarked, position)
		}
	}
	var edited []history.Version
	var hasher checksum.Hasher
	err = s.table.InOrder(ctx, s.run.Tx, key, func(v *target.Stored) error {
		if v.IsKeyless(s.table.Keys) {
			return nil // the unknown row is nobody's
		}
		if v.Unidentified {
			return fmt.Errorf("a version of the key has no %s; `dimload verify --repair` mends that", s.table.SurrogateKey.Name)
		}
		e.addSpelling(s.layout, v.Values)
		for _, position := range watermarked {
			if value := v.Values[position]; len(value) > 0 {
				e.Watermarks = append(e.Watermarks, string(s.table.Values[position].Type.Canonical(value)))
			}
		}
		e.Versions, e.handles[v.ID] = append(e.Versions, v.ID), string(v.Handle)
		e.surrogateKeys.Add(row.Text(v.SurrogateKey()))
		if !s.layout.Rules.Intact(&hasher, &v.Version) && v.Sum != (checksum.Sum{}) {
			edited = append(edited, v.Detached())
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return e, s.findFormerKeys(ctx, e, edited)
}

func (e *erasure) addSpelling(l *schema.Layout, values row.Row) {
	e.Keys = appendNew(e.Keys, string(l.AppendKey(nil, values)))
	for i, v := range values[:l.Table.Keys] {
		if len(v) > 0 {
			e.Parts[i] = appendNew(e.Parts[i], string(v))
		}
	}
}

func appendNew(texts []string, text string) []string {
	if slices.Contains(texts, text) {
		return texts
	}
	return append(texts, text)
}
