// Package mask hashes the values of masked columns. The key never leaves the process.
package mask

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"hash"

	"github.com/dimload/dimload/scd/row"
)

// Key is the secret of a table's masks.
type Key string

// Fingerprint tells a key from another without giving it away. It is stored.
func (k Key) Fingerprint() string {
	// No value has a zero byte, so this is no value's hash.
	return string(k.NewHasher().Append(nil, &row.Type{}, row.Text("\x00fingerprint")))
}

// Hasher masks one value after another. It is not safe for concurrent use.
type Hasher struct {
	mac hash.Hash
	sum []byte
}

// NewHasher returns a Hasher under the key.
func (k Key) NewHasher() *Hasher { return &Hasher{mac: hmac.New(sha256.New, []byte(k))} }

// Append appends the hash of a value that is not NULL. Values that are equal in their type have one hash.
func (h *Hasher) Append(dst []byte, kind *row.Type, value row.Value) []byte {
	h.mac.Reset()
	h.mac.Write(kind.Canonical(value))
	h.sum = h.mac.Sum(h.sum[:0])
	return hex.AppendEncode(dst, h.sum)
}

// Column is a masked column of a row.
type Column struct {
	Position int
	// Type is that of its values before they are masked.
	Type row.Type
}

// Apply masks some columns of a row. The hashes are appended to room, which it returns.
func (h *Hasher) Apply(room []byte, columns []Column, values row.Row) []byte {
	for i := range columns {
		c := &columns[i]
		if values[c.Position] != nil {
			start := len(room)
			room = h.Append(room, &c.Type, values[c.Position])
			values[c.Position] = room[start:len(room):len(room)]
		}
	}
	return room
}

// Find returns the column at a position, or nil if that is not among them.
func Find(columns []Column, position int) *Column {
	for i := range columns {
		if columns[i].Position == position {
			return &columns[i]
		}
	}
	return nil
}
