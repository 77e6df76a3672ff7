package infer

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"golang.org/x/text/width"

	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/source"
)

// codeName matches columns whose digits are labels, even if these have no
// leading zero: 1.10 is not version 1.1, and the next postcode may be 00501.
var codeName = regexp.MustCompile(
	`(^|_)(zip|zipcode|postcode|postal|phone|telephone|mobile|fax|version|ssn|isbn|ean|upc)(_|$)`)

var wholeFloat = regexp.MustCompile(`^(0|[1-9]\d{0,17})\.0$`)

// oddZone has an offset that no value has, so only timestamptz takes one.
var oddZone = time.FixedZone("", 1)

// reading is one way to read a column. It is dropped at the first value that it
// cannot take, or would harm.
type reading struct {
	name   string // of typ, as people write it
	typ    row.Type
	format row.Format
	// harmless says that a value which typ can read loses nothing by it.
	harmless func(r *reading, text, parsed []byte) bool
	// respelt means that two texts might be one value.
	respelt bool
	// grouped means that some number has spaces in it, and fractional that some has
	// decimals. Without those, 555 123 may be a code.
	grouped, fractional bool
}

type column struct {
	readings []*reading // the narrowest first
	filled   bool
	zeros    bool // some number has a leading zero
	// notFloats means that some value is not a whole number as pandas writes one: 7.0.
	notFloats bool
}

type typeFinder struct {
	columns []column // none for a database
	parsed  []byte
}

func newTypeFinder(info source.Info) *typeFinder {
	f := new(typeFinder)
	if info.Live {
		return f
	}
	dates, decimals := []string{"", "DD/MM/YYYY", "MM/DD/YYYY"}, []string{"", ".", ","}
	if info.Format.Date != "" {
		dates = []string{info.Format.Date}
	}
	if info.Format.Decimal != "" {
		decimals = []string{info.Format.Decimal}
	}
	var all []reading
	add := func(harmless func(*reading, []byte, []byte) bool, format row.Format, types ...string) {
		for _, name := range types {
			all = append(all, reading{name: name, typ: row.MustType(name), format: format, harmless: harmless})
		}
	}
	add(isTruth, row.Format{}, "boolean")
	add(isUUID, row.Format{}, "uuid")
	if info.Format.IsEpoch() {
		add(isEpochTime, row.Format{Date: info.Format.Date, Decimal: info.Format.Decimal}, "timestamptz")
	}
	for _, decimal := range decimals {
		add(isQuantity, row.Format{Decimal: decimal}, "bigint", "numeric")
	}
	for _, date := range dates {
		add(isTime, row.Format{Date: date, Zone: oddZone}, "date", "timestamp", "timestamptz")
	}
	f.columns = make([]column, len(info.Columns))
	for i, c := range info.Columns {
		for _, r := range all {
			isCode := codeName.MatchString(c.Name)
			isLabel := isCode || identifierName.MatchString(c.Name)
			if (!r.isNumber() || !isCode) && (!r.format.IsEpoch() || !isLabel) {
				f.columns[i].readings = append(f.columns[i].readings, &r)
			}
		}
	}
	return f
}

func (r *reading) isNumber() bool {
	return r.typ.Kind == row.KindInteger || r.typ.Kind == row.KindNumeric
}

func (r *reading) isTime() bool {
	return r.typ.IsTime()
}

// isTruth leaves out Y, N and NO, which may be codes, and 0 and 1.
func isTruth(_ *reading, text, _ []byte) bool { return len(text) >= len("true") && text[0] > '9' }

func isUUID(_ *reading, text, parsed []byte) bool { return len(text) == len(parsed) }

func hasLeadingZero(text []byte) bool { return len(text) > 1 && text[0] == '0' && isDigit(text[1]) }

// isQuantity leaves out what may be a code: 00501, +4712345678, 12E3
// and 10.100.200.255. It takes separators only under a setting that explains them.
func isQuantity(r *reading, text, _ []byte) bool {
	if bytes.ContainsFunc(text, func(c rune) bool { return c == ' ' || c == '\'' || c > unicode.MaxASCII }) {
		folded := width.Fold.String(string(text))
		text = []byte(groupSigns.Replace(folded))
		r.grouped = r.grouped || len(text) < len(folded)
	}
	digits := bytes.TrimPrefix(bytes.TrimPrefix(text, []byte("-")), []byte("\u2212"))
	points, commas := 0, 0
	for i, c := range digits {
		switch {
		case isDigit(c):
		case i == 0 || i == len(digits)-1:
			return false
		case c == '.':
			points++
		case c == ',':
			commas++
		case c|0x20 == 'e' && (points+commas > 0 || digits[i+1] == '-' || digits[i+1] == '+'):
		case (c == '-' || c == '+') && digits[i-1]|0x20 == 'e':
		default:
			return false
		}
	}
	decimals := points
	switch r.format.Decimal {
	case "":
		if commas > 0 || points > 1 {
			return false
		}
	case ",":
		decimals = commas
	}
	r.fractional = r.fractional || decimals > 0
	// A column of 7.0 will hold 7.5 one day.
	return !hasLeadingZero(digits) && (points < 3 || commas > 0) && (decimals == 0 || r.typ.Kind == row.KindNumeric)
}

