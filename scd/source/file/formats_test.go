package file_test

import (
	"archive/zip"
	"bytes"
	"io"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/xuri/excelize/v2"

	"github.com/dimload/dimload/scd/source"
	"github.com/dimload/dimload/scd/source/file"
)

var (
	inJSONL   = file.Source{Path: "in.jsonl"}
	inParquet = file.Source{Path: "in.parquet"}
	inXLSX    = file.Source{Path: "in.xlsx"}
)

type person struct {
	ID     int64   `parquet:"ID"`
	Name   string  `parquet:"Full Name"`
	Pay    int64   `parquet:"pay,decimal(1:18)"`
	Hired  int32   `parquet:"hired,date"`
	Active bool    `parquet:"active"`
	Note   *string `parquet:"note"`
}

func parquetOf[T any](rows []T) string {
	var data bytes.Buffer
	must(0, parquet.Write(&data, rows, parquet.Compression(&parquet.Snappy), parquet.MaxRowsPerRowGroup(100_000)))
	return data.String()
}

// workbookOf has excelize write the rows to a sheet, after edit has had the workbook.
func workbookOf(sheet string, rows [][]any, edit func(*excelize.File)) string {
	book := excelize.NewFile()
	if edit != nil {
		edit(book)
	}
	must(book.NewSheet(sheet))
	day := must(book.NewStyle(&excelize.Style{CustomNumFmt: new(`[$-409]d\-mmm\-yy;@`)}))
	for i, cells := range rows {
		must(0, book.SetSheetRow(sheet, must(excelize.CoordinatesToCellName(1, i+1)), &cells))
		for j, cell := range cells {
			if _, ok := cell.(time.Time); ok {
				at := must(excelize.CoordinatesToCellName(j+1, i+1))
				must(0, book.SetCellStyle(sheet, at, at, day))
			}
		}
	}
	return must(book.WriteToBuffer()).String()
}

// sheetOf returns a workbook with the given XML in its sheetData. Its styles are
// 1 a date, 2 a date and time, 3 a time, 4 five digits and 5 money.
func sheetOf(rows string) string { return bookOf("", rows) }

// bookOf is sheetOf with more XML in the workbook's own part.
func bookOf(settings, rows string) string {
	var data bytes.Buffer
	archive := zip.NewWriter(&data)
	for name, content := range map[string]string{
		"_rels/.rels": `<Relationships><Relationship Type="x/officeDocument" Target="/xl/workbook.xml"/></Relationships>`,
		"xl/_rels/workbook.xml.rels": `<Relationships><Relationship Id="a" Type="x/worksheet" Target="sheet.xml"/>
			<Relationship Id="b" Type="x/styles" Target="styles.xml"/></Relationships>`,
		"xl/workbook.xml": `<workbook xmlns:r="r"><sheets><sheet name="One" r:id="a"/></sheets>` + settings + `</workbook>`,
		"xl/styles.xml": `<styleSheet><numFmts><numFmt numFmtId="164" formatCode="00000"/><numFmt numFmtId="165" formatCode="[Red]0.00\ &quot;USD&quot;"/></numFmts>
			<cellXfs><xf/><xf numFmtId="14"/><xf numFmtId="22"/><xf numFmtId="46"/><xf numFmtId="164"/><xf numFmtId="165"/></cellXfs></styleSheet>`,
		"xl/sheet.xml": `<?xml version="1.0"?><x:worksheet xmlns:x="x"><x:sheetData>` + rows + `</x:sheetData></x:worksheet>`,
	} {
		must(io.WriteString(must(archive.Create(name)), content))
	}
	must(0, archive.Close())
	return data.String()
}

