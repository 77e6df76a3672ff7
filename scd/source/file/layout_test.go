package file_test

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/dimload/dimload/scd/source"
	"github.com/dimload/dimload/scd/source/file"
)

func TestARowWithAnotherNumberOfCellsIsBad(t *testing.T) {
	for content, want := range map[string]string{
		"id,name,city,note\n1,Ann,Oslo,\n2,Bo, Jr,Rome,\n": "id|name|city|note\n1|Ann|Oslo|~\nbad 3 : …too many cells…",
		"id,name,note\n1,Bo, Jr,\n2,Al, Sr,\n3,Ann,\n":     "id|name|note\nbad 2 : …\nbad 3 : …\n3|Ann|~",
		"id,name,note\n1,Ann,,\n2,Bo, Jr,,\n":              "id|name|note\n1|Ann|~\nbad 3 : …where other rows have 4…",
		"id,name,note,\n1,Ann,\n2,Bo, Jr,x\n":              "id|name|note\n1|Ann|~\nbad 3 : …too many cells…",
		"id,name\n1,Ann,\nid,name\n2,Bo,\n":                "id|name\n1|Ann\n2|Bo",
		"id,v\n" + strings.Repeat("1,a,\n", 200) + "2,b\n": "id|v\n" + strings.Repeat("1|a\n", 200) + "error: …line 202: …shifted…",
	} {
		expect(t, inCSV, byID, content, want)
	}
	noPIN := source.Request{Key: byID.Key, Skip: func(name string) bool { return name == "pin" }}
	expect(t, inCSV, noPIN, "id,name,pin,note\n2,Bo, Jr,1234,\n", "id|name|pin|note\nbad 2 : …too many cells…")
}

func TestQuotesSwallowNoRows(t *testing.T) {
	const refused = "\nerror: …line 2: …swallows…quote to none…"
	for content, want := range map[string]string{
		"id\tv\n1\t\"Jumbo crate\n2\tB\n3\those 12\"\n4\tD\n":          "id|v" + refused,
		"id\tv\tw\nk\t\"Jumbo\tx\n3\tC\t12\"\n":                        "id|v|w" + refused,
		"id,v,w\n1,\"Jumbo,x\n\n2,B,y\n3,hose 12\",z\n":                "id|v|w" + refused,
		"id, v\n1, \"Jumbo\n2, hose 12\"\n":                            "id|v" + refused,
		"id,v\n1,\"12 Main St\nSpringfield, IL\"\n":                    "id|v\n1|12 Main St\nSpringfield, IL",
		"id,v\n1,\"12 Main St\nSpringfield,IL\"\n":                     "id|v\n1|12 Main St\nSpringfield,IL",
		"id,v\na1f,\"Jumbo\n2b4,B\nc55,hose 12\"\n":                    "id|v" + refused,
		"id,v\nk,\"{\n\"\"a\"\":[],\n\"\"b\"\":[],\n\"\"c\"\":[]}\"\n": "id|v\nk|{\n\"a\":[],\n\"b\":[],\n\"c\":[]}",
		"id,v,w\nk1,\"one\ntwo\",x\n":                                  "id|v|w\nk1|one\ntwo|x",
		"id\tv\n1\t\"one\n\t\ntwo\"\n":                                 "id|v\n1|one\n\t\ntwo",
	} {
		expect(t, inCSV, byID, content, want)
	}
	const inches = "id\tv\n1\t\"a\n2\t12\"\n"
	expect(t, file.Source{Path: "in.tsv", Quote: file.NoQuote}, byID, inches, "id|v\n1|\"a\n2|12\"")
	expect(t, file.Source{Path: "in.tsv", Quote: `"`}, byID, inches, "id|v\n1|a\n2\t12")
}

