package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// TestReadmeCapture runs the README's example of capture. Only its last command is shown with its output.
func TestReadmeCapture(t *testing.T) {
	session := codeBlocks(t, "README.md", "console")[1]
	script, output := "env DIMLOAD_TARGET=\n", ""
	for _, step := range strings.Split("\n"+session, "\n$ ")[1:] {
		var line string
		line, output, _ = strings.Cut(step, "\n")
		script += "exec " + strings.ReplaceAll(line, `"`, `'`) + "\n"
	}
	script += fmt.Sprintf("cmp stdout output\n-- output --\n%s-- dimload.yaml --\n%s", output, codeBlocks(t, "README.md", "yaml")[0])
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "capture.txtar"), []byte(script), 0o644); err != nil {
		t.Fatal(err)
	}
	runScripts(t, dir)
}