func TestEveryFormatGivesTheSameText(t *testing.T) {
	hired := time.Date(2020, 3, 14, 0, 0, 0, 0, time.UTC)
	rows := [][]any{
		{"Staff"}, {}, {"ID", "Full Name", "pay", "hired", "active", "note"},
		{9007199254740993, " Zoe\u0308", 1234.5, hired, true}, {7, "A & <B>", -0.5, hired, false, "a\r\nb"},
	}
	const want = "id|full_name|pay|hired|active|note\n9007199254740993|Zoë|1234.5|2020-03-14|true|~\n7|A & <B>|-0.5|2020-03-14|false|a\nb"
	for _, sample := range [][2]string{
		{"in.jsonl", `{"ID":9007199254740993,"Full Name":" Zoe\u0308","pay":1234.5,"hired":"2020-03-14","active":true}` + "\r\n\n" +
			`{"note":"a\r\nb","id":7,"full_name":"A & <B>","pay":-0.5,"hired":"2020-03-14","active":false}`},
		{"in.parquet", parquetOf([]person{{9007199254740993, " Zoe\u0308", 12345, 18335, true, nil}, {7, "A & <B>", -5, 18335, false, new("a\r\nb")}})},
		{"in.xlsx", workbookOf("Sheet1", rows, nil)},
		{"1904.XLSX", workbookOf("Sheet1", rows, func(f *excelize.File) {
			must(0, f.SetWorkbookProps(&excelize.WorkbookPropsOptions{Date1904: new(true)}))
		})},
	} {
		name, content := sample[0], sample[1]
		expect(t, file.Source{Path: name}, byID, content, want)
		expect(t, file.Source{Path: name + ".gz"}, source.Request{}, gzipped(content), want)
		expect(t, file.Source{Path: "no extension"}, byID, content, want)
		// With a decimal comma, a point would mark thousands.
		expect(t, file.Source{Path: name, Decimal: ","}, byID, content, strings.ReplaceAll(want, ".5", ",5"))
	}
}

func TestJSONLines(t *testing.T) {
	nested := func(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }
	for content, want := range map[string]string{
		`{"id":1,"v":0.12345678901234567890123}`:           "id|v\n1|0.12345678901234567890123",
		`{"id":1,"v":{ "b": 1.0, "a": ["\u00e9", null] }}`: `id|v` + "\n" + `1|{"a":["é",null],"b":1.0}`,
		"\ufeff" + `{"id":1,"v":""}`:                       "id|v\n1|~",
		`{"id":1,"v":` + nested(100) + `}`:                 "id|v\n1|" + nested(100),
		`{"id":1,"v":` + nested(101) + `}`:                 "error: …line 1: …limit of 100…",
		`{"id":1}` + "\n" + `{"id":2,"v":"a`:               "error: …line 2: …cut short…",
		`{"id":1,"v":secret}` + "\n" + `{"id":2}`:          "id|v\nbad 1 : the line is not valid JSON at byte 13; write one whole object on each line\n2|~",
		`{"id":1,"v":-Infinity}`:                           "id|v\nbad 1 : …no NaN or Infinity…",
		`{"id":1,}`:                                        "id\nbad 1 : …remove the comma…",
		`{"id":1,"id":2}`:                                  "id\nbad 1 : …name id twice…",
		`{"id":1}{"id":2}`:                                 "id\nbad 1 : …goes on after…",
		`{"id":1}` + "\n5\n":                               "id\n1\nbad 2 : …not a JSON object…",
		"{\"id\":\"\xeb\"}":                                "error: …line 1: …encoding…",
		`{"code":1}`:                                       "error: …id is not found; the columns are code;…",
		`{"id":"` + strings.Repeat("x", 17<<20) + `"}`:     "error: …line 1: …limit of 16 MiB…",
	} {
		expect(t, inJSONL, byID, content, want)
	}
	expect(t, file.Source{Path: "in.jsonl", Exact: true}, byID, `{"id":1,"v":"","w":null}`, "id|v|w\n1||~")
}

func TestAJSONArray(t *testing.T) {
	for content, want := range map[string]string{
		"[\n {\"id\": 1,\n  \"v\": \"A\"},\n\n 5,\n {\"id\": 2}\n]\n": "id|v\n1|A\nbad 5 : …not a JSON object…\n2|~",
		"\ufeff []":                                      "",
		`[{"id":1},{"id":2`:                              "error: …cut short…",
		"// staff\n[\n{\n\"id\":1\n}\n]":                 "error: …line 1: …not a JSON object…",
		`[{"id":1}`:                                      "error: …cut short…",
		"[{\"id\":1},\n{\"id\":NaN}]":                    "error: …line 2: …no NaN…",
		`[{"id":1}] [{"id":2}]`:                          "error: …goes on after its array…",
		`[{"id":` + strings.Repeat("[", 100_000):         "error: …limit of 100…",
		`[{"id":"` + strings.Repeat("x", 17<<20) + `"}]`: "error: …line 1: …limit of 16 MiB…",
	} {
		expect(t, file.Source{Path: "in.json"}, byID, content, want)
	}
	// Together the objects are past the limit on one.
	cell := strings.Repeat("x", 1<<20)
	large := "[" + strings.Repeat(`{"id":"`+cell+`"},`, 20) + `{"id":1}]`
	expect(t, file.Source{Path: "no extension"}, byID, large, "id\n"+strings.Repeat(cell+"\n", 20)+"1")
}

