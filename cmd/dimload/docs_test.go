package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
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

// allPages returns the paths of the manual's pages, the README and the changelog.
func allPages(t *testing.T) (paths []string) {
	t.Helper()
	for _, pattern := range []string{"docs/*.md", "docs/guides/*.md", "README.md", "CHANGELOG.md"} {
		matches, _ := filepath.Glob(filepath.Join(repository, pattern))
		if len(matches) == 0 {
			t.Fatalf("no page matches %s", pattern)
		}
		paths = append(paths, matches...)
	}
	return paths
}

// anchors returns the names by which GitHub links to a page's headings.
func anchors(page string) (names []string) {
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.+)$`).FindAllStringSubmatch(page, -1) {
		words := regexp.MustCompile(`[^\w -]`).ReplaceAllString(strings.ToLower(heading[1]), "")
		names = append(names, strings.ReplaceAll(words, " ", "-"))
	}
	return names
}

func TestTheIndexListsEveryPage(t *testing.T) {
	index := readPage(t, "docs/README.md")
	for _, path := range allPages(t) {
		page, _ := filepath.Rel(filepath.Join(repository, "docs"), path)
		if filepath.Base(page) != "README.md" && !strings.Contains(index, "("+filepath.ToSlash(page)+")") {
			t.Errorf("docs/README.md lacks %s", page)
		}
	}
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
	for _, path := range allPages(t) {
		page, _ := filepath.Rel(repository, path)
		for _, example := range codeBlocks(t, page, "yaml") {
			for _, variable := range regexp.MustCompile(`\$\{(\w+)\}`).FindAllStringSubmatch(example, -1) {
				t.Setenv(variable[1], "postgres://warehouse.example.com/db")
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
	if err != nil {
		t.Fatal(err)
	}
	for _, page := range allPages(t) {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		for _, link := range regexp.MustCompile(`\]\(([^:#)]*)(?:#([^)]+))?\)`).FindAllStringSubmatch(string(text), -1) {
			linked := page
			if link[1] != "" {
				linked = filepath.Join(filepath.Dir(page), link[1])
			}
			content, err := os.ReadFile(linked)
			if err != nil || link[2] != "" && !slices.Contains(anchors(string(content)), link[2]) {
				t.Errorf("%s: %s leads nowhere", page, link[0])
			}
		}
		for _, name := range regexp.MustCompile("`(Test\\w+)`").FindAllSubmatch(text, -1) {
			if !strings.Contains(tests.String(), "func "+string(name[1])+"(") {
				t.Errorf("%s names %s, which is no test", page, name[1])
			}
		}
	}
}