func TestAFileThatNeedsASeparatorIsRefused(t *testing.T) {
	for content, want := range map[string]string{
		"id~|~v\nk1~|~A\n":        `error: …line 1: …separator to "~|~"`,
		"id|^|v|^|w\n1|^|A|^|B\n": `error: …separator to "|^|"`,
		"id;~v\n1;~A\n":           `error: …separator to ";~"`,
		"id@@@v\n1@@@A\n":         "error: …separator…",
		"id\x01v\n1\x01A\n":       "error: …separator…",
		"'id','v'\n'1','A'\n":     `error: …quote to "'"`,
		"id,$ paid\n1,$5\n":       "id|paid\n1|$5",
		"[id],[v]\n1,A\n":         "id|v\n1|A",
		"id | v\n1 | A\n":         "id|v\n1|A",
		"id,,v\n1,,A\n":           "id|v\n1|A",
	} {
		for _, req := range []source.Request{byID, {}} {
			expect(t, inCSV, req, content, want)
		}
	}
}

func TestDialects(t *testing.T) {
	for _, test := range []struct {
		source        file.Source
		content, want string
	}{
		{file.Source{Separator: "~|~"}, "id~|~v\r\n1~|~a|b\r\n2~|~ \"c~|~\"\"\r\nd\" \r\n", "id|v\n1|a|b\n2|c~|~\"\nd"},
		{file.Source{Separator: "§"}, "id§v\r1§5\" disk\r2\r", "id|v\n1|5\" disk\nbad 3 : …too few…"},
		{file.Source{Separator: `\t`}, "id\tv,id,w\n1\ta\n", "id|v_id_w\n1|a"},
		{file.Source{Separator: "||"}, "id||v\n1||\"open\n2||b\n", "id|v\nerror: …line 2: a quote opens…"},
		{file.Source{Quote: "'"}, "'id';'v'\n'1';'a;''b'\n", "id|v\n1|a;'b"},
		{file.Source{Escape: file.Backslash}, "id,v\n1,\"say \\\"hi\\\"\"\n", "id|v\n1|say \"hi\""},
		{
			file.Source{Quote: file.NoQuote, Escape: file.Backslash, Nulls: []string{`\N`}},
			"id|v\n1|a \\| b\n2|\\N\n3|\\\\N\n4|\"C:\\\\a\n5|a\\\nb\\tc\n6\n",
			"id|v\n1|a | b\n2|~\n3|\\N\n4|\"C:\\a\n5|a\nb\tc\nbad 8 : …",
		},
		{file.Source{Nulls: []string{"n/a", "-"}}, "id,v\n1, n/a\n2,\"-\"\n3,N/A\n", "id|v\n1|~\n2|~\n3|N/A"},
		{file.Source{Header: 3}, "\"Staff\nid,all\nid,v\n1,a\n", "id|v\n1|a"},
		{file.Source{Header: 2}, "id,v\n\n1,a\n", "error: …line 2 is empty…header…"},
		{file.Source{Footer: 2}, "id,v\n1,a\n2,b\nsum,3\n\n(2 rows)", "id|v\n1|a\n2|b"},
		{file.Source{Footer: 1}, "id,v\n(0 rows)\n", "id|v"},
		{file.Source{Footer: 2}, "id,v\n(0 rows)\n", "error: …footer…"},
		{file.Source{Quote: "''"}, "id\n", "error: quote is…"},
		{file.Source{Escape: "caret"}, "id\n", "error: escape is…"},
		{file.Source{Separator: "\n"}, "id\n", "error: separator is…"},
	} {
		test.source.Path = "in.csv"
		expect(t, test.source, byID, test.content, test.want)
	}
	long := strings.Repeat("a~|~\n", 100_000) + "b"
	expect(t, file.Source{Path: "in.csv", Separator: "~|~", Quote: `"`}, byID, "id~|~v\n1~|~\""+long+"\"", "id|v\n1|"+long)
	expect(t, file.Source{Path: "in.jsonl", Footer: 1}, byID, `{"id":1}`, "error: …header and footer are for…")
	expect(t, file.Source{Path: "in.jsonl", Nulls: []string{"?"}}, byID, `{"id":1,"v":"?"}`, "id|v\n1|~")
	report := workbookOf("Sheet1", [][]any{{"id", "of", "all"}, {"id", "v"}, {1, "a"}, {}, {"sum", 5}}, nil)
	expect(t, file.Source{Path: "in.xlsx", Header: 2, Footer: 1}, byID, report, "id|v\n1|a")
}

