// Package expression evaluates the expressions of derived columns and filters.
//
// The syntax is expr-lang's, and so is the parser. The evaluation is not: types
// are PostgreSQL's and are known before the first row, numbers are exact
// decimals, NULL spreads as in SQL, and nothing depends on the clock.
package expression

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser"

	"github.com/dimload/dimload/dynlookup"
	"github.com/dimload/dimload/scd/row"
)

// Env gives an expression its columns and lookups.
type Env struct {
	// Column returns a column by its name, which is "old.NAME" for a member.
	Column func(name string) (Operand, error)
	// Lookup returns the call of an unconnected lookup.
	Lookup func(name string, args []Operand) (Operand, error)
	// Zone is the zone of times that have none. Nil means UTC.
	Zone *time.Location
	// Cast, if set, reads text as the types that only PostgreSQL can.
	Cast dynlookup.Cast
}

// Expression is a parsed expression.
type Expression struct {
	tree *parser.Tree
	// Columns and Lookups are the names that it uses.
	Columns, Lookups []string
}

// Parse reads an expression, and checks all that does not depend on its columns.
func Parse(text string) (*Expression, error) {
	tree, err := parser.Parse(text)
	if err != nil {
		return nil, err
	}
	e := &Expression{tree: tree}
	_, err = e.Compile(Env{
		Column: func(name string) (Operand, error) {
			if !slices.Contains(e.Columns, name) {
				e.Columns = append(e.Columns, name)
			}
			return unknown, nil
		},
		Lookup: func(name string, _ []Operand) (Operand, error) {
			e.Lookups = append(e.Lookups, name)
			return unknown, nil
		},
	})
	return e, err
}

// Compile returns the expression as a function of a row. It reuses its buffers,
// so each goroutine compiles its own.
func (e *Expression) Compile(env Env) (Operand, error) {
	if env.Zone == nil {
		env.Zone = time.UTC
	}
	c := compiler{Env: env, source: e.tree.Source, runes: []rune(e.tree.Source.String())}
	return c.compile(e.tree.Node)
}

type compiler struct {
	Env
	source file.Source
	runes  []rune
	// unknowns counts the uses of columns and lookups whose type is not known.
	unknowns int
}

// compile points an error to the innermost node that has it.
func (c *compiler) compile(node ast.Node) (Operand, error) {
	before := c.unknowns
	o, err := c.node(node)
	if o.unknown {
		c.unknowns++
	}
	if c.unknowns > before {
		o = unknown
	}
	_, placed := errors.AsType[*file.Error](err)
	if err != nil && !placed {
		err = (&file.Error{Location: node.Location(), Message: err.Error(), Prev: err}).Bind(c.source)
	}
	return o, err
}

func (c *compiler) compileAll(nodes ...ast.Node) ([]Operand, error) {
	operands := make([]Operand, len(nodes))
	for i, node := range nodes {
		var err error
		if operands[i], err = c.compile(node); err != nil {
			return nil, err
		}
	}
	return operands, nil
}

func (c *compiler) node(node ast.Node) (Operand, error) {
	switch n := node.(type) {
	case *ast.NilNode:
		return Null, nil
	case *ast.BoolNode:
		return constant(boolean, truth(n.Value)), nil
	case *ast.IntegerNode:
		return constant(integer, row.Text(strconv.Itoa(n.Value))), nil
	case *ast.FloatNode:
		return c.decimal(n)
	case *ast.StringNode:
		o := constant(text, row.Text(n.Value))
		o.quoted, o.Format = true, &row.Format{Decimal: ".", Zone: c.Zone}
		return o, nil
	case *ast.IdentifierNode:
		if n.Value == "null" || n.Value == "NULL" {
			return Null, nil
		}
		return c.Column(n.Value)
	case *ast.MemberNode:
		return c.member(n)
	case *ast.UnaryNode:
		if n.Operator == "-" || n.Operator == "+" {
			return c.binary(n.Operator, &ast.IntegerNode{}, n.Node)
		}
		return c.call("not", n.Node)
	case *ast.BinaryNode:
		return c.binary(n.Operator, n.Left, n.Right)
	case *ast.ConditionalNode:
		return c.conditional(n)
	case *ast.SliceNode:
		return c.slice(n)
	case *ast.BuiltinNode:
		return c.call(n.Name, n.Arguments...)
	case *ast.CallNode:
		if name, ok := n.Callee.(*ast.IdentifierNode); ok {
			return c.call(name.Value, n.Arguments...)
		}
	}
	return Operand{}, errors.New("this has no meaning here; use columns, literals, operators and functions")
}

// decimal reads the literal's own digits, which the parser has rounded to a float.
func (c *compiler) decimal(n *ast.FloatNode) (Operand, error) {
	literal := string(c.runes[n.Location().From:n.Location().To])
	value, err := number.Parse(nil, row.Text(strings.ReplaceAll(literal, "_", "")), exact)
	return constant(number, value), err
}

// member handles $env["a name"], old.name and split(text, separator)[index].
func (c *compiler) member(n *ast.MemberNode) (Operand, error) {
	if parts, ok := n.Node.(*ast.BuiltinNode); ok && parts.Name == "split" {
		return c.call("split", append(slices.Clip(parts.Arguments), n.Property)...)
	}
	owner, isName := n.Node.(*ast.IdentifierNode)
	property, isText := n.Property.(*ast.StringNode)
	switch {
	case !isName || !isText:
		return Operand{}, errors.New("a value has no members; take part of a text with name[from:to]")
	case owner.Value == "$env":
		return c.Column(property.Value)
	}
	return c.Column(owner.Value + "." + property.Value)
}

func (c *compiler) slice(n *ast.SliceNode) (Operand, error) {
	args := []ast.Node{n.Node, n.From, n.To}
	if n.From == nil {
		args[1] = &ast.IntegerNode{}
	}
	if n.To == nil {
		args = args[:2]
	}
	return c.call("slice", args...)
}

func (c *compiler) lookup(args []ast.Node) (Operand, error) {
	if len(args) > 0 {
		if name, ok := args[0].(*ast.StringNode); ok {
			values, err := c.compileAll(args[1:]...)
			if err != nil {
				return Operand{}, err
			}
			return c.Lookup(name.Value, values)
		}
	}
	return Operand{}, errors.New(`lookup takes a lookup's name in quotes, then its inputs: lookup("grades", salary)`)
}
