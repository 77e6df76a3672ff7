package reference

import (
	"cmp"
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/dimload/dimload/internal/engine/cast"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/internal/postgres/target"
	"github.com/dimload/dimload/scd/row"
)

// KeyPart reads one of a fact's match columns as a column of a dimension's key.
type KeyPart struct {
	kind row.Type
	// declared is the key's enum or domain, if it has one.
	declared string
	// format is nil if every value of the fact's column is one of the key's as it stands.
	format *row.Format
	// padded is the type of the fact's column, if that is a character(n) whose trailing spaces the key lacks.
	padded *row.Type
	server *cast.Server
	text   []byte
	err    error
}

// NewKeyPart returns the KeyPart for a fact's column and the nth column of a table's key.
// zone is that of the fact's times that have none. The server reads the types that Go does not.
func NewKeyPart(
	ctx context.Context, tx pgx.Tx, from row.Column, table *target.Table, n int, zone *time.Location, server *cast.Server,
) (part KeyPart, err error) {
	key := table.Values[n].Column
	part = KeyPart{kind: key.Type, server: server, text: []byte{}}
	if part.declared, err = table.Restriction(ctx, tx, key.Name); err != nil {
		return part, err
	}
	if !from.Type.Widens(key.Type) {
		part.format = row.Format{Zone: zone}.For(from)
	}
	drops, err := table.DropsPadding(ctx, tx, from.Type, key)
	if drops {
		part.padded = &from.Type
	}
	return part, err
}

// Read returns a value in the key's type, if that can hold it. It is valid until the next call.
func (k *KeyPart) Read(v row.Value) (_ row.Value, fits bool) {
	if k.format == nil || v == nil {
		return v, true
	}
	if k.padded != nil {
		v = k.padded.Canonical(v)
	}
	text, err := k.kind.Parse(k.text[:0], v, k.format)
	if err != nil || k.err != nil {
		return nil, false
	}
	k.text = text
	v, k.err = k.server.Fit(k.kind, text)
	return v, v != nil
}

// CanStore reports whether the key's column takes a value that Read returned. An enum or a domain may not.
func (k *KeyPart) CanStore(v row.Value) (admitted bool) {
	if k.declared == "" || v == nil {
		return true
	}
	if k.err == nil {
		admitted, k.err = k.server.Admits(k.kind, k.declared, v)
	}
	return admitted
}

// Err reports that the server could not be asked, so that Read and CanStore took values for ones that do not fit.
func Err(parts []KeyPart) error {
	for i := range parts {
		if parts[i].err != nil {
			return parts[i].err
		}
	}
	return nil
}

// adopt points the waiting facts whose keys have arrived to those keys' first versions.
// The keys are matched here and not by the server, whose casts would fail on some facts and round others.
func (r *repointer) adopt(ctx context.Context, p *pointer, arrived map[string]row.Value) (int64, error) {
	tx, match := r.dimension.Run.Tx, p.reference.Match
	parts, key := make([]KeyPart, len(match)), make(row.Row, len(match))
	server := cast.At(ctx, r.dimension.Run.DB)
	defer server.Close()
	for i, name := range match {
		part, err := NewKeyPart(ctx, tx, p.Facts.Column(name).Column, p.Dimension, i, p.Zone, server)
		if err != nil {
			return 0, err
		}
		parts[i] = part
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
	if err = cmp.Or(err, Err(parts)); err != nil || found == nil {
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