func TestAnotherFileTakesTheSettingsThatSuitIt(t *testing.T) {
	settings := file.Source{Path: "in.csv", Format: file.CSV, Quote: file.NoQuote, Footer: 1}
	for path, want := range map[string]string{
		"b.CSV.gz": "csv none 1", "b.txt": " none 1", "b.xlsx": "  1", "b.parquet": "  0", file.Stdin: "csv none 1",
	} {
		other := settings.At(path)
		if got := fmt.Sprintf("%s %s %d", other.Format, other.Quote, other.Footer); got != want {
			t.Errorf("%s: got %q, want %q", path, got, want)
		}
	}
}

func TestAStraySeparatorInEveryRowIsNoTrailingOne(t *testing.T) {
	expect(t, inCSV, byID, "id,name,note\n1,Bo, Jr,\n2,Cy, Sr,\n", "id|name|note\nbad 2 …too many…\nbad 3 …too many…")
	expect(t, inCSV, byID, "id,name,pay\n1,Bo, 5,\n2,Cy, 6,\n", "id|name|pay\n1|Bo|5\n2|Cy|6")
}

func TestAFooterIsNoRecord(t *testing.T) {
	const table, rows = "id,v,w\nk1,A,1\nk2,B,2\n", "id|v|w\nk1|A|1\nk2|B|2\n"
	for ending, want := range map[string]string{
		"\"Grand Total: 2\",,\nPage 1 of 1,,\n": "bad 4 : …add 2 to the source's footer…\nbad 5 : …footer…",
		"Grand Total,2,3\n":                     "bad 4 : …footer…",
		"Total,,3\nk3,C,3\n":                    "bad 4 : …total…\nk3|C|3",
		"Exported:,2024-01-01,\nConfidential,,": "bad 4 : …footer…\nbad 5 : …footer…",
		"(2 rows affected)\n":                   "bad 4 : …footer…",
		"District 9,,\n":                        "District 9|~|~",
		"-----,---,-\n":                         "bad 4 : …footer…",
		"Page 1,,\n":                            "bad 4 : …footer…",
		"Note:,2,b\n":                           "Note:|2|b",
		"k3,,\n":                                "k3|~|~",
		"New York,,\n":                          "New York|~|~",
		"Total,5,4\n":                           "Total|5|4",
		"Total,5,3\n":                           "bad 4 : …footer…",
		"Summe,,3\n":                            "bad 4 : …footer…",
		"TRL,000002,\n":                         "bad 4 : …footer…",
		"All Saints,,3\n":                       "All Saints|~|3",
		"Count Basie,2,\n":                      "Count Basie|2|~",
		"TRL,7,\n":                              "TRL|7|~",
		"*** END OF REPORT ***,,\n":             "bad 4 : …footer…",
		"Generated by SAP,,\n":                  "bad 4 : …footer…",
		"Total,,9\nk3,C,3\n":                    "Total|~|9\nk3|C|3",
		"Route 66,,\nk3,C,3\n":                  "Route 66|~|~\nk3|C|3",
	} {
		expect(t, inCSV, byID, table+ending, rows+want)
	}
	expect(t, inCSV, byID, "id,pay\n1,5\n2,6\nTotal,11\n", "id|pay\n1|5\n2|6\nbad 4 : …footer…")
	expect(t, inCSV, byID, "id\n8:30\n9:00\n2:00 pm\n", "id\n8:30\n9:00\n2:00 pm")
	expect(t, inCSV, byID, "id\n1\n2\n(2 rows)\n", "id\n1\n2\nbad 4 : …footer…")
	expect(t, file.Source{Path: "in.csv", Footer: file.NoFooter}, byID, table+"Page 66,,\n", rows+"Page 66|~|~")
	expect(t, file.Source{Path: "in.csv", Footer: 1}, byID, table+"Total: 2,,\nend\n", rows+"bad 4 : …add 1 to…")
	report := workbookOf("Sheet1", [][]any{{"id", "v"}, {1, "a"}, {}, {"Printed by HR"}}, nil)
	expect(t, inXLSX, byID, report, "id|v\n1|a\nbad 4 : …footer…")
}

