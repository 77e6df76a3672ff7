package dynlookup

import (
	"fmt"
	"regexp"
	"strings"
)

// Operator compares a lookup column, on its left, with an input column.
type Operator string

// The operators. Equal matches NULL with NULL; under the others NULL matches nothing.
const (
	Equal        Operator = "="
	NotEqual     Operator = "!="
	Less         Operator = "<"
	LessEqual    Operator = "<="
	Greater      Operator = ">"
	GreaterEqual Operator = ">="
)

// holds reports whether the operator is true of two values that compare as order says.
func (op Operator) holds(order int) bool {
	switch op {
	case Equal:
		return order == 0
	case NotEqual:
		return order != 0
	case Less:
		return order < 0
	case LessEqual:
		return order <= 0
	case Greater:
		return order > 0
	default:
		return order >= 0
	}
}

// Ordering reports whether the operator needs its values to have an order.
func (op Operator) Ordering() bool { return op != Equal && op != NotEqual }

// Condition is one comparison that a matching row must pass.
type Condition struct {
	// Column is in the lookup's source, and Input in the rows that are looked up.
	Column   string
	Operator Operator
	Input    string
}

const conditionName = `\s*("(?:[^"]|"")+"|[^\s"'=<>!](?:[^"'=<>!]*[^\s"'=<>!])?)\s*`

var conditionSyntax = regexp.MustCompile(`^` + conditionName + `(=|!=|<>|<=?|>=?)` + conditionName + `$`)

// ParseCondition reads a condition such as "low <= salary": a lookup column, an
// operator and an input column. A name that holds an operator or a quote goes in
// double quotes, as in SQL.
func ParseCondition(text string) (Condition, error) {
	parts := conditionSyntax.FindStringSubmatch(text)
	if parts == nil {
		return Condition{}, fmt.Errorf("%q is not a condition; "+
			"write a lookup column, one of = != < <= > >=, and an input column, as in: low <= salary", text)
	}
	unquote := func(name string) string {
		if name[0] != '"' {
			return name
		}
		return strings.ReplaceAll(name[1:len(name)-1], `""`, `"`)
	}
	return Condition{unquote(parts[1]), Operator(strings.Replace(parts[2], "<>", "!=", 1)), unquote(parts[3])}, nil
}

// MustConditions is ParseCondition for literals. It panics on an error.
func MustConditions(texts ...string) []Condition {
	conditions := make([]Condition, len(texts))
	for i, text := range texts {
		var err error
		if conditions[i], err = ParseCondition(text); err != nil {
			panic(err)
		}
	}
	return conditions
}

// String returns the condition as ParseCondition reads it.
func (c Condition) String() string {
	quote := func(name string) string {
		if strings.ContainsAny(name, `"'=<>!`) || name != strings.TrimSpace(name) {
			return `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
		}
		return name
	}
	return quote(c.Column) + " " + string(c.Operator) + " " + quote(c.Input)
}
