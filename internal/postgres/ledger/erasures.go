package ledger

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"maps"

	"github.com/jackc/pgx/v5"

	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/row"
)

type keyHash [sha256.Size]byte

// Erasures says when keys were erased, without holding them.
type Erasures struct {
	salt  string
	exact map[keyHash]row.Time
	// loose has the keys that were erased while the key's columns had other types.
	loose  map[keyHash]row.Time
	latest row.Time
}

// Erasures reads the table's erasures, or returns nil if it has none.
// keyTypes names the types of the key's columns.
func (t *Table) Erasures(ctx context.Context, keyTypes string) (*Erasures, error) {
	if t.State.Salt == "" {
		return nil, nil
	}
	e := &Erasures{salt: t.State.Salt, exact: map[keyHash]row.Time{}, loose: map[keyHash]row.Time{}}
	params := [][]byte{fmt.Append(nil, t.entry.id), fmt.Append(nil, t.predecessor)}
	err := pg.Scan(ctx, t.tx, `select erased_at, hash, loose_hash, key_types from dimload.erasures
		where table_id in ($1, $2) order by erased_at`, params, 3, 4, func(r row.Row) error {
		e.latest = pg.BinaryTime(r[0])
		e.exact[keyHash(r[1])] = e.latest
		if string(r[3]) != keyTypes {
			e.loose[keyHash(r[2])] = e.latest
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("read which keys were erased: %w", err)
	}
	return e, nil
}

// At returns when a key, as the ledger spells it, was last erased, or history.Never.
func (e *Erasures) At(key []byte) row.Time {
	if at, found := e.exact[hashKey(e.salt, key)]; found {
		return at
	}
	if len(e.loose) == 0 {
		return history.Never
	}
	if at, found := e.loose[hashKey(e.salt, looseKey(key))]; found {
		return at
	}
	return history.Never
}

// Latest returns when any key was last erased.
func (e *Erasures) Latest() row.Time { return e.latest }

func hashKey(salt string, key []byte) keyHash {
	var buffer [128]byte
	return sha256.Sum256(append(append(buffer[:0], salt...), key...))
}

var looseTypes = []row.Type{row.MustType("numeric"), row.MustType("uuid"), row.MustType("timestamptz")}

// looseKey spells a key in a way that a change of its columns' types leaves alone: 007 as 7, Ann as ann.
func looseKey(key []byte) (loose []byte) {
	for n, part := range SplitKey(key) {
		if part != nil {
			part = loosePart(bytes.TrimSpace(part))
		}
		loose = AppendKeyPart(loose, n, part)
	}
	return loose
}

func loosePart(part row.Value) row.Value {
	for _, kind := range looseTypes {
		if parsed, err := kind.Parse(nil, part, nil); err == nil {
			return parsed
		}
	}
	return append(row.Value{}, bytes.ToLower(part)...)
}

// queueErasures remembers that a key's spellings were erased.
func (t *Table) queueErasures(batch *pgx.Batch, e Erasure) {
	if t.State.Salt == "" {
		t.State.Salt = rand.Text()
	}
	for _, key := range e.Keys {
		exact, loose := hashKey(t.State.Salt, []byte(key)), hashKey(t.State.Salt, looseKey([]byte(key)))
		batch.Queue(`insert into dimload.erasures values ($1, $2, $3, $4, $5) on conflict (table_id, hash)
			do update set erased_at = greatest(erasures.erased_at, excluded.erased_at)`,
			t.ID, exact[:], e.KeyTypes, loose[:], e.At.String())
	}
}

// columnKey spells the erasure of a column as a key with one more part. A nil key stands for all keys.
func columnKey(dst, key []byte, tag string) []byte {
	if key == nil {
		key = []byte{'\n'} // no key has a line break
	}
	return AppendKeyPart(append(dst, key...), 1, row.Text(tag))
}

// ColumnAt returns when a column was last erased for a key, or history.Never. The tag is from State.ErasedColumns.
func (e *Erasures) ColumnAt(key []byte, tag string) row.Time {
	var buffer [96]byte
	return max(e.At(columnKey(buffer[:0], key, tag)), e.At(columnKey(buffer[:0], nil, tag)))
}

// RecordErasedColumns remembers that a run erased some columns of a key or, if e has no Keys, of all keys.
func (t *Table) RecordErasedColumns(run int64, e Erasure, columns []string) {
	keys := [][]byte{nil}
	if e.Keys != nil {
		keys = nil
	}
	for _, key := range e.Keys {
		keys = append(keys, append([]byte{}, key...))
	}
	tags := map[string]string{}
	maps.Copy(tags, t.State.ErasedColumns)
	e.Keys = nil
	for _, column := range columns {
		// A tag outlasts its column's name, which another column may take.
		tags[column] = cmp.Or(tags[column], fmt.Sprint(run, " ", column))
		for _, key := range keys {
			e.Keys = append(e.Keys, string(columnKey(nil, key, tags[column])))
		}
	}
	t.State.ErasedColumns = tags
	t.queueErasures(&t.deferred, e)
}
