package expression

import (
	"math/big"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/parser"
)

// FuzzExpression checks that a result is a valid value of its type, that it is
// the same each time, and that arithmetic agrees with math/big.
func FuzzExpression(f *testing.F) {
	for _, seed := range []string{
		`round(pay / n, 2) ** 2`, `name[1:n] ?? cell`, `born - n in [day, nil]`, `ok ? seen : "2024-01-01"`,
		`-(1.5 + pay) * 0x10 - n % 4`, `1e3 * 1_000.25 - 7.5 % -2`, `split(upper(name), "S")[0] + trim(code, "a")`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		operand, err := compile(text)
		if err != nil {
			return
		}
		value, err := operand.Eval(testRow)
		if err != nil || value == nil {
			return
		}
		first := string(value)
		if again, err := operand.Eval(testRow); err != nil || string(again) != first {
			t.Fatalf("%s gives %s, and then %s, %v", text, first, again, err)
		}
		// A literal may hold a NUL or invalid bytes, which the load then refuses.
		storable := utf8.ValidString(first) && !strings.Contains(first, "\x00")
		if _, err := operand.Type.Parse(nil, []byte(first), exact); err != nil && storable {
			t.Fatalf("%s gives %s, which is no %s: %v", text, first, operand.Type, err)
		}
		tree, _ := parser.Parse(text)
		want := rational(tree.Node, []rune(text))
		got, _ := new(big.Rat).SetString(first)
		if want != nil && (got == nil || got.Cmp(want) != 0) {
			t.Fatalf("%s gives %s, want %s", text, first, want.RatString())
		}
	})
}

// rational works out sums, products and remainders. It returns nil for anything else.
func rational(node ast.Node, source []rune) *big.Rat {
	switch n := node.(type) {
	case *ast.IntegerNode:
		return big.NewRat(int64(n.Value), 1)
	case *ast.FloatNode:
		digits := strings.ReplaceAll(string(source[n.Location().From:n.Location().To]), "_", "")
		value, _ := new(big.Rat).SetString(digits)
		return value
	case *ast.IdentifierNode:
		return map[string]*big.Rat{"n": big.NewRat(7, 1), "pay": big.NewRat(199, 10)}[n.Value]
	case *ast.UnaryNode:
		return rational(&ast.BinaryNode{Operator: n.Operator, Left: &ast.IntegerNode{}, Right: n.Node}, source)
	case *ast.BinaryNode:
		a, b := rational(n.Left, source), rational(n.Right, source)
		switch {
		case a == nil || b == nil:
		case n.Operator == "+":
			return a.Add(a, b)
		case n.Operator == "-":
			return a.Sub(a, b)
		case n.Operator == "*":
			return a.Mul(a, b)
		case n.Operator == "%" && b.Sign() != 0:
			quotient := new(big.Rat).Quo(a, b)
			quotient.SetInt(new(big.Int).Quo(quotient.Num(), quotient.Denom()))
			return a.Sub(a, quotient.Mul(quotient, b))
		}
	}
	return nil
}
