package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/dimload/dimload/internal/cli/config"
)

const repository = "../.."

// codeBlocks returns the fenced blocks of one language in a page.
func codeBlocks(t *testing.T, page, language string) []string {
	t.Helper()
	var blocks []string
	for _, match := range regexp.MustCompile("(?ms)^ *```"+language+"\n(.*?)^ *```").FindAllStringSubmatch(readPage(t, page), -1) {
		blocks = append(blocks, match[1])
	}
	return blocks
}

func readPage(t *testing.T, page string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(repository, page))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// TestReadmeFirstLoad turns the README's session into a script. A command that
// is shown with output must print exactly that.
func TestReadmeFirstLoad(t *testing.T) {
	exports := codeBlocks(t, "README.md", "csv")
	script, files := "env DIMLOAD_TARGET=\n", "-- staff.csv --\n"+exports[0]+"-- staff-feb.csv --\n"+exports[1]
	steps := strings.Split("\n"+codeBlocks(t, "README.md", "console")[0], "\n$ ")[1:]
	if len(steps) == 0 || len(steps) > 5 {
		t.Fatalf("the first load takes %d commands, want 1 to 5", len(steps))
	}
	for i, step := range steps {
		line, output, _ := strings.Cut(step, "\n")
		script += "exec " + strings.NewReplacer(`'`, `''`, `"`, `'`).Replace(line) + "\n"
		if output = strings.TrimSuffix(output, "\n"); output != "" {
			script += fmt.Sprintf("cmp stdout output%d\n", i)
			files += fmt.Sprintf("-- output%d --\n%s\n", i, output)
		}
	}
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "readme.txtar"), []byte(script+files), 0o644); err != nil {
		t.Fatal(err)
	}
	runScripts(t, dir)
}

func TestConfigExamplesAreValid(t *testing.T) {
	pages, err := filepath.Glob(filepath.Join(repository, "docs", "*.md"))
	if err != nil || len(pages) == 0 {
		t.Fatalf("found no pages: %v", err)
	}
	for _, path := range append(pages, filepath.Join(repository, "README.md")) {
		page, _ := filepath.Rel(repository, path)
		for _, example := range codeBlocks(t, page, "yaml") {
			for _, variable := range regexp.MustCompile(`\$\{(\w+)\}`).FindAllStringSubmatch(example, -1) {
				t.Setenv(variable[1], "postgres://example/db")
			}
			// An example is a whole config, or some settings of a dimension or of a source.
			indented := strings.ReplaceAll("\n"+example, "\n", "\n      ")
			whole := checkConfig(example)
			dimension := checkConfig("dimensions:\n  d:\n      <<: {source: {file: f.csv}, key: id}" + indented)
			source := checkConfig("dimensions:\n  d:\n    key: id\n    source:" + indented)
			if whole != nil && dimension != nil && source != nil {
				t.Errorf("%s:\n%s%v", page, example, errors.Join(whole, dimension, source))
			}
		}
	}
}

func checkConfig(text string) error {
	cfg, err := config.Parse(config.DefaultFile, []byte(text))
	if err == nil && len(cfg.JobNames()) > 0 {
		_, err = cfg.Jobs()
	}
	return err
}

func TestEveryCommandAndFlagIsDocumented(t *testing.T) {
	page := readPage(t, "docs/commands.md")
	for _, cmd := range new(app).rootCommand().Commands() {
		if !strings.Contains(page, "\n## "+cmd.Name()+"\n") || cmd.Example == "" {
			t.Errorf("%s needs a section in docs/commands.md, and an example in its help", cmd.Name())
		}
		check := func(flag *pflag.Flag) {
			if !regexp.MustCompile("--" + flag.Name + "[ `]").MatchString(page) {
				t.Errorf("docs/commands.md lacks --%s of %s", flag.Name, cmd.Name())
			}
		}
		cmd.LocalFlags().VisitAll(check)
		cmd.InheritedFlags().VisitAll(check)
	}
}

func TestDocsNameOnlyPagesAndTestsThatExist(t *testing.T) {
	var tests strings.Builder
	err := filepath.WalkDir(repository, func(path string, _ os.DirEntry, err error) error {
		if err == nil && strings.HasSuffix(path, "_test.go") {
			var code []byte
			code, err = os.ReadFile(path)
			tests.Write(code)
		}
		return err
	})
	pages, _ := filepath.Glob(filepath.Join(repository, "docs", "*.md"))
	if err != nil || len(pages) == 0 {
		t.Fatalf("found %d pages: %v", len(pages), err)
	}
	for _, page := range append(pages, filepath.Join(repository, "README.md")) {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		for _, link := range regexp.MustCompile(`\]\(([^:#)]+)[#)]`).FindAllSubmatch(text, -1) {
			if _, err := os.Stat(filepath.Join(filepath.Dir(page), string(link[1]))); err != nil {
				t.Errorf("%s: %v", page, err)
			}
		}
		for _, name := range regexp.MustCompile("`(Test\\w+)`").FindAllSubmatch(text, -1) {
			if !strings.Contains(tests.String(), "func "+string(name[1])+"(") {
				t.Errorf("%s names %s, which is no test", page, name[1])
			}
		}
	}
}
