package infer

import (
	"cmp"
	_ "embed"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"text/template"

	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/source/file"
)

// Draft is a dimension that is yet to be written.
type Draft struct {
	*Profile
	// URL is written as it is, so it may be a ${NAME}. URLValue is its YAML, with an anchor or as an alias.
	URL, URLValue string
	// Name is the dimension's, and Store its table's, if that is another.
	Name, Store string
	// One of File, Table and Query is the source.
	File, Table, Query string
	// Settings has those that were given for the file.
	Settings file.Source
	// Hints adds the comments that a config needs only once.
	Hints bool
}

//go:embed draft.tmpl
var layout string

var plainWord = regexp.MustCompile(`^[\pL_][\pL\d_./-]*$`)

// quote writes text as a YAML value. YAML's escapes include Go's.
func quote(text string) string {
	if plainWord.MatchString(text) && !slices.Contains([]string{"null", "true", "false"}, strings.ToLower(text)) {
		return text
	}
	return strconv.Quote(text)
}

// templates are parsed on first use, since every command would otherwise wait for that.
var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"text":  func(text string) string { return quote(strings.ReplaceAll(text, "${", "$${")) },
		"quote": quote,
		"rows":  func(footer int) int { return max(footer, 0) },
	}).Parse(layout))
})

func render[T string | Draft](name string, data T) (string, error) {
	var out strings.Builder
	err := templates().ExecuteTemplate(&out, name, data)
	return out.String(), err
}

// Meta returns other names for the bookkeeping columns whose usual names the
// source has, by setting.
func (d Draft) Meta() map[string]string {
	taken := func(name string) bool {
		return slices.ContainsFunc(d.Columns, func(c Column) bool { return row.Name(c.Name) == row.Name(name) })
	}
	meta := map[string]string{}
	rename := func(setting, name string) {
		for meta[setting] = name; taken(meta[setting]); {
			meta[setting] = "dim_" + meta[setting]
		}
	}
	if taken("start_date") || taken("end_date") {
		rename("start", "valid_from")
		rename("end", "valid_to")
	}
	if taken("checksum") {
		rename("checksum", "row_checksum")
	}
	if taken(d.Name + "_key") {
		rename("surrogate_key", d.Name+"_version_key")
	}
	return meta
}

var dateInName = regexp.MustCompile(`\{date\}|\d{4}[-_.]?\d\d[-_.]?\d\d.*`)

// NameOf proposes a dimension's name for a file's, without its date and extension.
func NameOf(base string) string {
	base = strings.TrimSuffix(strings.ToLower(base), ".gz")
	if dot := strings.LastIndexByte(base, '.'); dot >= 0 {
		base = base[:dot]
	}
	name := cmp.Or(row.Name(dateInName.ReplaceAllString(base, "")), row.Name(base))
	if name = strings.TrimLeft(name, "0123456789_"); name == "" || name == "date" {
		return "records"
	}
	return shorten(name)
}

// shorten cuts a name, since PostgreSQL's 63 bytes must hold the names of the indexes too.
func shorten(name string) string {
	return strings.TrimRight(strings.ToValidUTF8(name[:min(len(name), 40)], ""), "_")
}
