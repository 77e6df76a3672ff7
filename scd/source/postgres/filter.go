package postgres

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/dimload/dimload/scd/row"
)

// filterToken matches a comment, a string, a quoted name, a number, or a word with any cast before and bracket after it.
var filterToken = regexp.MustCompile(`--.*|'(?:[^']|'')*'|"(?:[^"]|"")*"\s*\(?|\d[\d.]*|(?:::\s*)?[\pL_][\pL\d_$]*\s*\(?`)

// filterWords are the keywords that bring nothing into a condition from outside its row.
var filterWords = strings.Fields(`and or not is null true false unknown in between like ilike similar to escape distinct from
	case when then else end coalesce nullif greatest least any all array isnull notnull date timestamp timestamptz interval`)

// clockWords are the spellings of a time that depend on when they are read.
var clockWords = regexp.MustCompile(`(?i)\b(now|today|tomorrow|yesterday)\b`)

// isImmutable reports whether a filter is sure to depend on nothing but its row. The server says so only of
// an index, which a reader cannot make. So each word must be a column, a plain keyword or an immutable function.
// The function must be built in, since any other can be replaced.
func isImmutable(ctx context.Context, tx pgx.Tx, filter string, columns []row.Column) (immutable bool, err error) {
	functions, plain := calledFunctions(filter, columns)
	if !plain || len(functions) == 0 {
		return plain, nil
	}
	err = tx.QueryRow(ctx, `select bool_and(coalesce(
			(select bool_and(provolatile = 'i' and pronamespace = 'pg_catalog'::regnamespace) from pg_proc where proname = name), false))
		from unnest($1::text[]) name`, functions).Scan(&immutable)
	return immutable, err
}

// calledFunctions lists the functions in a filter, and reports whether all else in it is plain.
func calledFunctions(filter string, columns []row.Column) (functions []string, plain bool) {
	// These can hide where a string or a comment ends.
	if strings.ContainsAny(filter, `\$`) || strings.Contains(filter, "/*") {
		return nil, false
	}
	for _, token := range filterToken.FindAllString(filter, -1) {
		word, isCall := strings.CutSuffix(token, "(")
		word = strings.TrimSpace(word)
		name := strings.ToLower(word)
		if word[0] == '"' {
			name = strings.ReplaceAll(word[1:len(word)-1], `""`, `"`)
		}
		isColumn := slices.ContainsFunc(columns, func(c row.Column) bool { return c.Name == name })
		switch {
		case word[0] == '\'' && clockWords.MatchString(word):
			return nil, false
		case strings.ContainsRune(`-':0123456789`, rune(word[0])), slices.Contains(filterWords, strings.ToLower(word)):
		case isCall:
			functions = append(functions, name)
		case !isColumn || name == "select" || name == "table" || strings.HasPrefix(name, "current_"):
			return nil, false
		}
	}
	return functions, true
}
