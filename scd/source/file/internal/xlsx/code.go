package xlsx

import (
	"regexp"
	"strconv"
	"strings"
)

// A codeFormat shows a whole number as a code with leading zeros, as 00000-0000
// shows a postcode. The zeros and the signs between them are part of the value.
type codeFormat struct {
	// pattern is the text to show, with digitPlace where a digit goes. It is
	// empty if the numbers that meet the condition are no codes.
	pattern string
	// comparison is "" or one of < <= > >= = <>, by which a number must compare to bound.
	comparison string
	bound      float64
}

const (
	digitPlace = '\x00'
	// minCodeDigits is how many places a format needs for its other text to
	// be part of the code, and not a unit.
	minCodeDigits = 3
)

var (
	formatToken = regexp.MustCompile(`(?s)"[^"]*"|[\\_*].|\[[^\]]*\]|.`)
	condition   = regexp.MustCompile(`^\[(<=|>=|<>|<|>|=)(-?[\d.]+)\]$`)
)

// codeFormats reads the sections of a number format that a positive number may
// take, in order. It returns nil if none of them is a code's.
func codeFormats(format string) []codeFormat {
	var sections []codeFormat
	var tokens []string
	hasCode := false
	for _, token := range append(formatToken.FindAllString(format, -1), ";") {
		if token != ";" {
			tokens = append(tokens, token)
			continue
		}
		section := readSection(tokens)
		sections, tokens = append(sections, section), nil
		hasCode = hasCode || section.pattern != ""
		if section.comparison == "" {
			break
		}
	}
	if !hasCode {
		return nil
	}
	return sections
}

func readSection(tokens []string) (section codeFormat) {
	var pattern strings.Builder
	places, isCode := 0, true
	for _, token := range tokens {
		parts := condition.FindStringSubmatch(token)
		switch {
		case parts != nil:
			section.comparison = parts[1]
			section.bound, _ = strconv.ParseFloat(parts[2], 64) // Excel would not have saved another
		case token == "0", token == "#" && places > 0:
			pattern.WriteByte(digitPlace)
			places++
		case len(token) > 1 && strings.Contains("[_*", token[:1]): // a colour, a locale or padding
		case len(token) > 1 && token[0] == '"':
			pattern.WriteString(token[1 : len(token)-1])
		case len(token) > 1 && token[0] == '\\':
			pattern.WriteString(token[1:])
		case strings.ContainsAny(token, "#?.,%/@Ee\x00"): // a quantity
			isCode = false
		default:
			pattern.WriteString(token)
		}
	}
	switch {
	case !isCode || places < 2:
	case places < minCodeDigits || strings.ContainsAny(pattern.String(), "$€£¥"):
		section.pattern = strings.Repeat(string(digitPlace), places)
	default:
		section.pattern = strings.TrimSpace(pattern.String())
	}
	return section
}

func (c codeFormat) applies(digits []byte) bool {
	if c.comparison == "" {
		return true
	}
	v, _ := strconv.ParseFloat(string(digits), 64) // too many digits give infinity, which compares well
	return v < c.bound && strings.Contains(c.comparison, "<") ||
		v > c.bound && strings.Contains(c.comparison, ">") ||
		v == c.bound && strings.Contains(c.comparison, "=")
}

// appendCode appends a whole number's digits in the pattern. As in Excel, the
// first place takes the digits for which there is no other.
func (c codeFormat) appendCode(dst, digits []byte) []byte {
	places := strings.Count(c.pattern, string(digitPlace))
	for i := range len(c.pattern) {
		if c.pattern[i] != digitPlace {
			dst = append(dst, c.pattern[i])
			continue
		}
		places--
		if taken := len(digits) - places; taken > 0 {
			dst, digits = append(dst, digits[:taken]...), digits[taken:]
		} else {
			dst = append(dst, '0')
		}
	}
	return dst
}
