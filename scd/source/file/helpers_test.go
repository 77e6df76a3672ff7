package file_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	_ "time/tzdata"

	"github.com/dimload/dimload/scd/source"
	"github.com/dimload/dimload/scd/source/file"
)

var byID = source.Request{Key: [][]string{{"id"}}}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func write(t testing.TB, dir, name, content string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600)); err != nil {
		t.Fatal(err)
	}
	return path
}

func gzipped(content string) string {
	var packed bytes.Buffer
	w := must(gzip.NewWriterLevel(&packed, 2))
	must(io.WriteString(w, content))
	must(0, w.Close())
	return packed.String()
}

// dump returns a source's names and rows, one a line, with cells joined by "|"
// and NULL as "~". Bad rows and the error, if any, are lines too.
func dump(t testing.TB, s source.Source, req source.Request) string {
	t.Helper()
	r, err := s.Open(t.Context(), req)
	if err != nil {
		return "error: " + err.Error()
	}
	defer r.Close()
	var cells []string
	for _, c := range r.Info().Columns {
		cells = append(cells, c.Name)
	}
	lines := []string{strings.Join(cells, "|")}
	for {
		values, err := r.Next()
		bad, isBad := errors.AsType[*source.BadRow](err)
		switch {
		case isBad:
			lines = append(lines, fmt.Sprintf("bad %d %s: %s", r.Line(), bad.Column, bad.Reason))
			continue
		case errors.Is(err, io.EOF):
			return strings.Join(lines, "\n")
		case err != nil:
			return strings.Join(append(lines, "error: "+err.Error()), "\n")
		}
		for i, v := range values {
			if cells[i] = string(v); v == nil {
				cells[i] = "~"
			}
		}
		lines = append(lines, strings.Join(cells, "|"))
	}
}

// expect checks the dump of a file named s.Path with the given content. In want,
// "…" stands for the rest of a line or any part of it.
func expect(t *testing.T, s file.Source, req source.Request, content, want string) {
	t.Helper()
	s.Path = write(t, t.TempDir(), s.Path, content)
	if got := dump(t, s, req); !matches(got, want) {
		t.Errorf("%.200q gave\n%.1000s\nwant\n%.1000s", content, got, want)
	}
}

func matches(got, want string) bool {
	head, tail, wild := strings.Cut(want, "…")
	got, ok := strings.CutPrefix(got, head)
	if !ok || !wild {
		return ok && got == ""
	}
	for i := 0; ; i++ {
		if matches(got[i:], tail) {
			return true
		}
		if i == len(got) || got[i] == '\n' {
			return false
		}
	}
}
