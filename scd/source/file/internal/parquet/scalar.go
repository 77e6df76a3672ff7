package parquet

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math/big"
	"regexp"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/dimload/dimload/scd/source/file/internal/record"
)

type kind uint8

const (
	text kind = iota
	number
	literal // a boolean or JSON
)

// scalar spells the values of a leaf.
type scalar struct {
	kind   kind
	append func([]byte, parquet.Value) []byte
	// binary marks bytes that the file does not declare to be text.
	binary bool
	// unsupported names a type that has no spelling.
	unsupported string
}

const (
	secondsPerDay = 24 * 60 * 60
	julian1970    = 2440588
	maxScale      = 1000 // PostgreSQL's
)

func logicalOf(t parquet.Type) format.LogicalTypeValue {
	if logical := t.LogicalType(); logical != nil {
		return logical.Value
	}
	return nil
}

func scalarOf(t parquet.Type) scalar {
	switch logical := logicalOf(t).(type) {
	case *format.StringType, *format.EnumType, *format.NullType:
		return scalar{append: appendBytes}
	case *format.JsonType:
		return scalar{kind: literal, append: appendBytes}
	case *format.UUIDType:
		return scalar{append: appendUUID}
	case *format.DateType:
		return scalar{append: appendDate}
	case *format.DecimalType:
		if logical.Scale >= 0 && logical.Scale <= maxScale {
			return scalar{kind: number, append: decimals(int(logical.Scale))}
		}
	case *format.TimestampType:
		if t.Kind() == parquet.Int64 {
			return scalar{append: timestamps(logical.Unit.Value.Duration(), logical.IsAdjustedToUTC)}
		}
	case *format.TimeType:
		return scalar{append: clocks(logical.Unit.Value.Duration())}
	case *format.IntType:
		if !logical.IsSigned {
			return scalar{kind: number, append: appendUnsigned}
		}
		return physical(t)
	case nil:
		if t.ConvertedType() == nil {
			return physical(t)
		}
	}
	return scalar{unsupported: t.String()}
}

func physical(t parquet.Type) scalar {
	switch t.Kind() {
	case parquet.Boolean:
		return scalar{kind: literal, append: appendBool}
	case parquet.Int32, parquet.Int64:
		return scalar{kind: number, append: appendUnscaled}
	case parquet.Float:
		return scalar{kind: number, append: appendFloat}
	case parquet.Double:
		return scalar{kind: number, append: appendDouble}
	case parquet.Int96:
		return scalar{append: appendInt96}
	default:
		return scalar{append: appendBinary, binary: true}
	}
}

func appendBool(dst []byte, v parquet.Value) []byte { return strconv.AppendBool(dst, v.Boolean()) }

func appendFloat(dst []byte, v parquet.Value) []byte {
	return record.AppendFloat(dst, float64(v.Float()), 32)
}

func appendDouble(dst []byte, v parquet.Value) []byte { return record.AppendFloat(dst, v.Double(), 64) }

func signed(v parquet.Value) int64 {
	if v.Kind() == parquet.Int32 {
		return int64(v.Int32())
	}
	return v.Int64()
}

func appendUnsigned(dst []byte, v parquet.Value) []byte {
	if v.Kind() == parquet.Int32 {
		return strconv.AppendUint(dst, uint64(v.Uint32()), 10)
	}
	return strconv.AppendUint(dst, v.Uint64(), 10)
}

func appendBytes(dst []byte, v parquet.Value) []byte { return append(dst, v.ByteArray()...) }

// byteaEscapes matches the text that bytea would take for other bytes than its own.
var byteaEscapes = regexp.MustCompile(`^\\x|^(?:[^\\]*\\(?:\\|[0-3][0-7]{2}))+[^\\]*$`)

