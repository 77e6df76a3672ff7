package main

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/dimload/dimload/internal/testing/pgtest"
)

var rewriteGuides = flag.Bool("rewrite-guides", false, "write what the guides' commands print into the guides")

var (
	// fencedBlock matches a block's language, the file that it is if it has a title, and its text.
	fencedBlock = regexp.MustCompile("(?ms)^```(\\w+)(?: title=\"(.+?)\")?\n(.*?)^```$")
	// promptedCommand matches a command, with its indented further lines, at the start of a step.
	promptedCommand = regexp.MustCompile(`^(?:.*\\\n)*.*\n`)
	// unsteady matches what differs from one run to the next: lengths of time, and the clock's time.
	unsteady = regexp.MustCompile(`\d+\.\d+ s\b|"seconds":[\d.]+|\d{4}-\d\d-\d\d \d\d:\d\d:\d\d`)
)

// TestGuides does what the tutorial and each guide say, from top to bottom, in an empty folder and database.
// A block with a title is a file to write. Each command of a console block must print what stands under
// it, unless that is "...". It must fail if that has an error, and succeed if not.
func TestGuides(t *testing.T) {
	guides, err := filepath.Glob(filepath.Join(repository, "docs", "guides", "*.md"))
	if err != nil || len(guides) == 0 {
		t.Fatalf("found no guides: %v", err)
	}
	for _, path := range append(guides, filepath.Join(repository, "docs", "tutorial.md")) {
		t.Run(filepath.Base(path), func(t *testing.T) {
			t.Parallel()
			page, _ := filepath.Rel(repository, path)
			reader := guideReader{t: t, dir: t.TempDir(), target: pgtest.URL(t)}
			followed := fencedBlock.ReplaceAllStringFunc(readPage(t, page), reader.follow)
			if reader.commands == 0 {
				t.Error("it has no commands")
			}
			if !*rewriteGuides {
				return
			}
			if err := os.WriteFile(path, []byte(followed), 0o644); err != nil {
				t.Fatal(err)
			}
		})
	}
}

type guideReader struct {
	t           *testing.T
	dir, target string
	commands    int
}

// follow acts on a block, and returns it with what its commands printed.
func (r *guideReader) follow(block string) string {
	match := fencedBlock.FindStringSubmatch(block)
	language, file, text := match[1], match[2], match[3]
	if file != "" {
		// The test's own database stands in for the private server.
		text = strings.TrimPrefix(text, "target: local\n")
		if err := os.WriteFile(filepath.Join(r.dir, file), []byte(text), 0o644); err != nil {
			r.t.Fatal(err)
		}
	}
	if language != "console" {
		return block
	}
	followed := "```console\n"
	for _, step := range regexp.MustCompile(`(?m)^\$ `).Split(text, -1)[1:] {
		command := promptedCommand.FindString(step)
		followed += "$ " + command + r.run(command, step[len(command):])
	}
	return followed + "```"
}

// run returns the output that the guide should show.
func (r *guideReader) run(command, shown string) string {
	r.commands++
	if strings.HasSuffix(command, "\\\n") {
		r.t.Errorf("$ %slacks its next line", command)
	}
	shell := exec.Command("sh", "-c", command)
	shell.Dir, shell.Env = r.dir, append(os.Environ(), "DIMLOAD_TARGET="+r.target, "GORACE=atexit_sleep_ms=0")
	output, err := shell.CombinedOutput()
	printed := regexp.MustCompile(`(?m) +$`).ReplaceAllString(strings.TrimRight(string(output), "\n")+"\n", "")
	printed = strings.TrimPrefix(printed, "\n")
	showsFailure := regexp.MustCompile(`error: |: \d+ faults?\b`).MatchString(shown + printed)
	if failed := err != nil; failed != showsFailure {
		r.t.Errorf("$ %sended with %v:\n%s", command, err, printed)
	}
	if shown == "...\n" && err == nil || steady(printed) == steady(shown) {
		return shown
	}
	if !*rewriteGuides {
		r.t.Errorf("$ %sprints\n%sand the guide shows\n%s", command, printed, shown)
	}
	return printed
}

// steady also drops the padding of tables, which depends on the width of what is unsteady.
func steady(output string) string {
	return strings.Join(strings.Fields(unsteady.ReplaceAllString(output, "*")), " ")
}
