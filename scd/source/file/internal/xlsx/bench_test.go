package xlsx

import (
	"archive/zip"
	"bufio"
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/dimload/dimload/scd/source/file/internal/record"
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

// zipped returns a workbook of one sheet, in which style 1 is a date.
func zipped(t testing.TB, rows, shared string) *io.SectionReader {
	var data bytes.Buffer
	archive := zip.NewWriter(&data)
	for name, content := range map[string]string{
		"_rels/.rels": `<r><Relationship Type="officeDocument" Target="book.xml"/></r>`,
		"book.xml":    `<workbook><sheets><sheet name="Sheet1" id="1"/></sheets></workbook>`,
		"_rels/book.xml.rels": `<r><Relationship Id="1" Type="worksheet" Target="sheet.xml"/>
			<Relationship Type="styles" Target="styles.xml"/><Relationship Type="sharedStrings" Target="shared.xml"/></r>`,
		"styles.xml": `<styleSheet><cellXfs><xf numFmtId="0"/><xf numFmtId="14"/></cellXfs></styleSheet>`,
		"shared.xml": "<sst>" + shared + "</sst>",
		"sheet.xml":  "<worksheet><sheetData>" + rows + "</sheetData></worksheet>",
	} {
		part, err := archive.Create(name)
		if err == nil {
			_, err = io.WriteString(part, content)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	if err := archive.Close(); err != nil {
		t.Fatal(err)
	}
	return io.NewSectionReader(bytes.NewReader(data.Bytes()), 0, int64(data.Len()))
}

// BenchmarkBook reads 50,000 rows of 12 columns, as Excel writes them, beside the floor: only inflating them.
func BenchmarkBook(b *testing.B) {
	const rows, texts = 50_000, 9
	var sheet, shared strings.Builder
	for n := range rows {
		line := n + 1
		fmt.Fprintf(&sheet, `<row r="%d" spans="1:12" x14ac:dyDescent="0.25"><c r="A%[1]d"><v>%[1]d</v></c>`, line)
		for column := range texts {
			fmt.Fprintf(&sheet, `<c r="%c%d" t="s"><v>%d</v></c>`, 'B'+column, line, n*(column+1)%rows)
		}
		fmt.Fprintf(&sheet, `<c r="K%d"><v>%.17g</v></c>`, line, float64(n*37)/100)
		fmt.Fprintf(&sheet, `<c r="L%d" s="1"><v>%d</v></c></row>`, line, 40000+n%5000)
		fmt.Fprintf(&shared, `<si><t>user%d@example.com</t></si>`, n)
	}
	data := zipped(b, sheet.String(), shared.String())

	b.Run("read", func(b *testing.B) {
		b.ReportAllocs()
		for rec := new(record.Record); b.Loop(); {
			book, err := Open(b.Context(), data)
			if err == nil {
				err = book.Start(book.Sheets[0])
			}
			for err == nil {
				err = book.Read(rec)
			}
			if !errors.Is(err, io.EOF) || rec.Line != rows {
				b.Fatal(rec.Line, err)
			}
			_ = book.Close()
		}
	})
	b.Run("inflate", func(b *testing.B) {
		for b.Loop() {
			archive, err := record.OpenZip(data)
			for i := 0; err == nil && i < len(archive.File); i++ {
				part, _ := archive.File[i].Open()
				_, err = io.Copy(io.Discard, part)
			}
			if err != nil {
				b.Fatal(err)
			}
		}
	})
}
