package xlsx

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/dimload/dimload/scd/source/file/internal/record"
)

// transcript lists all that a part gives, first as shared strings and then as a sheet.
func transcript(t *testing.T, part string, tagByTag bool) (said []string) {
	book := &Book{ctx: t.Context(), styles: []style{{}, {date: true}}, uncalculated: true}
	scan := func() *scanner {
		x := &scanner{book: book, content: io.NopCloser(strings.NewReader(part)), tagByTag: tagByTag}
		x.buffered = bufio.NewReaderSize(x, 256)
		return x
	}
	var err error
	for x, shared := scan(), &book.shared; err == nil; {
		shared.text, err = x.appendShared(shared.text)
		shared.ends = append(shared.ends, uint32(len(shared.text)))
	}
	said = append(said, fmt.Sprint(err, book.shared))
	book.sheet, err = sheetReader{scanner: scan()}, nil
	for rec := new(record.Record); err == nil; {
		err = book.Read(rec)
		said = append(said, fmt.Sprintf("%v %d %v %#v", err, rec.Line, rec.Faults, rec.Cells))
	}
	return said
}

// FuzzPlainElements checks that taking an element whole gives what its tags give one by one.
func FuzzPlainElements(f *testing.F) {
	const shared = `<si><t>a_x000D_</t></si><si><t xml:space="preserve"> b</t></si><si><t>&amp;</t></si><si/><si><t></t></si>`
	for _, cells := range []string{
		`<c r="A1" t="s"><v>1</v></c><c><v>1.5</v></c><c r="E1" s="1"><v>45000</v></c><c r="F1" s="7"/>`,
		`<c t="inlineStr"><is><t>_x0041_</t></is></c><c t="str"><v>a&lt;</v></c><c t="b"><v>1</v></c><c t="e"><v>#N/A</v></c>`,
		`<c r="A1"><f t="array" ref="A1:C1">1</f><v>0</v></c><c r="B1"/><c r="C1" t="str"><v></v></c>`,
		`<c r="XFE1"><v>1</v></c>`, `<c r="AAAA1"/>`, `<c t="s"><v>9</v></c>`, `<c><v>x</v></c>`, `<col/><c s="1" r="B1"><v>1`,
	} {
		f.Add(`<a>` + shared + `<row>` + cells + `</row><row/><c><v>1</v></c></a>`)
	}
	f.Fuzz(func(t *testing.T, part string) {
		got, want := transcript(t, part, false), transcript(t, part, true)
		if !slices.Equal(got, want) {
			t.Fatalf("got  %q\nwant %q", got, want)
		}
	})
}

// Each sheet is left before its end, while the next blocks are being inflated, and then read whole.
func TestASheetOfManyBlocksMayBeStartedAgain(t *testing.T) {
	const rows = 40_000
	book, err := Open(t.Context(), zipped(t, strings.Repeat(`<row><c t="s"><v>0</v></c></row>`, rows), `<si><t>a</t></si>`))
	for _, wanted := range []int64{1, rows / 2, rows} {
		if err == nil {
			err = book.Start(book.Sheets[0])
		}
		rec := new(record.Record)
		for err == nil && rec.Line < wanted {
			err = book.Read(rec)
		}
		if err != nil || string(rec.Cells[0]) != "a" {
			t.Fatal(rec, err)
		}
	}
	if err := book.Read(new(record.Record)); err != io.EOF { //nolint:errorlint // it must not be wrapped
		t.Fatal(err)
	}
	for range 2 {
		if err := book.Close(); err != nil {
			t.Fatal(err)
		}
	}
}
