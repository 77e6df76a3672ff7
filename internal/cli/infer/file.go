package infer

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/parser"

	"github.com/dimload/dimload/internal/cli/config"
)

// NewFile returns a config with the drafts' dimensions. The target is written as it is, so it may be a ${NAME}.
func NewFile(target string, drafts []Draft) (string, error) {
	head, err := render("head", target)
	if err != nil {
		return "", err
	}
	drafts = slices.Clone(drafts)
	drafts[0].Hints = true
	entries, err := renderAll(drafts, "")
	return head + indent(entries, "  "), err
}

// renderAll returns the drafts' entries, to stand after some text. Each URL is
// written once, with an anchor, unless that text has it so already.
func renderAll(drafts []Draft, before string) (string, error) {
	var entries []string
	for _, d := range drafts {
		if d.URL != "" {
			d.URLValue = anchored(quote(d.URL), before+strings.Join(entries, ""))
		}
		entry, err := render("dimension", d)
		if err != nil {
			return "", err
		}
		entries = append(entries, entry)
	}
	return strings.Join(entries, "\n"), nil
}

func anchored(value, before string) string {
	known := regexp.MustCompile(`(?m)^[^#\n]*&(\w+) ` + regexp.QuoteMeta(value) + `\s*$`).FindStringSubmatch(before)
	if known != nil {
		return "*" + known[1]
	}
	name := Unused("source_url", func(name string) bool { return strings.Contains(before, "&"+name) })
	return "&" + name + " " + value
}

// Unused returns a name, with a number after it if it is taken.
func Unused(wanted string, taken func(string) bool) string {
	name := wanted
	for n := 2; taken(name); n++ {
		name = fmt.Sprint(wanted, "_", n)
	}
	return name
}

var lineWithText = regexp.MustCompile(`(?m)^(.)`)

func indent(text, by string) string { return lineWithText.ReplaceAllString(text, by+"$1") }

// errLayout is for a config in which no place for more dimensions can be found.
var errLayout = errors.New("init cannot add to a config that is laid out like this one; " +
	"print the new dimensions with --config -, and paste them in")

// AddTo returns a config's text with the drafts' dimensions added. All that is there stays as it is, comments included.
func AddTo(text string, drafts []Draft) (string, error) {
	body, hasBOM := strings.CutPrefix(text, "\uFEFF")
	added, err := insert(strings.ReplaceAll(body, "\r\n", "\n"), drafts)
	if err != nil {
		return "", err
	}
	if strings.Contains(text, "\r\n") {
		added = strings.ReplaceAll(added, "\n", "\r\n")
	}
	if hasBOM {
		added = "\uFEFF" + added
	}
	before, beforeErr := config.Parse("", []byte(text))
	after, afterErr := config.Parse("", []byte(added))
	if cmp.Or(beforeErr, afterErr) != nil || len(after.Dimensions) != len(before.Dimensions)+len(drafts) {
		return "", errLayout
	}
	return added, nil
}

func insert(text string, drafts []Draft) (string, error) {
	if text != "" && !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	parsed, err := parser.ParseBytes([]byte(text), 0)
	if err != nil {
		return "", errLayout
	}
	var settings []*ast.MappingValueNode
	for _, doc := range parsed.Docs {
		if root, ok := doc.Body.(*ast.MappingNode); ok {
			settings = root.Values
		}
	}
	at := slices.IndexFunc(settings, func(s *ast.MappingValueNode) bool { return s.Key.GetToken().Value == "dimensions" })
	if at < 0 {
		entries, err := renderAll(drafts, text)
		return text + "\ndimensions:\n" + indent(entries, "  "), err
	}

	lines := strings.SplitAfter(text, "\n")
	margin := "  "
	if dimensions, ok := settings[at].Value.(*ast.MappingNode); ok {
		if dimensions.IsFlowStyle {
			return insertInBraces(lines, dimensions, drafts)
		}
		margin = strings.Repeat(" ", dimensions.Values[0].Key.GetToken().Position.Column-1)
	}
	end := len(lines)
	if at+1 < len(settings) {
		end = settings[at+1].Key.GetToken().Position.Line - 1
	}
	// The blank lines and comments before the next setting belong to that.
	for strings.TrimSpace(lines[end-1]) == "" || strings.HasPrefix(lines[end-1], "#") {
		end--
	}
	before := strings.Join(lines[:end], "")
	entries, err := renderAll(drafts, before)
	return before + "\n" + indent(entries, margin) + strings.Join(lines[end:], ""), err
}

// insertInBraces adds to dimensions that stand in { }, where entries can have neither lines of their own nor comments.
func insertInBraces(lines []string, dimensions *ast.MappingNode, drafts []Draft) (string, error) {
	entries, err := renderAll(drafts, "")
	if err != nil {
		return "", err
	}
	object, err := yaml.YAMLToJSON([]byte(entries))
	if err != nil {
		return "", err
	}
	members := strings.TrimSpace(string(object))
	members = members[1 : len(members)-1]
	if len(dimensions.Values) > 0 {
		members += ", "
	}
	brace := dimensions.Start.Position
	line := []rune(lines[brace.Line-1])
	if brace.Column > len(line) || line[brace.Column-1] != '{' {
		return "", errLayout
	}
	lines[brace.Line-1] = string(line[:brace.Column]) + members + string(line[brace.Column:])
	return strings.Join(lines, ""), nil
}
