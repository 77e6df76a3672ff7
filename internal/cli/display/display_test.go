package display

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/dimload/dimload/scd"
	"github.com/dimload/dimload/scd/row"
)

func TestTextCannotDriveATerminal(t *testing.T) {
	for text, want := range map[string]string{
		"Zoë 東京 👩‍💻":      "Zoë 東京 👩‍💻",
		"\x1b[2J":         `\x1b[2J`,
		"a\r\nb\t\x7f":    `a\r\nb\t\x7f`,
		"\u009b1m\u202ex": `\u009b1m\u202ex`,
		"\x9b1m":          "\uFFFD1m",
	} {
		if got := Text(text); got != want {
			t.Errorf("Text(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestJSONEscapesWithoutChangingValues(t *testing.T) {
	const text = "<a>\x1b\u009b\u202e\n"
	var out strings.Builder
	if err := NewStream(&out).JSON(text); err != nil {
		t.Fatal(err)
	}
	var back string
	if err := json.Unmarshal([]byte(out.String()), &back); err != nil || back != text || out.String() != `"<a>\u001b\u009b\u202e\n"`+"\n" {
		t.Errorf("wrote %q, which reads as %q, %v", out.String(), back, err)
	}
}

func TestCSVMakesNoFormulas(t *testing.T) {
	for text, want := range map[string]string{
		"=1+1": "'=1+1", "@SUM(A1)": "'@SUM(A1)", "-2+3": "'-2+3", "+cmd|x": "'+cmd|x", "\t=1": "'\t=1", "＝1": "'＝1",
		"-5": "-5", "+1.5e-3": "+1.5e-3", "-.5": "-.5", "-1,234.50": `"-1,234.50"`, "-Infinity": "-Infinity", "-": "-", "a=b": "a=b",
	} {
		var out strings.Builder
		w := NewStream(&out).CSV()
		if err := w.Write(row.Row{row.Text(text), nil}); err != nil || w.Flush() != nil || out.String() != want+",\n" {
			t.Errorf("%q was written as %q, %v; want %q", text, out.String(), err, want)
		}
	}
}

func TestTableAlignsWhatIsSeen(t *testing.T) {
	var out strings.Builder
	stream := NewStream(&out)
	stream.Colour = true
	table := stream.Table("", "city", "n", "note")
	table.Add(Cell{Text: "東京都", Style: Red}, Cell{Text: "5", Right: true}, Value(nil, Plain))
	table.Add(Cell{Text: "a\n"}, Cell{Text: "500", Right: true}, Value(row.Text(""), Plain))
	table.Flush()
	const want = "\x1b[1mcity\x1b[0m      \x1b[1mn\x1b[0m  \x1b[1mnote\x1b[0m\n" +
		"\x1b[31m東京都\x1b[0m    5  \x1b[2mNULL\x1b[0m\n" +
		`a\n     500  ""` + "\n"
	if out.String() != want {
		t.Errorf("got\n%swant\n%s", out.String(), want)
	}
}

func TestTableStreams(t *testing.T) {
	var out strings.Builder
	table := NewStream(&out).Table("", "n")
	for range pageRows {
		table.Add(Cell{Text: "1"})
	}
	if lines := strings.Count(out.String(), "\n"); lines != pageRows {
		t.Errorf("%d lines came before Flush, want %d", lines, pageRows)
	}
}

func TestTime(t *testing.T) {
	at, lima := time.Date(2024, 3, 1, 5, 0, 0, 0, time.UTC), time.FixedZone("", -5*3600)
	got := []string{Time(at, time.UTC), Time(at, lima), Time(at.Add(time.Hour), lima)}
	if want := "2024-03-01 05:00:00|2024-03-01|2024-03-01 01:00:00-05:00"; strings.Join(got, "|") != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestProgress(t *testing.T) {
	for _, test := range []struct {
		progress    scd.Progress
		done, total int64
		text        string
	}{
		{scd.Progress{Rows: 1200, Total: 1000}, 1000, 1000, "1,200 rows"},
		{scd.Progress{Rows: 7, Total: 10, Snapshot: 3, Snapshots: 9}, 2, 9, "snapshot 3 of 9, 7 rows"},
		{scd.Progress{Rows: 7, Total: 7, Writing: true}, 0, 0, "7 rows read, writing"},
	} {
		done, total := fraction(&test.progress)
		if text := describe(&test.progress); done != test.done || total != test.total || text != test.text {
			t.Errorf("%+v shows as %d of %d, %q", test.progress, done, total, text)
		}
	}
}

func TestLinesDropsTheDriversIndent(t *testing.T) {
	got := Lines("failed to connect:\n\thost: a\tb")
	if want := "failed to connect:\nhost: a\\tb"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
