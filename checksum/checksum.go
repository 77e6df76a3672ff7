package checksum

import (
	"crypto/md5"
	"encoding/binary"
	"encoding/hex"
)

// Version numbers the encoding.
const Version = 1

// Sum is a row's MD5.
type Sum [md5.Size]byte

// String returns the sum as 32 lower-case hex digits.
func (s Sum) String() string { return hex.EncodeToString(s[:]) }

// Parse reads 32 hex digits.
func Parse(text []byte) (s Sum, ok bool) {
	if len(text) != hex.EncodedLen(len(s)) {
		return Sum{}, false
	}
	if _, err := hex.Decode(s[:], text); err != nil {
		return Sum{}, false
	}
	return s, true
}

// Hasher sums one row after another, reusing its buffer. The zero Hasher is
// ready; it is not safe for concurrent use.
type Hasher struct{ encoded []byte }

// Add appends the row's next value. Nil is NULL.
func (h *Hasher) Add(value []byte) {
	size := uint64(len(value))
	if value != nil {
		size++
	}
	h.encoded = append(binary.AppendUvarint(h.encoded, size), value...)
}

// Sum returns the MD5 of the values added since the last Sum.
func (h *Hasher) Sum() Sum {
	sum := md5.Sum(h.encoded)
	h.encoded = h.encoded[:0]
	return sum
}

// Of returns the checksum of one row. A nil value is NULL.
func Of(values ...[]byte) Sum {
	var h Hasher
	for _, v := range values {
		h.Add(v)
	}
	return h.Sum()
}
