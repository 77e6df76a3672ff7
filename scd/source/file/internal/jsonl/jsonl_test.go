package jsonl

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/source/file/internal/record"
)

// readAll returns each row's cells by their folded names, and whether all could be read.
func readAll(text string) (rows []map[string][]string, sound bool) {
	r := New(strings.NewReader(text))
	if _, err := r.Survey(); err != nil {
		return nil, false
	}
	r.Start(strings.NewReader(text))
	sound = true
	for rec := new(record.Record); ; {
		if err := r.Read(rec); err != nil {
			return rows, sound && errors.Is(err, io.EOF)
		}
		sound = sound && len(rec.Faults) == 0
		cells := map[string][]string{}
		for i, cell := range rec.Cells {
			if name := row.FoldName(r.Names()[i]); cell != nil {
				cells[name] = append(cells[name], string(cell))
			}
		}
		rows = append(rows, cells)
	}
}

func decode(text []byte) (value any) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	_ = decoder.Decode(&value) // nil is no value's equal
	return value
}

// FuzzReader checks an array, and its objects as lines, against encoding/json.
func FuzzReader(f *testing.F) {
	f.Add(`[{"id":1,"_id":"\u00e9\n","v":{"b":[1.0,null],"a":true}} ,` + "\n" + `{"ID":-2e3,"v":null}]`)
	f.Add(`{"id":1,"v":NaN}` + "\r\n\n" + `{"id":`)
	f.Fuzz(func(t *testing.T, text string) {
		rows, sound := readAll(text)
		if !strings.HasPrefix(text, "[") {
			return
		}
		if sound && !json.Valid([]byte(text)) {
			t.Fatalf("invalid JSON gave %q", rows)
		}
		var objects []map[string]json.RawMessage
		strict := jsontext.Value(text).IsValid() && strings.Count(text, "[")+strings.Count(text, "{") <= record.MaxDepth
		isNull := func(object map[string]json.RawMessage) bool { return object == nil }
		if !strict || json.Unmarshal([]byte(text), &objects) != nil || slices.ContainsFunc(objects, isNull) {
			return
		}
		if len(rows) != len(objects) {
			t.Fatalf("got %d rows, want %d", len(rows), len(objects))
		}
		var lines bytes.Buffer
		for i, object := range objects {
			checkObject(t, rows[i], object)
			line, _ := json.Marshal(object) // it was just read
			lines.Write(append(line, '\n'))
		}
		asLines, linesSound := readAll(lines.String())
		if !sound || !linesSound || len(asLines) != len(objects) {
			t.Fatalf("got %q and %q", rows, asLines)
		}
		for i, object := range objects {
			checkObject(t, asLines[i], object)
		}
	})
}

// checkObject checks that every value of an object is one cell under its name.
func checkObject(t *testing.T, cells map[string][]string, object map[string]json.RawMessage) {
	counts := map[string]int{}
	for name, raw := range object {
		want, found := decode(raw), false
		if want == nil {
			continue
		}
		counts[row.FoldName(name)]++
		for _, cell := range cells[row.FoldName(name)] {
			text, isText := want.(string)
			found = found || isText && cell == text || !isText && reflect.DeepEqual(decode([]byte(cell)), want)
		}
		if !found {
			t.Fatalf("%q lacks %q: %s", cells, name, raw)
		}
	}
	for name, values := range cells {
		if len(values) != counts[name] {
			t.Fatalf("%q has too many of %q", cells, name)
		}
	}
}
