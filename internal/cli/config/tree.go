package config

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// A node is a YAML value with its aliases, merges and ${NAME} resolved. Scalars
// stay as they were written: the YAML library's own decoder would read
// `equals: 007` as 7, and forget the lines.
type node struct {
	kind kind
	line int
	// name is the node's key in its mapping, or its position in its list.
	name string
	text string
	// unset says why the environment could not complete text.
	unset    string
	children []*node
	// inner counts the nodes within this one.
	inner int
}

// kind is a node's shape, as messages call it.
type kind string

const (
	kindNull    kind = "nothing"
	kindScalar  kind = "a single value"
	kindList    kind = "a list"
	kindMapping kind = "`name: value` settings"
)

func (n *node) child(name string) *node {
	if i := slices.IndexFunc(n.children, func(c *node) bool { return c.name == name }); i >= 0 {
		return n.children[i]
	}
	return nil
}

func (n *node) add(child *node) {
	n.children = append(n.children, child)
	n.inner += 1 + child.inner
}

func parseTree(file string, data []byte) (*node, error) {
	if len(data) > maxBytes {
		return nil, &Error{File: file, Err: errTooLarge}
	}
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, &Error{File: file, Err: err}
	}
	text := strings.ReplaceAll(string(data), "\r\n", "\n")
	tokens := lexer.Tokenize(text)
	if err := checkLimits(file, tokens); err != nil {
		return nil, err
	}
	parsed, err := parser.Parse(tokens, 0)
	if err != nil {
		return nil, syntaxError(file, text, err)
	}
	b := &builder{file: file, anchors: map[string]node{}}
	root := &node{kind: kindNull}
	for _, doc := range parsed.Docs {
		if doc.Body == nil || doc.Body.Type() == ast.DirectiveType {
			continue
		}
		if root.kind != kindNull {
			return nil, b.errorf(doc.Body, "a second YAML document begins; remove the --- above it")
		}
		*root, err = b.build(doc.Body)
		if err != nil {
			return nil, err
		}
	}
	return root, nil
}

// syntaxError leaves out the library's excerpt of the file, which may hold a password.
func syntaxError(file, text string, err error) error {
	syntax, ok := errors.AsType[yaml.Error](err)
	if !ok || syntax.GetToken() == nil {
		return &Error{File: file, Err: errors.New("it is not valid YAML")}
	}
	line, advice := syntax.GetToken().Position.Line, "check the indentation and the quotes"
	lines := strings.Split(text, "\n")
	if line >= 1 && line <= len(lines) && bracedInFlow.MatchString(lines[line-1]) {
		advice = "inside { } or [ ], put a value that has ${NAME} or {date} in quotes"
	}
	return &Error{File: file, Line: line, Err: fmt.Errorf("not valid YAML: %s; %s", syntax.GetMessage(), advice)}
}

var bracedInFlow = regexp.MustCompile(`[{\[].*\{\w+\}`)

// A builder turns the parser's syntax tree into nodes.
type builder struct {
	file    string
	anchors map[string]node
	// aliased counts the nodes that aliases have repeated.
	aliased int
}

func (b *builder) errorf(at ast.Node, format string, args ...any) error {
	return &Error{File: b.file, Line: at.GetToken().Position.Line, Err: fmt.Errorf(format, args...)}
}

func (b *builder) build(syntax ast.Node) (node, error) {
	line := syntax.GetToken().Position.Line
	switch s := syntax.(type) {
	case *ast.NullNode:
		if s.Token.Type == token.ImplicitNullType {
			return node{kind: kindNull, line: line}, nil
		}
		return node{kind: kindNull, line: line, text: s.Token.Value}, nil
	case *ast.AnchorNode:
		n, err := b.build(s.Value)
		b.anchors[s.Name.GetToken().Value] = n
		return n, err
	case *ast.AliasNode:
		name := s.Value.GetToken().Value
		n, ok := b.anchors[name]
		if !ok {
			return n, b.errorf(s, "*%s has no anchor; write &%[1]s above it", name)
		}
		b.aliased += n.inner
		if b.aliased > maxValues {
			return n, b.errorf(s, "%w", errValues)
		}
		return n, nil
	case *ast.TagNode:
		if !strings.HasPrefix(s.Start.Value, "!!") {
			return node{}, b.errorf(s, "YAML reads a leading ! as a tag; put the value in quotes")
		}
		return b.build(s.Value)
	case *ast.LiteralNode:
		return scalar(s.Value.Value, line), nil
	case *ast.StringNode:
		return scalar(s.Value, line), nil
	case *ast.SequenceNode:
		return b.list(s)
	case ast.MapNode:
		return b.mapping(s.MapRange(), line)
	}
	return scalar(syntax.GetToken().Value, line), nil
}

func (b *builder) list(s *ast.SequenceNode) (node, error) {
	list := node{kind: kindList, line: s.GetToken().Position.Line}
	for i, value := range s.Values {
		item, err := b.build(value)
		if err != nil {
			return list, err
		}
		item.name = fmt.Sprint(i)
		list.add(&item)
	}
	return list, nil
}

// mapping lets a mapping's own keys win over merged ones, wherever << stands,
// and an earlier merged mapping over a later one.
func (b *builder) mapping(entries *ast.MapNodeIter, line int) (node, error) {
	mapping := node{kind: kindMapping, line: line}
	lines := map[string]int{} // of the names that are set
	var merged []*node
	for entries.Next() {
		key := entries.Key()
		value, err := b.build(entries.Value())
		switch {
		case err != nil:
			return mapping, err
		case !key.IsMergeKey():
			value.name, value.line = key.GetToken().Value, key.GetToken().Position.Line
			if first, set := lines[value.name]; set {
				return mapping, b.errorf(key, "%s is already set on line %d; remove one", value.name, first)
			}
			lines[value.name] = value.line
			mapping.add(&value)
			continue
		case value.kind == kindList:
			merged = append(merged, value.children...)
		default:
			merged = append(merged, &value)
		}
		if slices.ContainsFunc(merged, func(n *node) bool { return n.kind != kindMapping }) {
			return mapping, b.errorf(key, "<< takes an alias of settings, such as *defaults, or a list of them")
		}
	}
	for _, from := range merged {
		for _, setting := range from.children {
			if _, set := lines[setting.name]; !set {
				lines[setting.name] = setting.line
				mapping.add(setting)
			}
		}
	}
	return mapping, nil
}
