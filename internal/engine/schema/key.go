package schema

import (
	"crypto/sha256"
	"strings"

	"github.com/dimload/dimload/internal/postgres/ledger"
	"github.com/dimload/dimload/scd/row"
)

// AppendKey appends the natural key of a version's values as the ledger spells it.
func (l *Layout) AppendKey(dst []byte, values row.Row) []byte {
	for n, i := range l.keyOrder {
		dst = ledger.AppendKeyPart(dst, n, l.Table.Values[i].Type.EqualityKey(values[i]))
	}
	return dst
}

// KeyTypes names the types of the key's columns, in the order of AppendKey.
func (l *Layout) KeyTypes() string {
	types := make([]string, len(l.keyOrder))
	for n, i := range l.keyOrder {
		types[n] = l.Table.Values[i].Type.String()
	}
	return strings.Join(types, ", ")
}

// SameKey reports whether two versions' values have the same natural key.
func (l *Layout) SameKey(a, b row.Row) bool {
	for i := range l.Table.Keys {
		if !l.Table.Values[i].Type.Equal(a[i], b[i]) {
			return false
		}
	}
	return true
}

// SplitKey reads what AppendKey wrote.
func (l *Layout) SplitKey(text []byte) row.Row {
	key := make(row.Row, l.Table.Keys)
	for n, v := range ledger.SplitKey(text) {
		key[l.keyOrder[n]] = v
	}
	return key
}

// longestKey keeps a cache's size per key the same for any natural key.
const longestKey = 20

// Shorten replaces the key that AppendKey wrote from a position on with a
// 128-bit digest, if it is long. No short key holds a line break.
func Shorten(dst []byte, from int) []byte {
	if len(dst)-from <= longestKey {
		return dst
	}
	sum := sha256.Sum256(dst[from:])
	return append(append(dst[:from], '\n'), sum[:16]...)
}

// DescribeKey returns a key as messages show it: id=7, part=NULL.
func (l *Layout) DescribeKey(values row.Row) string { return l.Table.DescribeKey(values) }
