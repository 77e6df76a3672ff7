package reference

import (
	"context"
	"time"

	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/row"
)

// KeyPart reads one of a fact's match columns as a column of a dimension's key.
type KeyPart struct {
	kind row.Type
	// format is nil if every value of the fact's column is one of the key's as it stands.
	format *row.Format
	text   []byte
}

// NewKeyPart returns the KeyPart for a fact's column. zone is that of its times that have none.
func NewKeyPart(from row.Column, key row.Type, zone *time.Location) KeyPart {
	part := KeyPart{kind: key, text: []byte{}}
	if !from.Type.Widens(key) {
		part.format = row.Format{Zone: zone}.For(from)
	}
	return part
}

// Read returns a value in the key's type, if that can hold it. It is valid until the next call.
func (k *KeyPart) Read(v row.Value) (_ row.Value, fits bool) {
	if k.format == nil || v == nil {
		return v, true
	}
	text, err := k.kind.Parse(k.text[:0], v, k.format)
	if err != nil {
		return nil, false
	}
	k.text = text
	return text, true
}

// adopt points the waiting facts whose keys have arrived to those keys' first versions.
// The keys are matched here and not by the server, whose casts would fail on some facts and round others.
func (r *repointer) adopt(ctx context.Context, p *pointer, arrived map[string]row.Value) (int64, error) {
	tx, match := r.dimension.Run.Tx, p.reference.Match
	parts, key := make([]KeyPart, len(match)), make(row.Row, len(match))
	for i, name := range match {
		parts[i] = NewKeyPart(p.Facts.Column(name).Column, p.Dimension.Values[i].Type, p.Zone)
	}
	var found []pg.Array
	err := p.Waiting(ctx, tx, match, r.waitingOn, func(values, texts row.Row) {
		for i, v := range values {
			part, fits := parts[i].Read(v)
			if !fits {
				return
			}
			key[i] = part
		}
		if version, has := arrived[r.dimension.comparable(key)]; has {
			found = appendRow(found, append(texts, version))
		}
	})
	if err != nil || found == nil {
		return 0, err
	}
	return p.Adopt(ctx, tx, match, r.waitingOn, found)
}

// comparable spells alike the natural keys that are equal in their types.
func (d *Dimension) comparable(key row.Row) string {
	folded := make(row.Row, len(key))
	for i, v := range key {
		folded[i] = d.Table.Values[i].Type.EqualityKey(v)
	}
	return string(folded.Pack(nil))
}