func TestParquetBytesAreNeverCleaned(t *testing.T) {
	type blob struct {
		ID    string `parquet:"id"`
		Bytes []byte `parquet:"bytes"`
	}
	content := parquetOf([]blob{{" 1 ", []byte(" e\u0308\r\n")}, {"2", []byte(" ")}, {"3", []byte(`\x41`)}})
	expect(t, inParquet, byID, content, "id|bytes\n1| e\u0308\r\n\n2| \n3|\\x5c783431")
	// bytea would read the first as one backslash.
	content = parquetOf([]blob{{"1", []byte(`a\\`)}, {"2", []byte(`\\host\share`)}})
	expect(t, inParquet, byID, content, "id|bytes\n"+`1|\x615c5c`+"\n"+`2|\\host\share`)
}

func TestFormulasThatAwaitCalculationAreBad(t *testing.T) {
	const head = `<row><c t="str"><v>id</v></c></row>`
	const rows = `<row><c><f>1+1</f><v>0</v></c></row><row><c><v>0</v></c></row><row><c><f>1+1</f><v>2</v></c></row>` +
		`<row><c><f t="array" ref="A5:A6">B1:B2</f><v>0</v></c></row><row><c><v>0</v></c></row><row><c><v>0</v></c></row>`
	expect(t, inXLSX, byID, sheetOf(head+rows), "id\n0\n0\n2\n0\n0\n0")
	expect(t, inXLSX, byID, bookOf(`<calcPr fullCalcOnLoad="1"/>`, head+rows),
		"id\nbad 2 id: …never calculated…\n0\n2\nbad 5 id: …\nbad 6 id: …\n0")
}

func TestParquet(t *testing.T) {
	type address struct {
		Since int32   `parquet:"since,date"`
		Tags  [][]int `parquet:"tags,list"`
	}
	type typed struct {
		ID    uint64             `parquet:"id"`
		Big   [16]byte           `parquet:"big,decimal(3:38)"`
		Real  float32            `parquet:"real"`
		At    time.Time          `parquet:"at,timestamp(microsecond)"`
		UUID  [16]byte           `parquet:"uuid,uuid"`
		Bytes []byte             `parquet:"bytes"`
		Home  *address           `parquet:"home"`
		Rates map[string]float64 `parquet:"rates"`
	}
	content := parquetOf([]typed{{
		math.MaxUint64, [16]byte{0: 0xff, 15: 1}, 0.1, time.UnixMicro(-1), [16]byte{15: 1}, []byte{0, 255},
		&address{1, [][]int{{1, 2}, {}, {3}}}, map[string]float64{"b": 1.5, "a": math.NaN()},
	}, {At: time.Unix(0, 0), Bytes: []byte("text")}})
	expect(t, inParquet, byID, content, "id|big|real|at|uuid|bytes|home|rates\n"+
		`18446744073709551615|-1329227995784915872903807060280344.575|0.1|1969-12-31 23:59:59.999999+00|00000000-0000-0000-0000-000000000001|\x00ff|`+
		`{"since":"1970-01-02","tags":[[1,2],[],[3]]}|{"a":"NaN","b":1.5}`+"\n"+
		"0|0.000|0|1970-01-01 00:00:00+00|00000000-0000-0000-0000-000000000000|text|~|{}")
	expect(t, inParquet, byID, content[:len(content)-9], "error: …in.parquet: the file is cut short…")
	expect(t, inParquet, byID, parquetOf([]person{}), "id|full_name|pay|hired|active|note")
}

