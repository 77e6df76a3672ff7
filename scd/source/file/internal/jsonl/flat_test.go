package jsonl

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/dimload/dimload/scd/source/file/internal/record"
)

// transcript lists all that a reader gives: names, cells, faults and errors.
func transcript(text string, decoderOnly bool) []string {
	r := New(strings.NewReader(text))
	r.decoderOnly = decoderOnly
	rows, err := r.Survey()
	said := []string{fmt.Sprintf("%d %v %q", rows, err, r.Names())}
	r.Start(strings.NewReader(text))
	for rec := (&record.Record{DecimalComma: true}); err == nil; {
		err = r.Read(rec)
		line := fmt.Sprint(err, rec.Line, rec.Faults, rec.Plain)
		for _, cell := range rec.Cells {
			line += fmt.Sprintf(" %t %q", cell == nil, []byte(cell))
		}
		said = append(said, line)
	}
	return said
}

// FuzzFlatScanner checks that the fast path changes nothing that the decoder alone gives.
func FuzzFlatScanner(f *testing.F) {
	for _, value := range []string{
		`0`, `-0.5e+10`, `01`, `1.`, `-`, `1e`, `.5`, `+1`, `NaN`, `null`, `nul`, `true`, `falsey`, `[1]`, `{"a":1}`, ``,
		`""`, `"more than eight bytes"`, `"é and then some"`, "\"a tab\t in a long text\"", "\"\xff in a long text\"",
		`"\"\\\u00e9\ud83d\ude00"`, `"\ud83d"`, `"\x"`, `"\`, `1,"id":2`, `1,"ID":2`, `1,`, `1} {`, "1 \r", "1\f",
	} {
		f.Add(`{"id":1,"v":2}` + "\n" + `{"id":1, "v" : ` + value + "}\n" + `{"\u0076":` + value + `,"id":3}`)
		f.Add(`[{"id":1,"v":2},{"id":1,` + "\n" + `"v":` + value + "}]")
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, want := transcript(text, false), transcript(text, true)
		if !slices.Equal(got, want) {
			t.Fatalf("got  %q\nwant %q", got, want)
		}
	})
}

// BenchmarkReader surveys and reads 10,000 objects of 12 members, with the flat scanner and with the decoder alone.
func BenchmarkReader(b *testing.B) {
	const rows = 10_000
	var text strings.Builder
	for i := range rows {
		fmt.Fprintf(&text, `{"id": %d`, i)
		for column := range 10 {
			fmt.Fprintf(&text, `, "column%d": "value %d"`, column, i*column)
		}
		fmt.Fprintf(&text, `, "amount": %d.25}`+"\n", i)
	}
	for _, way := range []string{"flat", "decoder"} {
		b.Run(way, func(b *testing.B) {
			b.SetBytes(int64(text.Len()))
			b.ReportAllocs()
			for rec := new(record.Record); b.Loop(); {
				r := New(strings.NewReader(text.String()))
				r.decoderOnly = way == "decoder"
				_, err := r.Survey()
				r.Start(strings.NewReader(text.String()))
				for i := 0; i < rows && err == nil; i++ {
					err = r.Read(rec)
				}
				if err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
