package config

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/agext/levenshtein"
)

// Error is a fault in the config, or in the flags that stand in for it.
type Error struct {
	File string
	Line int
	// Setting is a path such as "dimensions.employees.key".
	Setting string
	Err     error
}

func (e *Error) Error() string {
	where := e.File
	if e.Line > 0 {
		where = fmt.Sprintf("%s, line %d", e.File, e.Line)
	}
	parts := slices.DeleteFunc([]string{where, e.Setting, e.Err.Error()}, func(part string) bool { return part == "" })
	return Redact(strings.Join(parts, ": "))
}

func (e *Error) Unwrap() error { return e.Err }

var (
	// One slash is enough: a URL that was taken for a path has lost the other.
	urlPassword     = regexp.MustCompile(`(\w:[/\\]+[^\s:/]*:)(\S*)@`)
	keywordPassword = regexp.MustCompile(`(?i)(password ?= ?)('(?:\\.|[^'])*'|[^\s&"]+)`)
)

// Redact hides the passwords of connection strings in a message, which may
// quote whatever a user put in the wrong place.
func Redact(message string) string {
	message = urlPassword.ReplaceAllStringFunc(message, func(url string) string {
		if strings.HasSuffix(url, "//user:password@") {
			return url // advice on how to write one
		}
		return urlPassword.ReplaceAllString(url, "${1}xxxxx@")
	})
	return keywordPassword.ReplaceAllString(message, "${1}xxxxx")
}

// suggest says what may have been meant by a name that is not among known.
func suggest(name string, known []string) string {
	if len(known) == 0 {
		return "the config has none"
	}
	distance := func(to string) int { return levenshtein.Distance(strings.ToLower(name), strings.ToLower(to), nil) }
	nearest := slices.MinFunc(known, func(a, b string) int { return distance(a) - distance(b) })
	if distance(nearest) <= max(2, len(nearest)/3) {
		return fmt.Sprintf("did you mean %s?", nearest)
	}
	return "the known ones are " + strings.Join(known, ", ")
}
