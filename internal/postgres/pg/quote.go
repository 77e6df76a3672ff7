package pg

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/jackc/pgx/v5"
)

// MaxName is the longest identifier in bytes. PostgreSQL cuts longer ones silently.
const MaxName = 63

// Quote returns a name, or a qualified name given in parts, as an SQL identifier.
func Quote(parts ...string) string { return pgx.Identifier(parts).Sanitize() }

// Literal returns text as an SQL string, for statements that take no parameters.
func Literal(text string) string {
	quoted := "'" + strings.ReplaceAll(text, "'", "''") + "'"
	if strings.Contains(text, `\`) {
		return "E" + strings.ReplaceAll(quoted, `\`, `\\`)
	}
	return quoted
}

var tableSyntax = regexp.MustCompile(`^(?:("(?:[^"]|"")+"|[^."]+)\.)?("(?:[^"]|"")+"|[^."]+)$`)

// SplitTable reads "table" or "schema.table". Double quotes around a part allow
// dots in it. Letter case is kept.
func SplitTable(name string) (schema, table string, err error) {
	parts := tableSyntax.FindStringSubmatch(name)
	if parts == nil {
		return "", "", fmt.Errorf("%q is not a table name; write table or schema.table", name)
	}
	for i := 1; i <= 2; i++ {
		if strings.HasPrefix(parts[i], `"`) {
			parts[i] = strings.ReplaceAll(parts[i][1:len(parts[i])-1], `""`, `"`)
		}
		if len(parts[i]) > MaxName {
			return "", "", fmt.Errorf("the name %q is longer than PostgreSQL's %d bytes; shorten it", parts[i], MaxName)
		}
	}
	return parts[1], parts[2], nil
}
