package dynlookup

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"testing"
)

// FuzzConditionsAndCacheFiles reads a condition, builds a cache with its operator,
// and takes that through a file. It must answer as a scan does, and any damage must be noticed.
func FuzzConditionsAndCacheFiles(f *testing.F) {
	for _, seed := range []string{"low <= salary", "a<>b", `"a=b" = "c""d"`, "Dept Name>dept", "a = 'b'", "a == b", "= b"} {
		f.Add(seed, []byte("some rows, two bytes to each"), uint16(40), byte(1))
	}
	f.Fuzz(func(t *testing.T, text string, data []byte, at uint16, flip byte) {
		if _, _, err := decode(data); err == nil {
			t.Fatalf("%q passes for a cache file", data)
		}
		condition, err := ParseCondition(text)
		if err != nil {
			return
		}
		again, err := ParseCondition(condition.String())
		if again != condition || condition.Column == "" || condition.Input == "" {
			t.Fatalf("%q is %#v, which prints as %s and is then %#v, %v", text, condition, condition, again, err)
		}

		file := checkAgainstScan(t, condition.Operator, data[:min(len(data), 128)])
		place := int(at) % len(file)
		if _, _, err := decode(file[:place]); err == nil {
			t.Fatalf("a file cut at byte %d is taken", place)
		}
		file[place] ^= flip
		if _, _, err := decode(file); (err == nil) != (flip == 0) {
			t.Fatalf("with byte %d changed by %d, the error is %v", place, flip, err)
		}
	})
}

// checkAgainstScan makes a row of each two bytes, and returns the file of their cache.
func checkAgainstScan(t *testing.T, op Operator, data []byte) []byte {
	def := Definition{
		Match: []Condition{{"group", Equal, "group"}, {"size", op, "size"}}, Return: []string{"id"}, Multiple: MultipleAll,
	}
	pairs := slices.Collect(slices.Chunk(data[:len(data)&^1], 2))
	var rows []string
	for id, pair := range pairs {
		rows = append(rows, fmt.Sprintf("%d,%d,%d", pair[0]%4, int8(pair[1]), id))
	}
	columns := layout("group integer", "size numeric", "id integer")
	var file bytes.Buffer
	if err := must(NewStatic(def, columns, rowsOf(rows...))).encode(&file, label{}); err != nil {
		t.Fatal(err)
	}
	static, _, err := decode(file.Bytes())
	if err != nil {
		t.Fatal(err)
	}
	l := must(New(def, static.Layout(), columns, static))
	for i, probe := range pairs {
		var want []string
		for id, pair := range pairs {
			if pair[0]%4 == probe[0]%4 && holds(int8(pair[1]), op, int8(probe[1])) {
				want = append(want, fmt.Sprint(id))
			}
		}
		got := show(must(l.Match(parseRow(rows[i])))...)
		if joined := fmt.Sprint(want); got != cmp.Or(joined[1:len(joined)-1], "~") {
			t.Fatalf("%s %s: got %s, want %s of %q", op, rows[i], got, want, rows)
		}
	}
	return file.Bytes()
}

func holds(a int8, op Operator, b int8) bool {
	return map[Operator]bool{"=": a == b, "!=": a != b, "<": a < b, "<=": a <= b, ">": a > b, ">=": a >= b}[op]
}