// isEpochTime leaves out the numbers that are too small to be a recent time, and
// so are more likely counts or amounts.
func isEpochTime(_ *reading, text, parsed []byte) bool {
	year := string(parsed[:4])
	return isDigit(text[0]) && bytes.IndexByte(text, '-') < 0 && year >= "1990" && year < "2100"
}

func isDigit(c byte) bool { return c-'0' < 10 }

// groupSigns stand between thousands whatever the decimal separator is.
var groupSigns = strings.NewReplacer(" ", "", "\u00a0", "", "\u202f", "", "\u2009", "", "'", "", "\u2019", "")

// isTime leaves out bare digits, and part numbers such as 1234-05-06.
func isTime(r *reading, text, parsed []byte) bool {
	if r.format.IsEpoch() && len(bytes.Trim(text, "-+.,0123456789eE")) == 0 && bytes.Count(text, []byte("-")) < 2 {
		return false // isEpochTime decides
	}
	return len(bytes.TrimLeft(text, "0123456789")) > 0 && parsed[4] == '-' &&
		(string(parsed[:4]) >= "1753" || string(parsed[:4]) == "0001") &&
		(r.typ.Kind != row.KindDate || bytes.IndexByte(text, ':') < 0)
}

func (f *typeFinder) add(values row.Row) {
	for i := range f.columns {
		c, text := &f.columns[i], values[i]
		if text == nil || len(c.readings) == 0 {
			continue
		}
		c.filled = true
		c.notFloats = c.notFloats || !wholeFloat.Match(text)
		c.zeros = c.zeros || hasLeadingZero(text) && len(bytes.TrimLeft(text, "0123456789")) == 0
		c.readings = slices.DeleteFunc(c.readings, func(r *reading) bool {
			var err error
			f.parsed, err = r.typ.Parse(f.parsed[:0], text, &r.format)
			if err != nil {
				return true
			}
			r.respelt = r.respelt || !bytes.Equal(r.typ.Canonical(f.parsed), text)
			return !r.harmless(r, text, f.parsed)
		})
	}
}

// evidence returns the one of two settings that some column needs, if no other
// column needs the opposite.
func (f *typeFinder) evidence(setting func(*reading) string, a, b string) string {
	var needsA, needsB bool
	for _, c := range f.columns {
		takes := func(value string) bool {
			return slices.ContainsFunc(c.readings, func(r *reading) bool { return setting(r) == value })
		}
		needsA, needsB = needsA || takes(a) && !takes(b), needsB || takes(b) && !takes(a)
	}
	switch {
	case needsA && !needsB:
		return a
	case needsB && !needsA:
		return b
	}
	return ""
}

// decide fills in the profile's format and types.
func (f *typeFinder) decide(p *Profile, key []int) {
	if p.Format.Date == "" {
		p.Format.Date = f.evidence(func(r *reading) string { return r.format.Date }, "DD/MM/YYYY", "MM/DD/YYYY")
	}
	if p.Format.Decimal == "" {
		p.Format.Decimal = f.evidence(func(r *reading) string { return r.format.Decimal }, ".", ",")
		// A point needs no setting, unless commas mark thousands beside it.
		if p.Format.Decimal == "." && !slices.ContainsFunc(f.columns, func(c column) bool {
			return len(c.readings) > 0 && c.readings[0].format.Decimal == "."
		}) {
			p.Format.Decimal = ""
		}
	}
	for i, c := range f.columns {
		p.Columns[i].Type, p.Columns[i].Note = c.decide(p.Format, slices.Contains(key, i))
	}
}

func (c column) decide(format row.Format, inKey bool) (typ, note string) {
	i := slices.IndexFunc(c.readings, func(r *reading) bool {
		return (!r.isNumber() || r.format.Decimal == format.Decimal) && (!r.isTime() || r.format.Date == format.Date)
	})
	switch {
	case !c.filled:
		return "text", "it has no values yet"
	case inKey && !c.notFloats && i >= 0 && c.readings[i].isNumber():
		return "bigint", ""
	case i >= 0 && inKey && c.readings[i].respelt:
		return "text", "the key was found unique as it is written"
	case i >= 0 && c.readings[i].grouped && !c.readings[i].fractional:
		return "text", "perhaps numbers with spaces between thousands; if so, set this type"
	case i >= 0:
		return c.readings[i].name, ""
	case c.zeros:
		return "text", "a number would lose its leading zeros"
	case slices.ContainsFunc(c.readings, (*reading).isTime):
		return "text", "perhaps dates; if so, set the source's date_format and this type"
	case slices.ContainsFunc(c.readings, (*reading).isNumber):
		return "text", "perhaps numbers; if so, set the source's decimal and this type"
	}
	return "text", ""
}
