package file_test

import (
	"encoding/csv"
	"fmt"
	"os"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/dimload/dimload/scd/source"
	"github.com/dimload/dimload/scd/source/file"
)

var inCSV = file.Source{Path: "in.csv"}

func TestAFileSavedAgainReadsTheSame(t *testing.T) {
	const clean = "id,full_name,note\n1,Zoë,\"a, b\"\n2,NA,\n"
	for name, content := range map[string]string{
		"clean":               clean,
		"no last line end":    strings.TrimSuffix(clean, "\n"),
		"BOM and CRLF":        "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"old Mac":             strings.ReplaceAll(clean, "\n", "\r"),
		"UTF-16":              must(unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(clean)),
		"gzip":                gzipped(clean),
		"semicolons":          "sep=;\nID;Full Name ;NOTE\n1;Zoë;a, b\n\n2;NA;\n;;\n",
		"tabs":                "id\tfull-name\tnote\n1\tZoë\ta, b\n  \n2\tNA\t\n",
		"pipes":               "id|full name|note\n1|Zoe\u0308\u00a0|a, b\n2|NA|\"\"\n",
		"titles":              "Staff list,,\nExported,2024-01-01,\n# by \"HR\"\n\n" + clean,
		"a title like a key":  "ID,,\n" + clean,
		"empty columns":       ",id,full_name,,note,,\n,1,Zoë,,\"a, b\",,\n,2,NA,,,,\n",
		"trailing separators": "id,full_name,note\n1,Zoë,\"a, b\",\n2,NA,,\n",
		"spaces by quotes":    "id, \"full_name\" , note\n1, Zoë, \"a, b\"\n\"2\" , \"NA\", \"\" \n",
		"two files joined":    "\ufeffid,full_name,note\n1,Zoë,\"a, b\"\n\ufeffid,full_name,note\n2,NA,\n",
	} {
		t.Run(name, func(t *testing.T) {
			for _, req := range []source.Request{byID, {}} {
				expect(t, inCSV, req, content, "id|full_name|note\n1|Zoë|a, b\n2|NA|~")
			}
		})
	}
}

func TestCSVFaults(t *testing.T) {
	for content, want := range map[string]string{
		"id,v\n1\n2,b\n":                          "id|v\nbad 2 : …too few cells…\n2|b",
		"id,v\n\n\n1,a,b\n2,b\n":                  "id|v\nbad 4 : …too many cells…\n2|b",
		"id,v\n1,\"a\nb\"\n2\n":                   "id|v\n1|a\nb\nbad 4 : …",
		",id\nx,1\n":                              "id\nbad 2 : cell 1 …no name…",
		"id,v,city\n1,A,Oslo\n2,B":                "id|v|city\n1|A|Oslo\nerror: …in.csv, line 3: …cut short…",
		"id,v\n1,\"a\"b":                          "id|v\nbad 2 : …closing quote…",
		"id,v\n1,\"cut":                           "id|v\nerror: …line 2: …cut short…",
		"id,v\n1,\"open\n2,b\n3,c\n":              "id|v\nerror: …line 2: a quote opens…",
		"id,v\n1,\"open\n2,\"b\"\n3,c\n":          "id|v\nerror: …line 2: a quote opens…",
		"id,v\n1,\"Big\" Joe\n2,b\n":              "id|v\nbad 2 : …closing quote…\n2|b",
		"id\tv\n1\t\"Big\" Joe\n2\t\"b\"\n":       "id|v\n1|\"Big\" Joe\n2|b",
		"id,v,w\n1,5\" disk,\"a\nb\"\n2,x\"\",\n": "id|v|w\n1|5\" disk|a\nb\n2|x\"\"|~",
		"id,v\n1,Zo\xeb\n":                        "id|v\nerror: …line 2: in column v, …encoding…",
		"\ufeffid,v\n1,Zo\xeb\n":                  "id|v\nerror: …encoding…",
		"id,ann\xe9e\n1,2\n":                      "error: …line 1: …encoding…",
		"i\x00d\x00\n\x00":                        "error: …encoding…",
		"\xff\xfei\x00d\x00\n\x001\x002":          "id\nerror: …line 2: …encoding…",
		"id,Name,Name\n1,a,b\n":                   "error: …line 1: the name name is repeated, in columns 2 and 3…",
		"code;v\n1;a\n":                           "error: …key column id is not found; the columns are code, v;…",
		"id,v,pay\n1,a,5\nTotal,,5\n":             "id|v|pay\n1|a|5\nbad 3 : …total…",
		"id,pay\nTotal,5\n":                       "id|pay\nTotal|5",
		"#,id\n1,2\n":                             "column_1|id\n1|2",
		"id\na;b\n":                               "id\na;b",
		"id,v\n":                                  "id|v",
		"":                                        "error: …in.csv: the file is empty…",
		gzipped("id,v\n1,a\n2,b\n")[:28]:          "error: …gzip file is cut short…",
	} {
		expect(t, inCSV, byID, content, want)
	}
}

