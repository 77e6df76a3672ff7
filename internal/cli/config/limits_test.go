package config

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

func TestAConfigPastALimitIsRefused(t *testing.T) {
	numbered := func(count int, format string) string {
		var text strings.Builder
		for i := range count {
			fmt.Fprintf(&text, format, i, i+1)
		}
		return text.String()
	}
	const many = 100_000
	for name, test := range map[string]struct {
		text string
		want error
	}{
		"lists":        {"dimensions: " + strings.Repeat("[", many), errTooDeep},
		"mappings":     {"dimensions: " + strings.Repeat("{a: ", many), errTooDeep},
		"block lists":  {"x-a:\n" + strings.Repeat("- ", many) + "a", errTooDeep},
		"keys":         {strings.Repeat("? ", many) + "a", errTooDeep},
		"tags":         {"x-a: " + strings.Repeat("!!str ", 1000) + "a", errTooDeep},
		"entries":      {numbered(6000, "x-%d: %d\n"), errEntries},
		"items":        {"x-a: [" + strings.Repeat("a,", 6000) + "]", errEntries},
		"all entries":  {numbered(60, "x-%d: # %d\n"+strings.Repeat(" -\n", 1000)), errAllEntries},
		"a long name":  {strings.Repeat("a", 2000) + ": 1", errLongName},
		"aliases":      {"x-a: &a0 [a]\n" + numbered(40, "x-%[1]d: &a%[2]d [*a%[1]d, *a%[1]d]\n"), errValues},
		"size":         {strings.Repeat("#", maxBytes+1), errTooLarge},
		"a large one":  {"dimensions:\n" + numbered(1900, "  d%d:\n    key: &k%d [a, b]\n    source: {file: f}\n"), nil},
		"in one line":  {"dimensions: {" + numbered(300, "d%d: {key: &k%d [a], source: {file: f}}, ") + "}", nil},
		"quoted signs": {`target: "` + strings.Repeat("[", 1000) + `"`, nil},
	} {
		if _, err := Parse(DefaultFile, []byte(test.text)); !errors.Is(err, test.want) {
			t.Errorf("%s: got %.200v, want %v", name, err, test.want)
		}
	}
}

// FuzzParse checks that any text gives a config or a config error, and that
// any text in quotes, given by an alias and a merge, comes out as it went in.
func FuzzParse(f *testing.F) {
	f.Add("x-a: &a {key: [id], source: {file: f}}\ndimensions:\n  d:\n    <<: *a\n    table: !!str ${T}\n" +
		"    ? late\n    : |\n      splice\n")
	f.Add("dimensions:\n  d:\n    key: id\n    source:\n      - {file: f, header: 2, nulls: [NULL, '\\N']}\n" +
		"    columns: {v: {type: 'numeric(6,2)', from: [a, b]}}\n    max_rejects: 007\n")
	f.Fuzz(func(t *testing.T, text string) {
		c, err := Parse(DefaultFile, []byte(text))
		if err == nil {
			_, err = c.Jobs()
		}
		if _, ok := errors.AsType[*Error](err); err != nil && !ok {
			t.Fatalf("%v is not a config error", err)
		}
		if !utf8.ValidString(text) || len(text) > 10_000 || strings.ContainsFunc(text, unicode.IsControl) {
			return
		}
		quoted := strconv.Quote(strings.ReplaceAll(text, "${", "$${"))
		c = mustParse(t, "x-a: &a "+quoted+"\nx-b: &b {cache_dir: *a}\n<<: *b\n")
		equal(t, c.CacheDir, text)
	})
}
