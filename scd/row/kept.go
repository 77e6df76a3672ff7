package row

import (
	"bytes"
	"regexp"
	"slices"
)

// respelt lists types that PostgreSQL stores whole, but prints in a way of their own.
var respelt = []string{
	"bit", "bit varying", "bytea", "cidr", "geography", "geometry", "inet", "jsonpath",
	"macaddr", "macaddr8", "pg_lsn", "xml",
	"ean13", "isbn", "isbn13", "ismn", "ismn13", "issn", "issn13", "upc",
}

var wordOrNumber = regexp.MustCompile(`\pL+|-?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,3}\b)?`)

// Kept reports whether PostgreSQL kept all of a value of KindOther, given what
// Parse returned and what the server printed after it read that. Unless the type
// is known to lose nothing, each word and number that was written must still be there.
func (t *Type) Kept(written, printed Value) bool {
	if written.Equal(printed) || t.hasReader() {
		return true
	}
	family := t.family()
	if family.element != nil {
		family = family.element.family()
	}
	if slices.Contains(respelt, family.name) {
		return true
	}
	stored := map[string]bool{}
	for _, token := range wordOrNumber.FindAll(printed, -1) {
		stored[spellingAs(&anyNumeric, token)] = true
	}
	for _, token := range wordOrNumber.FindAll(written, -1) {
		// A float may be written with more of its own digits than are printed.
		found := slices.ContainsFunc(numberTypes, func(number *Type) bool {
			return stored[spellingAs(&anyNumeric, Value(spellingAs(number, token)))]
		})
		if !found {
			return false
		}
	}
	return true
}

var numberTypes = []*Type{&anyNumeric, {Kind: KindFloat, Size: 64}, {Kind: KindFloat, Size: 32}}

// spellingAs returns a number in the type's one spelling, and anything else in lower case.
func spellingAs(number *Type, token Value) string {
	parsed, err := number.Parse(nil, token, &Format{Decimal: "."})
	if err != nil {
		return string(bytes.ToLower(token))
	}
	return string(number.Canonical(parsed))
}