func TestAGzipFileCutShortNeverEndsQuietly(t *testing.T) {
	var rows strings.Builder
	for i := range 20000 {
		fmt.Fprintf(&rows, "%d,\"%x\"\n", i, i*i)
	}
	packed := gzipped("id,v\n" + rows.String())
	for _, cut := range []int{1, 8, 100, len(packed) / 2} {
		got := dump(t, file.Source{Path: write(t, t.TempDir(), "in.csv.gz", packed[:len(packed)-cut])}, byID)
		if last := got[strings.LastIndexByte(got, '\n')+1:]; !matches(last, "error: …gzip file is cut short…") {
			t.Errorf("without %d bytes: %s", cut, last)
		}
	}
}

func TestCSVSettings(t *testing.T) {
	expect(t, file.Source{Path: "in.csv", Encoding: "cp1252"}, byID, "id,v\n1,Zo\xeb\n", "id|v\n1|Zoë")
	expect(t, file.Source{Path: "in.csv", Encoding: "cp1252"}, byID, "\ufeffid,v\n1,Zoë\n", "id|v\n1|Zoë")
	expect(t, file.Source{Path: "in.csv", Encoding: "shift_jis"}, byID, "id,v\n1,\x82\n", "id|v\nerror: …encoding…")
	expect(t, file.Source{Path: "in.csv", Exact: true}, byID, "id,v,w\n1, e\u0308 ,\"\"\n", "id|v|w\n1| e\u0308 |~")
	expect(t, file.Source{Path: "in.csv", Encoding: "ansi"}, byID, "id\n", "error: encoding is \"ansi\"…")
	expect(t, file.Source{Path: "in.csv", Format: "xml"}, byID, "id\n", "error: format is \"xml\"…")
	expect(t, inCSV, source.Request{Key: [][]string{{"code", "Staff No."}}}, "staff no\n1\n", "staff_no\n1")
}

func TestExcludedValuesAreNotShown(t *testing.T) {
	req := source.Request{Key: byID.Key, Skip: func(name string) bool { return name == "secret" }}
	expect(t, inCSV, req, "id,Secret,Secret\n1,hunter\xff,x\n", "id|secret\n1|~")
	expect(t, inCSV, req, "1,hunter\n2,gatherer\n", "error: …id is not found; the likeliest header has 2 other columns;…")
	expect(t, inCSV, req, "code,secret\n1,hunter\n", "error: …the columns are code, secret;…")
}

func TestLimits(t *testing.T) {
	cell := strings.Repeat("x,", 4<<20)
	expect(t, inCSV, byID, "id,v\n1,\""+cell+"\"\n", "id|v\n1|"+cell)
	expect(t, inCSV, byID, "id,v\n1,"+strings.Repeat("x", 17<<20)+"\n", "id|v\nerror: …line 2: …limit of 16 MiB…")
	expect(t, inCSV, byID, "id,v\n1"+strings.Repeat(",", 1<<20)+"\n", "id|v\nerror: …line 2: …limit of 16384…")
	expect(t, inCSV, byID, "id"+strings.Repeat(",c", 17000)+"\n", "error: …line 1: …limit of 16384…")
	commas := strings.Repeat(",", 15_000_000)
	expect(t, inCSV, byID, "id,v\n1"+commas+"x\n", "id|v\nerror: …line 2: …limit of 16384…")
	expect(t, inCSV, byID, "id,v\n1,\"a\"b"+commas+"x\n", "id|v\nerror: …line 2: …limit of 16384…")
	unquoted := file.Source{Path: "in.csv", Quote: file.NoQuote}
	expect(t, unquoted, byID, "id,v\n1"+commas+"x\n", "id|v\nerror: …line 2: …limit of 16384…")
	expect(t, unquoted, byID, "id,v\n1,"+strings.Repeat("x", 17<<20), "id|v\nerror: …line 2: …limit of 16 MiB…")
	expect(t, inCSV, byID, "id,"+strings.Repeat("x", 2<<20), "error: …line 1: the header…limit of 1 MiB…")
	bomb := gzipped("id,v\n" + strings.Repeat(strings.Repeat(" ", 1<<16)+"\n", 1100))
	expect(t, inCSV, byID, bomb, "id|v\nerror: …unpacks to more than the limit…")
}

