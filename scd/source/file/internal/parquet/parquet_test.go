package parquet

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/dimload/dimload/scd/source/file/internal/record"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func write[T any](rows []T, options ...parquet.WriterOption) []byte {
	var data bytes.Buffer
	must(0, parquet.Write(&data, rows, options...))
	return data.Bytes()
}

// readAll returns up to a thousand rows, with "~" for NULL.
func readAll(data []byte) (rows [][]string, err error) {
	r, err := Open(io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))))
	if err != nil {
		return nil, err
	}
	defer r.Close()
	for rec := new(record.Record); len(rows) < 1000; {
		if err := r.Read(rec); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return rows, err
		}
		cells := slices.Repeat([]string{"~"}, len(r.Names))
		for i, cell := range rec.Cells {
			if cell != nil {
				cells[i] = string(cell)
			}
		}
		rows = append(rows, cells)
	}
	return rows, nil
}

// withFooter returns the pages of a file, followed by a footer.
func withFooter(pages []byte, footer *format.FileMetaData) []byte {
	encoded := must(thrift.Marshal(compact, footer))
	size := len(encoded)
	return slices.Concat(pages, encoded, []byte{byte(size), byte(size >> 8), byte(size >> 16), byte(size >> 24)}, []byte("PAR1"))
}

func footerOf(data []byte) *format.FileMetaData {
	return must(parquet.OpenFile(bytes.NewReader(data), int64(len(data)))).Metadata()
}

func TestADamagedDictionaryIsRefused(t *testing.T) {
	type place struct {
		City string `parquet:"city,dict"`
	}
	data := write([]place{{"Oslo"}, {"Rome"}, {"Oslo"}})
	if rows := must(readAll(data)); len(rows) != 3 || rows[2][0] != "Oslo" {
		t.Fatalf("got %q", rows)
	}
	rows, err := readAll(bytes.Replace(data, []byte("Oslo"), []byte("Osla"), 1))
	if err == nil || !strings.Contains(err.Error(), "checksum") {
		t.Errorf("got %q, %v", rows, err)
	}
}

func TestAnEmptyVersion2PageIsValid(t *testing.T) {
	type reading struct {
		Value *float32 `parquet:"value,plain"`
	}
	// A page of one NULL has its level, and no bytes for the codec to read.
	levels := []byte{2, 0}
	header := format.PageHeader{Type: format.DataPageV2, UncompressedPageSize: 2, CompressedPageSize: 2}
	header.DataPageHeaderV2.Set(format.DataPageHeaderV2{NumValues: 1, NumNulls: 1, NumRows: 1, DefinitionLevelsByteLength: 2})
	page := append(must(thrift.Marshal(compact, &header)), levels...)
	for _, codec := range []format.CompressionCodec{format.Snappy, format.Gzip, format.Zstd} {
		footer := footerOf(write([]reading{{}, {}}))
		meta := &footer.RowGroups[0].Columns[0].MetaData
		meta.Codec, meta.DataPageOffset, meta.TotalCompressedSize = codec, 4, int64(2*len(page))
		rows, err := readAll(withFooter(slices.Concat([]byte("PAR1"), page, page), footer))
		if err != nil || !slices.EqualFunc(rows, [][]string{{"~"}, {"~"}}, slices.Equal) {
			t.Errorf("%s: got %q, %v", codec, rows, err)
		}
	}
}

func TestAnOutsizeSchemaIsRefused(t *testing.T) {
	const many = 100_000
	leaf := format.SchemaElement{Name: "v", Type: thrift.New(format.Int32)}
	group := func(children int32) []format.SchemaElement {
		return []format.SchemaElement{{Name: "g", NumChildren: thrift.New(children)}}
	}
	for want, schema := range map[error][]format.SchemaElement{
		record.ErrDepth:   append(slices.Repeat(group(1), many), leaf),
		record.ErrColumns: append(group(many), slices.Repeat([]format.SchemaElement{leaf}, many)...),
	} {
		if _, err := readAll(withFooter([]byte("PAR1"), &format.FileMetaData{Schema: schema})); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
}

type everyKind struct {
	Small  int64            `parquet:"small,decimal(4:18)"`
	Large  [16]byte         `parquet:"large,decimal(3:38)"`
	Double float64          `parquet:"double"`
	Nanos  int64            `parquet:"nanos,timestamp(nanosecond)"`
	Old    deprecated.Int96 `parquet:"old"`
	Bytes  []byte           `parquet:"bytes"`
	Lists  [][]int32        `parquet:"lists,list"`
}

// FuzzReader checks that written values are read exactly, and that damage to
// their file gives rows or an error, and no panic.
func FuzzReader(f *testing.F) {
	f.Add(int64(1704153600123456789), []byte(" text "), uint16(0))
	f.Add(int64(-5), []byte{0xff, 0, 1, 0, 0, 2}, uint16(700))
	f.Fuzz(func(t *testing.T, n int64, data []byte, damageAt uint16) {
		data = append([]byte{}, data[:min(len(data), 200)]...)
		at := time.Unix(0, n).UTC()
		midnight := at.Truncate(24 * time.Hour)
		nanos, day := at.Sub(midnight), midnight.Unix()/secondsPerDay+julian1970
		in := everyKind{
			Small: n, Double: math.Float64frombits(uint64(n)), Nanos: n, Bytes: data, Lists: [][]int32{},
			Old: deprecated.Int96{uint32(nanos), uint32(nanos >> 32), uint32(day)},
		}
		copy(in.Large[:], data)
		for part := range bytes.SplitSeq(data, []byte{0}) {
			in.Lists = append(in.Lists, append([]int32{}, []rune(string(part))...))
		}
		file := write([]everyKind{in}, parquet.DataPageVersion(1+int(n&1)))
		checkCells(t, in, must(readAll(file))[0])

		copy(file[int(damageAt)%len(file):], data[:min(len(data), 4)])
		_, _ = readAll(file)
	})
}

func checkCells(t *testing.T, in everyKind, cells []string) {
	large := new(big.Int).SetBytes(in.Large[:])
	if in.Large[0] >= 0x80 {
		large.Sub(large, new(big.Int).Lsh(big.NewInt(1), 128))
	}
	instant := time.Unix(0, in.Nanos).UTC().Format("2006-01-02 15:04:05.999999999+00")
	binary := string(in.Bytes)
	if strings.HasPrefix(cells[5], `\x`) {
		binary = `\x` + hex.EncodeToString(in.Bytes)
	}
	want := []string{
		big.NewRat(in.Small, 1e4).FloatString(4), new(big.Rat).SetFrac(large, big.NewInt(1e3)).FloatString(3),
		cells[2], instant, instant, binary, string(must(json.Marshal(in.Lists))),
	}
	double := must(strconv.ParseFloat(cells[2], 64))
	if !slices.Equal(cells, want) || double != in.Double && !math.IsNaN(in.Double) {
		t.Fatalf("got  %q\nwant %q and %v", cells, want, in.Double)
	}
}
