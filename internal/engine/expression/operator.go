package expression

import (
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/expr-lang/expr/ast"

	"github.com/dimload/dimload/scd/row"
)

func (c *compiler) binary(op string, left, right ast.Node) (Operand, error) {
	switch op {
	case "in":
		return c.in(left, right)
	case "matches":
		return c.matches(left, right)
	case "??":
		return c.call("coalesce", left, right)
	case "contains", "startsWith", "endsWith":
		return c.call(op, left, right)
	}
	pair, err := c.compileAll(left, right)
	if err != nil {
		return Operand{}, err
	}
	switch op {
	case "and", "&&":
		return c.logic(pair, no)
	case "or", "||":
		return c.logic(pair, yes)
	case "==", "!=":
		return c.equal(pair, op == "==")
	case "<", "<=", ">", ">=":
		return c.order(op, pair)
	}
	return c.arithmetic(op, pair)
}

// logic is SQL's AND or OR. decisive is the value that settles it.
func (c *compiler) logic(pair []Operand, decisive row.Value) (o Operand, err error) {
	for i := range pair {
		if pair[i], err = c.coerce(pair[i], boolean); err != nil {
			return o, fmt.Errorf("%w; texts are joined with +", err)
		}
	}
	return Operand{Type: boolean, Eval: func(r row.Row) (row.Value, error) {
		a, err := pair[0].Eval(r)
		if err != nil || a.Equal(decisive) {
			return a, err
		}
		b, err := pair[1].Eval(r)
		if a == nil && !b.Equal(decisive) {
			return nil, err
		}
		return b, err
	}}, nil
}

// compared unifies operands for a comparison, in which noon is no error beside a date.
func (c *compiler) compared(operands []Operand) (row.Type, error) {
	for i, o := range operands {
		if o.Type.Kind == row.KindDate {
			operands[i] = o.As(clock)
		}
	}
	return c.unify(operands)
}

// equal is never NULL: NULL equals NULL and nothing else.
func (c *compiler) equal(pair []Operand, want bool) (Operand, error) {
	t, err := c.compared(pair)
	return Operand{Type: boolean, Eval: func(r row.Row) (row.Value, error) {
		a, err := pair[0].Eval(r)
		if err != nil {
			return nil, err
		}
		b, err := pair[1].Eval(r)
		return truth(t.Equal(a, b) == want), err
	}}, err
}

// ordered is unify for operands whose order matters.
func ordered(operands []Operand, unify func([]Operand) (row.Type, error)) (row.Type, error) {
	t, err := unify(operands)
	switch {
	case err == nil && t.Kind == row.KindOther:
		err = fmt.Errorf("values of type %s have no order here; cast them in a query", t)
	case err == nil && t.Name == "" && hasUntyped(operands):
		err = errors.New("the values have no type, so they could be ordered as numbers, times or text; " +
			"give a column a type, or convert one with number(), date() or string()")
	}
	return t, err
}

func (c *compiler) order(op string, pair []Operand) (Operand, error) {
	t, err := ordered(pair, c.compared)
	return strict(boolean, pair, func(dst []byte, v row.Row) ([]byte, error) {
		order := t.Compare(v[0], v[1])
		holds := order < 0 && op[0] == '<' || order > 0 && op[0] == '>' || order == 0 && len(op) == 2
		return append(dst, truth(holds)...), nil
	}), err
}

func (c *compiler) in(value, list ast.Node) (Operand, error) {
	if span, ok := list.(*ast.BinaryNode); ok && span.Operator == ".." {
		from := &ast.BinaryNode{Operator: ">=", Left: value, Right: span.Left}
		to := &ast.BinaryNode{Operator: "<=", Left: value, Right: span.Right}
		return c.binary("and", from, to)
	}
	items, ok := list.(*ast.ArrayNode)
	if !ok {
		return Operand{}, errors.New(`in takes a list such as ["a", "b"], or a range such as 1..10`)
	}
	operands, err := c.compileAll(append([]ast.Node{value}, items.Nodes...)...)
	if err != nil {
		return Operand{}, err
	}
	t, err := c.compared(operands)
	return Operand{Type: boolean, Eval: func(r row.Row) (row.Value, error) {
		v, err := operands[0].Eval(r)
		for i := 1; i < len(operands) && err == nil; i++ {
			var item row.Value
			item, err = operands[i].Eval(r)
			if t.Equal(item, v) {
				return yes, err
			}
		}
		return no, err
	}}, err
}

func (c *compiler) matches(value, pattern ast.Node) (Operand, error) {
	literal, ok := pattern.(*ast.StringNode)
	if !ok {
		return Operand{}, errors.New("matches takes a regular expression in quotes")
	}
	re, err := regexp.Compile(literal.Value)
	if err != nil {
		return Operand{}, err
	}
	o, err := c.compile(value)
	if err != nil {
		return o, err
	}
	return c.apply("matches", test(func(v row.Row) bool { return re.Match(v[0]) }, text), []Operand{o})
}

// choice returns an operand whose value is that of one of the given ones.
func choice(t row.Type, from []Operand, eval func(row.Row) (row.Value, error)) Operand {
	o := Operand{Type: t, Eval: eval, null: !slices.ContainsFunc(from, func(o Operand) bool { return !o.null })}
	i := slices.IndexFunc(from, func(o Operand) bool { return o.Format != nil && !o.quoted })
	if i >= 0 {
		o.Format = from[i].Format
	}
	return o
}

func (c *compiler) conditional(n *ast.ConditionalNode) (Operand, error) {
	operands, err := c.compileAll(n.Cond, n.Exp1, n.Exp2)
	if err != nil {
		return Operand{}, err
	}
	holds, err := operands[0].Condition()
	if err != nil {
		return Operand{}, err
	}
	t, err := c.unify(operands[1:])
	return choice(t, operands[1:], func(r row.Row) (row.Value, error) {
		ok, err := holds(r)
		switch {
		case err != nil:
			return nil, err
		case ok:
			return operands[1].Eval(r)
		}
		return operands[2].Eval(r)
	}), err
}

func (c *compiler) coalesce(operands []Operand) (Operand, error) {
	t, err := c.unify(operands)
	return choice(t, operands, func(r row.Row) (v row.Value, err error) {
		for i := 0; i < len(operands) && v == nil && err == nil; i++ {
			v, err = operands[i].Eval(r)
		}
		return v, err
	}), err
}

// extreme is min, or with sign 1 max. Like SQL's LEAST, it passes over NULLs.
func (c *compiler) extreme(operands []Operand, sign int) (Operand, error) {
	t, err := ordered(operands, c.unify)
	return choice(t, operands, func(r row.Row) (best row.Value, _ error) {
		for i := range operands {
			v, err := operands[i].Eval(r)
			if err != nil {
				return nil, err
			}
			if v != nil && (best == nil || t.Compare(v, best)*sign > 0) {
				best = v
			}
		}
		return best, nil
	}), err
}