// appendBinary spells bytes as bytea does, unless they are text: Impala and old
// Spark do not mark their strings.
func appendBinary(dst []byte, v parquet.Value) []byte {
	data := v.ByteArray()
	isControl := func(r rune) bool { return r < ' ' && r != '\t' && r != '\n' && r != '\r' }
	isText := v.Kind() == parquet.ByteArray && utf8.Valid(data) && !bytes.ContainsFunc(data, isControl)
	if isText && (bytes.IndexByte(data, '\\') < 0 || !byteaEscapes.Match(data)) {
		return append(dst, data...)
	}
	return hex.AppendEncode(append(dst, `\x`...), data)
}

func appendUUID(dst []byte, v parquet.Value) []byte {
	id := v.ByteArray()
	return fmt.Appendf(dst, "%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:])
}

func decimals(scale int) func([]byte, parquet.Value) []byte {
	var digits []byte
	return func(dst []byte, v parquet.Value) []byte {
		digits = appendUnscaled(digits[:0], v)
		size, negative := bytes.CutPrefix(digits, []byte("-"))
		if negative {
			dst = append(dst, '-')
		}
		whole := max(len(size)-scale, 0)
		dst = append(dst, size[:whole]...)
		if whole == 0 {
			dst = append(dst, '0')
		}
		if scale > 0 {
			dst = append(dst, '.')
		}
		for range scale - len(size) {
			dst = append(dst, '0')
		}
		return append(dst, size[whole:]...)
	}
}

// appendUnscaled also reads bytes, as big-endian two's complement.
func appendUnscaled(dst []byte, v parquet.Value) []byte {
	if v.Kind() == parquet.Int32 || v.Kind() == parquet.Int64 {
		return strconv.AppendInt(dst, signed(v), 10)
	}
	data := v.ByteArray()
	negative := len(data) > 0 && data[0] >= 0x80
	if len(data) <= 8 {
		var n int64
		if negative {
			n = -1
		}
		for _, b := range data {
			n = n<<8 | int64(b)
		}
		return strconv.AppendInt(dst, n, 10)
	}
	n := new(big.Int).SetBytes(data)
	if negative {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(data))))
	}
	return n.Append(dst, 10)
}

func appendDate(dst []byte, v parquet.Value) []byte {
	return appendTime(dst, time.Unix(signed(v)*secondsPerDay, 0), time.DateOnly)
}

const (
	timestampLayout = "2006-01-02 15:04:05.999999999"
	utcLayout       = "-07"
)

func timestamps(unit time.Duration, utc bool) func([]byte, parquet.Value) []byte {
	layout, perSecond := timestampLayout, int64(time.Second/unit)
	if utc {
		layout += utcLayout
	}
	return func(dst []byte, v parquet.Value) []byte {
		return appendTime(dst, time.Unix(v.Int64()/perSecond, v.Int64()%perSecond*int64(unit)), layout)
	}
}

// appendInt96 reads the old timestamps of Spark and Hive, which write them in
// UTC. Spark lets microseconds overflow for the remotest years, and so does this.
func appendInt96(dst []byte, v parquet.Value) []byte {
	data := v.ByteArray()
	nanos := int64(binary.LittleEndian.Uint64(data))          //nolint:gosec // it is stored as signed
	day := int64(int32(binary.LittleEndian.Uint32(data[8:]))) //nolint:gosec // likewise
	micros := (day-julian1970)*secondsPerDay*1e6 + nanos/1e3
	return appendTime(dst, time.UnixMicro(micros).Add(time.Duration(nanos%1e3)), timestampLayout+utcLayout)
}

func clocks(unit time.Duration) func([]byte, parquet.Value) []byte {
	return func(dst []byte, v parquet.Value) []byte {
		return time.Unix(0, signed(v)*int64(unit)).UTC().AppendFormat(dst, "15:04:05.999999999")
	}
}

// appendTime writes years before 1 as PostgreSQL does.
func appendTime(dst []byte, t time.Time, layout string) []byte {
	t = t.UTC()
	if t.Year() < 1 {
		return append(t.AppendFormat(fmt.Appendf(dst, "%04d", 1-t.Year()), layout[len("2006"):]), " BC"...)
	}
	return t.AppendFormat(dst, layout)
}
