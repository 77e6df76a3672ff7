package row

import (
	"bytes"
	"regexp"
	"slices"
	"unicode"
)

// Equal reports whether two values are both NULL, or equal by the type's own =.
// They are spelt as PostgreSQL prints them.
func (t *Type) Equal(a, b Value) bool {
	return a.Equal(b) || t.EqualityKey(a).Equal(t.EqualityKey(b))
}

// EqualityKey returns the one value that stands for all that equal v by the
// type's own =, given v as PostgreSQL prints it. Keys and lookups match by it.
//
// It is [Type.Canonical] unless the type's = overlooks something that a reader
// sees: letter case in citext, 24:00:00 beside 1 day, or 1.0 beside 1 within
// jsonb, an array or a range.
func (t *Type) EqualityKey(v Value) Value {
	if t.Kind != KindOther || v == nil {
		return t.Canonical(v)
	}
	family := t.family()
	switch {
	case family.name == "citext":
		return t.lowerCase(v)
	case family.name == "interval":
		return intervalKey(v)
	case family.name == "jsonb":
		return jsonKey(v)
	case family.element == nil || !family.element.hasEqualSpellings():
		return v
	}
	key, err := family.mapElements(nil, v, func(element Value) (Value, error) {
		return family.element.EqualityKey(element), nil
	})
	if err != nil {
		return v
	}
	return key
}

// HasLooseEquality reports whether EqualityKey can differ from Canonical.
func (t *Type) HasLooseEquality() bool { return t.Kind == KindOther && t.hasEqualSpellings() }

// hasEqualSpellings reports whether PostgreSQL can print equal values of the type in different ways.
func (t *Type) hasEqualSpellings() bool {
	if t.Kind != KindOther {
		return t.Kind == KindNumeric || t.Kind == KindFloat || t.Padded
	}
	family := t.family()
	if family.element != nil {
		return family.element.hasEqualSpellings()
	}
	return slices.Contains([]string{"citext", "interval", "jsonb"}, family.name)
}

// HasEquality reports whether EqualityKey follows the type's =. That of box and
// circle compares areas, that of path counts points, and lines allow a tolerance.
func (t *Type) HasEquality() bool {
	return t.Kind != KindOther || !slices.Contains([]string{"box", "circle", "path", "line", "lseg"}, t.family().name)
}

func (t *Type) lowerCase(v Value) Value {
	return bytes.Map(func(r rune) rune {
		if r > unicode.MaxASCII && t.ASCIICase {
			return r
		}
		return unicode.ToLower(r)
	}, v)
}

var (
	anyNumeric = Type{Name: "numeric", Kind: KindNumeric}

	jsonStringOrDecimal = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|\d+\.\d+`)
)

// jsonKey drops the zeros that end a number's fraction. PostgreSQL prints all else in one way.
func jsonKey(v Value) Value {
	if bytes.IndexByte(v, '.') < 0 {
		return v
	}
	return jsonStringOrDecimal.ReplaceAllFunc(v, func(token []byte) []byte {
		if token[0] == '"' {
			return token
		}
		return anyNumeric.Canonical(token)
	})
}
