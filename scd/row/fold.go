package row

import (
	"regexp"
	"strings"
)

var wordGap = regexp.MustCompile(`([\pL\pN\pM])[\s\pZ_-]+`)

// FoldName makes one text of the spellings of a name that differ only in letter
// case and in what joins their words. Unlike [Name], it keeps signs.
func FoldName(written string) string {
	return wordGap.ReplaceAllString(strings.ToLower(strings.TrimSpace(written)), "${1}_")
}
