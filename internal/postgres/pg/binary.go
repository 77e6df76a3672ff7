package pg

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"math"
	"strconv"

	"github.com/dimload/dimload/scd/row"
)

// PostgreSQL's binary formats are those of its send and recv functions. Times
// count from the year 2000.
const (
	year2000  = 946_684_800_000_000
	dayMicros = 86_400_000_000
)

var order = binary.BigEndian

// BinaryInt reads a bigint in binary format.
func BinaryInt(b []byte) int64 { return int64(order.Uint64(b)) }

// BinaryTime reads a timestamp in binary format.
func BinaryTime(b []byte) row.Time {
	t := BinaryInt(b)
	if t == math.MinInt64 {
		return math.MinInt64
	}
	return row.Time(min(t, math.MaxInt64-year2000) + year2000)
}

// hasBinary reports whether appendBinary knows a type.
func hasBinary(t row.Type) bool {
	return t.Kind != row.KindOther || t.Name == "json" || t.Name == "jsonb"
}

// appendBinary appends a value, given as PostgreSQL prints it, in binary format.
func appendBinary(dst []byte, t *row.Type, v row.Value) ([]byte, error) {
	switch t.Kind {
	case row.KindBool:
		if v[0] == 't' {
			return append(dst, 1), nil
		}
		return append(dst, 0), nil
	case row.KindInteger:
		n, err := strconv.ParseInt(string(v), 10, t.Size)
		return appendInt(dst, t, n), err
	case row.KindNumeric:
		return appendNumeric(dst, v), nil
	case row.KindFloat:
		f, err := strconv.ParseFloat(string(v), t.Size)
		if t.Size == 32 {
			return order.AppendUint32(dst, math.Float32bits(float32(f))), err
		}
		return order.AppendUint64(dst, math.Float64bits(f)), err
	case row.KindDate, row.KindTimestamp, row.KindTimestamptz:
		at, err := row.ParseTime(v, nil)
		return appendTime(dst, t, at), err
	case row.KindUUID:
		var digits [36]byte
		all := digits[:0]
		for group := range bytes.SplitSeq(v, []byte("-")) {
			all = append(all, group...)
		}
		return hex.AppendDecode(dst, all)
	case row.KindOther:
		if t.Name == "jsonb" {
			dst = append(dst, 1) // the format's version
		}
	}
	return append(dst, v...), nil
}

func appendInt(dst []byte, t *row.Type, n int64) []byte {
	switch t.Size {
	case 16:
		return order.AppendUint16(dst, uint16(n))
	case 32:
		return order.AppendUint32(dst, uint32(n))
	}
	return order.AppendUint64(dst, uint64(n))
}

func appendTime(dst []byte, t *row.Type, at row.Time) []byte {
	n := int64(at)
	infinite := n == math.MinInt64 || n == math.MaxInt64
	switch {
	case t.Kind == row.KindDate && infinite:
		return order.AppendUint32(dst, uint32(n>>32))
	case t.Kind == row.KindDate:
		return order.AppendUint32(dst, uint32((n-year2000)/dayMicros))
	case !infinite:
		n -= year2000
	}
	return order.AppendUint64(dst, uint64(n))
}

// appendNumeric writes the number of base-10000 digits, the weight of the first,
// the sign, the decimal scale, and the digits. The server trims zeros at the ends.
func appendNumeric(dst []byte, v row.Value) []byte {
	header := func(digits, weight, sign, scale int) []byte {
		counts := uint64(uint16(digits))<<48 | uint64(uint16(weight))<<32
		return order.AppendUint64(dst, counts|uint64(sign)<<16|uint64(scale))
	}
	switch string(v) {
	case "NaN":
		return header(0, 0, 0xc000, 0)
	case "Infinity":
		return header(0, 0, 0xd000, 0)
	case "-Infinity":
		return header(0, 0, 0xf000, 0)
	}
	sign := 0
	if v[0] == '-' {
		sign, v = 0x4000, v[1:]
	}
	whole, fraction, _ := bytes.Cut(v, []byte("."))
	groups := (len(whole) + 3) / 4
	dst = header(groups+(len(fraction)+3)/4, groups-1, sign, len(fraction))
	digit, filled := uint16(0), 4*groups-len(whole)
	for _, c := range v {
		if c == '.' {
			continue
		}
		digit, filled = 10*digit+uint16(c-'0'), filled+1
		if filled == 4 {
			dst, digit, filled = order.AppendUint16(dst, digit), 0, 0
		}
	}
	if filled == 0 {
		return dst
	}
	for ; filled < 4; filled++ {
		digit *= 10
	}
	return order.AppendUint16(dst, digit)
}