func TestALastRowOfSumsIsNoRecord(t *testing.T) {
	const table, rows = "id,v,w\nNorth,5,$1.10\nSouth,-2,$2.20\n", "id|v|w\nNorth|5|$1.10\nSouth|-2|$2.20\n"
	for ending, want := range map[string]string{
		"Total,3,$3.30\n":           "bad 4 : …footer…",
		"All regions,3,$3.30\n":     "bad 4 : …footer…",
		"Total,4,$9.00\n":           "Total|4|$9.00",
		"West,3,$3.30\n":            "West|3|$3.30",
		"Total,3,$3.30\nWest,1,1\n": "Total|3|$3.30\nWest|1|1",
		"West,4,$1\nYht.,7,$4.30\n": "West|4|$1\nYht.|7|$4.30",
	} {
		expect(t, inCSV, byID, table+ending, rows+want)
	}
	expect(t, inCSV, byID, "id,v,w\na,51,70\nb,20,14\nc,33,25\nYht.,104,109\n",
		"id|v|w\na|51|70\nb|20|14\nc|33|25\nbad 5 : …footer…")
	expect(t, file.Source{Path: "in.csv", Decimal: ","}, byID, "id;v\na;1.000,5\nb;2\nGesamt;1.002,50\n",
		"id|v\na|1.000,5\nb|2\nbad 4 : …footer…")
	expect(t, inCSV, byID, "id,v\n"+strings.Repeat("a,1\n", 150)+"Total,150\n",
		"id|v\n"+strings.Repeat("a|1\n", 150)+"bad 152 : …footer…")
}

func TestTheRuleUnderAHeaderIsSkipped(t *testing.T) {
	for _, content := range []string{
		"id,v\n--,-\n1,A\n", " id | v\n----+---\n  1 | A\n", "| id | v |\n|:---|--:|\n| 1 | A |\n", "id;v\n===;===\n1;A;\n",
	} {
		for _, req := range []source.Request{byID, {}} {
			expect(t, inCSV, req, content, "id|v\n1|A")
		}
	}
	expect(t, inCSV, byID, "id,v\n-,-\n--,--\n", "id|v\n-|-\n--|--")
}

func TestHeadersThatDifferInASignAreTwoColumns(t *testing.T) {
	skipsBoth := source.Request{Key: byID.Key, Skip: func(name string) bool { return name != "id" }}
	expect(t, inCSV, skipsBoth, "id,Margin %,Margin\n1,12,500\n", "id|Margin %|margin\n1|12|500")
	expect(t, inCSV, byID, "id,Net $,Net €\n1,5,6\n", "id|Net $|Net €\n1|5|6")
	expect(t, inJSONL, byID, `{"_id":"a","id":1}`, "_id|id\na|1")
	expect(t, inJSONL, byID, `{"id":1}`+"\n"+`{"_id":"a","ID":2}`, "id|_id\n1|~\n2|a")
	expect(t, inJSONL, byID, `{"id":1,"ID":2}`, "id|ID\n1|2")
}

// zipped returns a zip of the given names and contents.
func zipped(namesAndContents ...string) string {
	var data bytes.Buffer
	archive := zip.NewWriter(&data)
	for i := 0; i < len(namesAndContents); i += 2 {
		must(io.WriteString(must(archive.Create(namesAndContents[i])), namesAndContents[i+1]))
	}
	must(0, archive.Close())
	return data.String()
}

func TestAZipOfOneFile(t *testing.T) {
	const want = "id|v\n1|Oslo"
	table := zipped("out/a.csv", "id,v\n1,Oslo\n")
	for content, want := range map[string]string{
		table: want,
		zipped("out/", "", "out/a.json", `[{"id":1,"v":"Oslo"}]`, "__MACOSX/._a.json", "x"): want,
		zipped("a.xlsx", workbookOf("Sheet1", [][]any{{"id", "v"}, {1, "Oslo"}}, nil)):      want,
		zipped("a.csv", "id\n", "b.csv", "id\n"):                                            "error: …holds 2 files…",
		zipped("a.csv", strings.Repeat(" ", 70<<20)):                                        "error: …unpacks to more than the limit…",
		table[:len(table)-5]: "error: …cut short…",
		strings.Replace(zipped("a.csv", "id\n"+strings.Repeat("1\n", 9)), "PK\x07\x08", "x", 1): "error: …damaged…",
	} {
		expect(t, file.Source{Path: "in.zip"}, byID, content, want)
	}
}