func TestExcelCells(t *testing.T) {
	const head = `<row r="2"><c t="inlineStr"><is><t>id</t></is></c><c r="C2" t="str"><v>v</v></c></row><row><c><v>1</v></c><c/>`
	for cell, want := range map[string]string{
		`<c><v>7.0</v></c>`:                             "1|7",
		`<c><v>1.1000000000000001</v></c>`:              "1|1.1",
		`<c><f>A*B</f><v>229.99999999999997</v></c>`:    "1|230",
		`<c><v>0.33333333333333331</v></c>`:             "1|0.3333333333333333",
		`<c><v>12345678901234567890.12</v></c>`:         "1|12345678901234567890.12",
		`<c><v>1.5E-3</v></c>`:                          "1|0.0015",
		`<c s="1"><v>45000</v></c>`:                     "1|2023-03-15",
		`<c s="1"><v>59</v></c>`:                        "1|1900-02-28",
		`<c s="1"><v>45000.5</v></c>`:                   "1|2023-03-15 12:00:00",
		`<c s="2"><v>45000.354166666664</v></c>`:        "1|2023-03-15 08:30:00",
		`<c s="3"><v>1.0625</v></c>`:                    "1|25:30:00",
		`<c s="4"><v>501</v></c>`:                       "1|00501",
		`<c s="5"><v>45000</v></c>`:                     "1|45000",
		`<c s="1" t="d"><v>2023-03-15T00:00:00</v></c>`: "1|2023-03-15",
		`<c t="str"><f>""</f><v></v></c>`:               "1|~",
		`<c t="inlineStr"><is><r><t>a_x000D_</t></r><r><t>_x005F_x0041_</t></r><rPh><t>c</t></rPh></is></c>`: "1|a\r_x0041_",
		`<c t='inlineStr'><is><t>&#233;&lt;<![CDATA[<b>]]></t></is></c>`:                                     "1|é<<b>",
		`<c t="e"><f>1/0</f><v>#DIV/0!</v></c>`:                                                              "bad 3 v: …#DIV/0!…",
		`<c><f>1+1</f><v/></c>`:                                                                              "bad 3 v: …never calculated…",
		`<c t="str"><f>1+1</f></c>`:                                                                          "bad 3 v: …never calculated…",
		`<c s="1"><v>60</v></c>`:                                                                             "bad 3 v: …no day…",
		`<c r="F3"><v>1</v></c>`:                                                                             "bad 3 : cell 6 …no name…",
		`<c r="ZZZZ3"><v>1</v></c>`:                                                                          "error: …line 3: …limit of 16384…",
		`<c t="s"><v>5</v></c>`:                                                                              "error: …line 3: …damaged…",
		`<c><v>1`:                                                                                            "error: …line 3: …damaged…",
	} {
		expect(t, inXLSX, byID, sheetOf(head+cell+"</row>"), "id|v\n"+want)
	}
	skipV := source.Request{Key: byID.Key, Skip: func(name string) bool { return name == "v" }}
	expect(t, inXLSX, skipV, sheetOf(head+`<c t="e"><v>#N/A</v></c></row>`), "id|v\n1|~")
	expect(t, inXLSX, byID, sheetOf(strings.Repeat(" ", 70<<20)), "error: …unpacks to more than the limit…")
	notAvailable := file.Source{Path: "in.xlsx", Nulls: []string{"#N/A"}}
	expect(t, notAvailable, byID, sheetOf(head+`<c t="e"><v>#N/A</v></c></row>`), "id|v\n1|~")
	expect(t, inXLSX, byID, sheetOf(head+`</row><row hidden="1"><c><v>2</v></c></row>`), "id|v\n1|~\n2|~")
	expect(t, inXLSX, byID, bookOf(strings.Repeat("<a>", 100_000), ""), "error: …limit of 100 levels…")
	expect(t, inXLSX, byID, sheetOf(head)[:300], "error: …in.xlsx: the file is cut short…")
	expect(t, file.Source{Path: "in.xls"}, byID, "\xd0\xcf\x11\xe0 and so on", "error: …old .xls format…")
}

func TestTheSheetIsTheOneWithTheKey(t *testing.T) {
	first := func(cell string) string {
		return workbookOf("Staff", [][]any{{"id", "v"}, {1, "a"}}, func(f *excelize.File) { must(0, f.SetCellStr("Sheet1", "A1", cell)) })
	}
	expect(t, inXLSX, byID, first("Read me"), "id|v\n1|a")
	expect(t, inXLSX, source.Request{}, first("Read me"), "id|v\n1|a")
	expect(t, inXLSX, byID, first("id"), `error: …the sheets ["Sheet1" "Staff"] all have the key; set the source's sheet…`)
	expect(t, file.Source{Path: "in.xlsx", Sheet: "staff"}, byID, first("id"), "id|v\n1|a")
	expect(t, file.Source{Path: "in.xlsx", Sheet: "Pay"}, byID, first("id"), `error: …no sheet "Pay"…"Staff"]`)
}
