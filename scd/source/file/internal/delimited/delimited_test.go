package delimited

import (
	"encoding/csv"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/dimload/dimload/scd/source/file/internal/record"
)

// readAll returns the rows that are not empty lines, and whether all could be read.
func readAll(text string, d Dialect) (rows [][]string, sound bool) {
	r := New(strings.NewReader(text))
	r.Start(d)
	r.EndSampling()
	sound = true
	for rec := new(record.Record); ; {
		if err := r.Read(rec); err != nil {
			return rows, sound && errors.Is(err, io.EOF)
		}
		sound = sound && len(rec.Faults) == 0
		var cells []string
		for _, cell := range rec.Cells {
			cells = append(cells, string(cell))
		}
		if !isEmpty(cells) {
			rows = append(rows, cells)
		}
	}
}

func isEmpty(cells []string) bool { return len(cells) == 1 && cells[0] == "" }

// loneCR ends a line for this package, and not for encoding/csv.
var loneCR = regexp.MustCompile(`\r([^\n]|$)`)

// FuzzReader checks both ways of reading against encoding/csv, on all that it
// accepts, and checks that any cells come back from a file of each dialect.
func FuzzReader(f *testing.F) {
	f.Add("id,v\n1, \"a\" ,5\"\r\n\"b\nc\"x")
	f.Add("a,\"b,\"\"c\r\n\",\n\n\\N,\\\n~|,'")
	f.Fuzz(func(t *testing.T, text string) {
		if len(text) > record.MaxColumns/2 {
			return
		}
		checkAgainstLibrary(t, text)
		checkRoundTrip(t, strings.Split(text, ";"))
	})
}

func checkAgainstLibrary(t *testing.T, text string) {
	standard, standardSound := readAll(text, Dialect{Separator: ",", Quote: '"'})
	readAll(text, Dialect{Separator: " ", Quote: '"', Backslash: true, SkipLines: 1})
	library := csv.NewReader(strings.NewReader(text))
	library.FieldsPerRecord = -1
	want, err := library.ReadAll()
	if err != nil || loneCR.MatchString(text) || strings.Contains(text, "~") {
		return
	}
	want = slices.DeleteFunc(want, isEmpty)
	custom, customSound := readAll(strings.ReplaceAll(text, ",", "~~"), Dialect{Separator: "~~", Quote: '"'})
	for _, cells := range custom {
		for i := range cells {
			cells[i] = strings.ReplaceAll(cells[i], "~~", ",")
		}
	}
	for _, got := range [][][]string{standard, custom} {
		if !standardSound || !customSound || !slices.EqualFunc(got, want, slices.Equal) {
			t.Fatalf("got %q, want %q", got, want)
		}
	}
}

func checkRoundTrip(t *testing.T, cells []string) {
	escapes := strings.NewReplacer(`\`, `\\`, "|", `\|`, "\n", "\\\n", "\r", `\r`, "\t", `\t`, `"`, `\"`)
	writers := map[Dialect]func(string) string{
		{Separator: "|", Backslash: true}:              escapes.Replace,
		{Separator: "\t", Quote: '"', Backslash: true}: func(cell string) string { return `"` + escapes.Replace(cell) + `"` },
	}
	if !strings.Contains(strings.Join(cells, ""), "\r") {
		writers[Dialect{Separator: "~|~", Quote: '\''}] = func(cell string) string {
			return "'" + strings.ReplaceAll(cell, "'", "''") + "'"
		}
	}
	for dialect, spell := range writers {
		line := "first"
		for _, cell := range cells {
			line += dialect.Separator + spell(cell)
		}
		want := append([]string{"first"}, cells...)
		got, sound := readAll(line+"\n"+line, dialect)
		if !sound || !slices.EqualFunc(got, [][]string{want, want}, slices.Equal) {
			t.Fatalf("%+v: %q gave %q", dialect, line, got)
		}
	}
}
