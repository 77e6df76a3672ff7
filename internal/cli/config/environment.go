package config

import (
	"cmp"
	"fmt"
	"os"
	"regexp"
	"strings"
)

// A default may hold one pair of braces of its own, as {date} and ${OTHER} have.
var variable = regexp.MustCompile(`\$\$\{|\$\{(?:[^{}]|\{[^{}]*\})*\}|\$\{[^}]*\}`)

// scalar expands ${NAME} and ${NAME:-default} after parsing, so that no variable
// can change the file's structure. $${ is a literal ${.
func scalar(written string, line int) node {
	n := node{kind: kindScalar, line: line}
	n.text = variable.ReplaceAllStringFunc(written, func(match string) string {
		if match == "$${" {
			return "${"
		}
		value, problem := expand(match[2:len(match)-1], match == written)
		n.unset = cmp.Or(n.unset, problem)
		return value
	})
	return n
}

// expand returns the value of what stands between ${ and }, or says why there is none.
// whole means that it is all of a setting.
func expand(reference string, whole bool) (value, problem string) {
	// What follows a colon may be a password, so no message quotes it.
	name, rest, hasColon := strings.Cut(reference, ":")
	fallback, hasDefault := strings.CutPrefix(rest, "-")
	value, set := os.LookupEnv(name)
	switch {
	case hasColon && !hasDefault:
		return "", fmt.Sprintf("after ${%s comes either } or a default, as in ${%[1]s:-default}", name)
	case hasDefault && value == "":
		inner := scalar(fallback, 0)
		return inner.text, inner.unset
	case !set:
		return "", fmt.Sprintf("the environment variable %s is not set", name)
	case value == "" && whole:
		// An empty setting would silently mean its default, such as another table.
		return "", fmt.Sprintf("the environment variable %s is empty", name)
	}
	return value, ""
}
