package xlsx

import (
	"bufio"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
)

// BenchmarkScanner walks a sheet of 10,000 rows and 12 columns, as Excel writes
// it, with the scanner and with encoding/xml's fastest way.
func BenchmarkScanner(b *testing.B) {
	const rows, columns = 10_000, 12
	var sheet strings.Builder
	sheet.WriteString(`<?xml version="1.0" encoding="UTF-8"?><worksheet><sheetData>`)
	for line := 1; line <= rows; line++ {
		fmt.Fprintf(&sheet, `<row r="%d" spans="1:12" x14ac:dyDescent="0.25">`, line)
		for column := range columns {
			fmt.Fprintf(&sheet, `<c r="%c%d" s="1" t="s"><v>%d</v></c>`, 'A'+column, line, line*columns+column)
		}
		sheet.WriteString(`</row>`)
	}
	sheet.WriteString(`</sheetData></worksheet>`)

	run := func(name string, countValues func(io.Reader) (int, error)) {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(sheet.Len()))
			b.ReportAllocs()
			for b.Loop() {
				values, err := countValues(strings.NewReader(sheet.String()))
				if values != rows*columns || !errors.Is(err, io.EOF) {
					b.Fatal(values, err)
				}
			}
		})
	}
	run("scanner", func(content io.Reader) (values int, err error) {
		x := &scanner{book: &Book{ctx: b.Context()}, content: io.NopCloser(content)}
		x.buffered = bufio.NewReaderSize(x, 64<<10)
		for err == nil {
			err = x.next()
			if err == nil && x.closes("v") && len(x.text) > 0 {
				values++
			}
		}
		return values, err
	})
	run("encoding-xml", func(content io.Reader) (values int, err error) {
		decoder := xml.NewDecoder(bufio.NewReaderSize(content, 64<<10))
		for err == nil {
			var token xml.Token
			token, err = decoder.RawToken()
			if _, isText := token.(xml.CharData); isText {
				values++
			}
		}
		return values, err
	})
}