func TestMoreColumnsThanATableTakesAreRefusedUnlessSkipped(t *testing.T) {
	names := []any{"id"}
	header, object := "id", `{"id":1`
	for i := range 2000 {
		name := fmt.Sprint("c", i)
		names, header, object = append(names, name), header+","+name, object+`,"`+name+`":1`
	}
	onlyID := source.Request{Key: byID.Key, Skip: func(name string) bool { return name != "id" }}
	for name, content := range map[string]string{
		"in.csv": header, "in.jsonl": object + "}", "in.xlsx": workbookOf("Sheet1", [][]any{names}, nil),
	} {
		expect(t, file.Source{Path: name}, byID, content, "error: …limit of 1600…include…")
		must(0, must(file.Source{Path: write(t, t.TempDir(), name, content)}.Open(t.Context(), onlyID)).Close())
	}
}

func TestAFileThatChangesDuringTheReadIsRefused(t *testing.T) {
	dir := t.TempDir()
	r := must(file.Source{Path: write(t, dir, "in.csv", "id\n1\n")}.Open(t.Context(), byID))
	defer r.Close()
	write(t, dir, "in.csv", "id\n1\n2\n")
	must(r.Next())
	if _, err := r.Next(); err == nil || !strings.Contains(err.Error(), "changed") {
		t.Errorf("got %v", err)
	}
}

func TestStandardInputMayBeOpenedAgainUntilItIsRead(t *testing.T) {
	read, written, err := os.Pipe()
	must(0, err)
	defer func(stdin *os.File) { os.Stdin = stdin }(os.Stdin)
	os.Stdin = read
	rows := strings.Repeat("\n1234567", 30000)
	go func() {
		must(written.WriteString("id" + rows))
		must(0, written.Close())
	}()
	stdin := file.Source{Path: file.Stdin}
	must(0, must(stdin.Open(t.Context(), byID)).Close())
	if got := dump(t, stdin, byID); got != "id"+rows {
		t.Errorf("got %.100s", got)
	}
	if got := dump(t, stdin, byID); !matches(got, "error: standard input: …only once…") {
		t.Errorf("a second read gave %.100s", got)
	}
}

func TestWhateverCSVWritesIsReadBack(t *testing.T) {
	dir := t.TempDir()
	rapid.Check(t, func(rt *rapid.T) {
		var content strings.Builder
		w := csv.NewWriter(&content)
		w.Comma, w.UseCRLF = rapid.SampledFrom([]rune(",;\t|")).Draw(rt, "separator"), rapid.Bool().Draw(rt, "crlf")
		must(0, w.Write([]string{"id", "v"}))
		want := "id|v"
		for i, cell := range rapid.SliceOf(rapid.StringMatching(`[a",;|é \t\n]{1,8}`)).Draw(rt, "cells") {
			cell = strings.Repeat(cell, rapid.SampledFrom([]int{1, 1, 1, 5000}).Draw(rt, "repeats"))
			must(0, w.Write([]string{fmt.Sprint(i), cell}))
			want += fmt.Sprintf("\n%d|%s", i, cell)
		}
		w.Flush()
		if got := dump(t, file.Source{Path: write(t, dir, "in.csv", content.String()), Exact: true, Quote: `"`}, byID); got != want {
			rt.Fatalf("got %.300q, want %.300q", got, want)
		}
	})
}

// FuzzOpen checks that no content makes a reader panic or hang, and that a
// footer takes away the last row and changes no other.
func FuzzOpen(f *testing.F) {
	f.Add("id,v\n1, \"a\" ,5\"\r\n\"b\nc\"x")
	f.Add("id\tv\r1\t\"a\"b\r")
	f.Add("id~|~v,V %\n--\n1~|~a,\nTotal: 2,\n")
	f.Add(`{"id":1,"v":{"a":["\u00e9"]}}`)
	f.Add(gzipped("id\n1\n"))
	f.Add(zipped("a.csv", "id\n1\n"))
	f.Add(`<row><c t="inlineStr"><is><t>id</t></is></c></row><row><c s="1"><f t="array" ref="A2:B3"/><v>45000</v></c></row>`)
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, content string) {
		if strings.HasPrefix(content, "<") {
			content = sheetOf(content)
		}
		s := file.Source{Path: write(t, dir, fmt.Sprint("in", os.Getpid()), content)}
		dump(t, s, source.Request{})
		dump(t, s, byID)

		s.Separator, s.Quote, s.Header, s.Footer = ",", file.NoQuote, 1, file.NoFooter
		whole := dump(t, s, byID)
		s.Footer = 1
		cut := dump(t, s, byID)
		if !strings.Contains(whole+cut, "error: ") && !strings.Contains(whole, "bad ") &&
			(!strings.HasPrefix(whole, cut) || strings.Count(whole, "\n")-strings.Count(cut, "\n") > 1) {
			t.Fatalf("%q without its last row is %q", whole, cut)
		}
	})
}
