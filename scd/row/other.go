package row

import (
	"bytes"
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// family is what Go knows of a type of KindOther.
type family struct {
	// name is the type without its schema and its modifier, such as "time with time zone".
	name string
	// element is the type of an array's elements or of a range's bounds.
	element *Type
	array   bool
}

var (
	families sync.Map // by Type

	typeModifier = regexp.MustCompile(`\(.*\)`)

	rangeElements = map[string]string{
		"int4": "integer", "int8": "bigint", "num": "numeric", "date": "date", "ts": "timestamp", "tstz": "timestamptz",
	}
)

func (t *Type) family() *family {
	stored, ok := families.Load(*t)
	if !ok {
		stored, _ = families.LoadOrStore(*t, newFamily(*t))
	}
	return stored.(*family)
}

func newFamily(t Type) *family {
	f := &family{name: typeModifier.ReplaceAllString(t.Name, "")}
	f.name = f.name[strings.LastIndexByte(f.name, '.')+1:]
	elementName, isArray := strings.CutSuffix(t.Name, "[]")
	if !isArray {
		prefix, isRange := strings.CutSuffix(t.Name, "range")
		elementName = rangeElements[strings.TrimSuffix(prefix, "multi")]
		if !isRange {
			elementName = ""
		}
	}
	element, err := ParseType(elementName)
	if err == nil {
		element.ASCIICase = t.ASCIICase
		f.element, f.array = &element, isArray
	}
	if strings.HasPrefix(f.name, "interval") && !isArray {
		f.name = "interval"
	}
	return f
}

// otherReader appends a value so that PostgreSQL reads exactly what was meant, or refuses it.
type otherReader func(t *Type, dst, text []byte, f *Format) ([]byte, error)

// otherReaders has the types whose input PostgreSQL would round, cut or guess at.
var otherReaders = map[string]otherReader{
	"money":                  (*Type).appendMoney,
	"time without time zone": (*Type).appendTimeOfDay,
	"time with time zone":    (*Type).appendTimeOfDay,
	"interval":               (*Type).appendInterval,
	"name":                   (*Type).appendName,
	`"char"`:                 (*Type).appendByte,
	"jsonb":                  (*Type).appendJSON,
}

func (t *Type) appendOther(dst, text []byte, f *Format) ([]byte, error) {
	if err := checkText(text); err != nil {
		return dst, err
	}
	family := t.family()
	read := otherReaders[family.name]
	if read != nil {
		return read(t, dst, text, f)
	}
	if !t.hasReader() {
		return append(dst, text...), nil
	}
	// The comma stands between elements, so it cannot be a decimal separator there.
	inner := Format{Date: f.Date, Decimal: ".", Zone: f.Zone}
	return family.mapElements(dst, text, func(element Value) (Value, error) {
		return family.element.Parse([]byte{}, element, &inner)
	})
}

// hasReader reports whether Parse checks that the type holds all of a value.
func (t *Type) hasReader() bool {
	if t.Kind != KindOther {
		return true
	}
	family := t.family()
	return otherReaders[family.name] != nil || family.element != nil && family.element.hasReader()
}

// money has the digits that PostgreSQL's type has under lc_monetary C.
var money = Type{Name: "money", Kind: KindNumeric, Size: 19, Scale: 2}

func (t *Type) appendMoney(dst, text []byte, f *Format) ([]byte, error) {
	text = tidy(text)
	// PostgreSQL prints a dollar sign after the minus.
	sign, amount, found := bytes.Cut(text, []byte("$"))
	if found && slices.Contains([]string{"", "-", "+", "("}, string(sign)) {
		text = append(bytes.Clone(sign), amount...)
	}
	if special(text) != "" {
		return dst, errNumber
	}
	return money.appendNumeric(dst, text, f)
}

var errTimeOfDay = errors.New("not a time of day; write one such as 14:30:00 or 2:30 PM")

func (t *Type) appendTimeOfDay(dst, text []byte, f *Format) ([]byte, error) {
	var m moment
	err := m.readClock(bytes.Map(plainSpace, tidy(text)))
	endOfDay := m.hour == 24 && m.minute|m.second|m.micro == 0
	zoned := t.family().name == "time with time zone"
	switch {
	case errors.Is(err, errNanos):
		return dst, err
	case !m.hasClock || m.hour > 23 && !endOfDay || m.minute > 59 || m.second > 59:
		return dst, errTimeOfDay
	case err != nil:
		return dst, err
	case m.hasOffset && !zoned:
		return dst, fmt.Errorf("%s would lose the offset; give the column the type timetz", t.Name)
	case !m.hasOffset && zoned && f.zone() != time.UTC:
		return dst, fmt.Errorf("the offset of %s depends on the date; "+
			"write the time with one, such as +01:00", f.zone())
	}
	dst = fmt.Appendf(dst, "%02d:%02d:%02d", m.hour, m.minute, m.second)
	if m.micro != 0 {
		dst = trimZeros(fmt.Appendf(dst, ".%06d", m.micro))
	}
	if zoned {
		// PostgreSQL leaves out an offset's seconds and minutes where they are zero.
		offset := time.Unix(0, 0).In(time.FixedZone("", m.offset)).Format("-07:00:00")
		dst = append(dst, strings.TrimSuffix(strings.TrimSuffix(offset, ":00"), ":00")...)
	}
	return dst, nil
}

func (t *Type) appendName(dst, text []byte, _ *Format) ([]byte, error) {
	const longest = 63
	if len(text) > longest {
		return dst, fmt.Errorf("the text has %d bytes, and name holds %d; "+
			"give the column the type text", len(text), longest)
	}
	return append(dst, text...), nil
}

// oneByte matches what the type "char" prints: a byte past ASCII is written in octal.
var oneByte = regexp.MustCompile(`^([\x01-\x7f]?|\\[23][0-7][0-7])$`)

func (t *Type) appendByte(dst, text []byte, _ *Format) ([]byte, error) {
	if !oneByte.Match(text) {
		return dst, errors.New(`"char" holds one ASCII character; give the column the type text`)
	}
	return append(dst, text...), nil
}

func (t *Type) appendJSON(dst, text []byte, _ *Format) ([]byte, error) {
	value := jsontext.Value(text)
	if !value.IsValid() && value.IsValid(jsontext.AllowDuplicateNames(true)) {
		return dst, errors.New("an object has one name twice, and jsonb would drop a value; " +
			"give the column the type json")
	}
	return append(dst, text...), nil
}

// Unbounded returns a type of KindOther without its length, precision or fields.
func (t Type) Unbounded() Type {
	name, isArray := strings.CutSuffix(typeModifier.ReplaceAllString(t.Name, ""), "[]")
	switch {
	case strings.HasPrefix(name, "interval "):
		name = "interval"
	case name == "bit":
		name = "bit varying"
	case name == "character":
		name = "bpchar"
	}
	t.Name = name
	if isArray {
		t.Name += "[]"
	}
	return t
}

// IsTimeOfDay reports whether the type is a time without a zone. As PostgreSQL prints them, these sort as text.
func (t *Type) IsTimeOfDay() bool {
	return t.Kind == KindOther && t.family().name == "time without time zone"
}

var printedBytes = regexp.MustCompile(`^\\x([0-9a-f]{2})*$`)

// IsPrinted reports that a value which Parse returned is known to be spelt as PostgreSQL would print it.
func (t *Type) IsPrinted(v Value) bool {
	if t.Kind != KindOther {
		return true
	}
	switch t.family().name {
	case "citext", "name", "time without time zone", "time with time zone":
		return true
	case "interval":
		return len(v) < len("100000000 years") && printedInterval.Match(v) && intervalKey(v).Equal(v)
	case "bytea":
		return printedBytes.Match(v)
	case "inet":
		address, err := netip.ParseAddr(string(v))
		return err == nil && address.Is4()
	}
	return false
}
