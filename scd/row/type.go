package row

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// Kind is a family of types that share a spelling and an order.
type Kind uint8

// The kinds that Go validates itself, and KindOther for those that only
// PostgreSQL can read.
const (
	KindText Kind = iota
	KindBool
	KindInteger
	KindNumeric
	KindFloat
	KindDate
	KindTimestamp
	KindTimestamptz
	KindUUID
	KindOther
)

// Type is a PostgreSQL column type. The zero Type is untyped text.
type Type struct {
	// Name is the type in SQL, as format_type prints it: "numeric(10,2)".
	Name string
	Kind Kind
	// Size is the most characters of a text (0: any), the bits of an integer or
	// a float, the digits of a numeric (0: any), or a timestamp's digits after
	// the second.
	Size int
	// Scale is a numeric's digits after the point. It counts only with a Size.
	Scale int
	// Padded marks character(n), whose trailing spaces mean nothing.
	Padded bool
	// ASCIICase marks a citext of a database whose locale knows no other letters than A to Z.
	ASCIICase bool
}

var (
	typeSyntax = regexp.MustCompile(`^((?:"(?:[^"]|"")+"|[\pL_][\pL\d_$]*)(?:\.(?:"(?:[^"]|"")+"|[\pL_][\pL\d_$]*))?` +
		`(?i: (?:varying|precision|year|month|day|hour|minute|second|to))*) ?` +
		`(?:\( ?(\w+) ?(?:, ?(-?\w+) ?)?\))?(?i: ?(with(?:out)? time zone))?((?: ?\[\d*\])*)$`)

	typeAliases = map[string]string{
		"varchar": "character varying", "char": "character", "bool": "boolean", "int2": "smallint",
		"int": "integer", "int4": "integer", "int8": "bigint", "decimal": "numeric", "float4": "real",
		"float": "double precision", "float8": "double precision", "varbit": "bit varying",
	}

	plainTypes = map[string]Type{
		"text": {}, "bpchar": {Padded: true},
		"boolean": {Kind: KindBool}, "date": {Kind: KindDate}, "uuid": {Kind: KindUUID},
		"smallint": {Kind: KindInteger, Size: 16}, "integer": {Kind: KindInteger, Size: 32},
		"bigint": {Kind: KindInteger, Size: 64},
		"real":   {Kind: KindFloat, Size: 32}, "double precision": {Kind: KindFloat, Size: 64},
	}
)

// ParseType reads a type as it is written in SQL. The result's Name is safe to
// put in a statement. Whether a KindOther type exists is for the server to say.
func ParseType(sql string) (Type, error) {
	parts := typeSyntax.FindStringSubmatch(strings.Join(strings.Fields(sql), " "))
	if parts == nil {
		return Type{}, fmt.Errorf("%q is not a PostgreSQL type; "+
			"write one such as text, bigint, numeric(10,2) or date", sql)
	}
	base, zone, modifier := parts[1], strings.ToLower(parts[4]), ""
	if !strings.Contains(base, `"`) {
		base = strings.ToLower(base)
	}
	if alias, ok := typeAliases[base]; ok {
		base = alias
	}
	switch {
	case base == "timestamptz" || base == "timetz":
		base, zone = strings.TrimSuffix(base, "tz"), "with time zone"
	case (base == "timestamp" || base == "time") && zone == "":
		zone = "without time zone"
	case base == "character" && parts[2] == "":
		parts[2] = "1"
	case base == "numeric" && parts[2] != "" && parts[3] == "":
		parts[3] = "0"
	}
	if parts[2] != "" {
		modifier = "(" + strings.TrimSuffix(parts[2]+","+parts[3], ",") + ")"
	}
	name := strings.TrimSpace(base + modifier + " " + zone)
	if parts[5] != "" {
		return Type{Name: name + "[]", Kind: KindOther}, nil
	}
	t, ok := classify(base, parts[2], parts[3], zone)
	if !ok {
		return Type{}, fmt.Errorf("%q is not a PostgreSQL type: "+
			"%s does not take %s", sql, base, strings.TrimPrefix(name, base))
	}
	t.Name = name
	return t, nil
}

// MustType is ParseType for a literal. It panics on an error.
func MustType(sql string) Type {
	t, err := ParseType(sql)
	if err != nil {
		panic(err)
	}
	return t
}

func classify(base, size, scale, zone string) (t Type, ok bool) {
	if t, ok := plainTypes[base]; ok {
		return t, size == "" && zone == ""
	}
	var sizeErr, scaleErr error
	t.Size, sizeErr = strconv.Atoi(size)
	t.Scale, scaleErr = strconv.Atoi(scale)
	switch base {
	case "character varying", "character":
		t.Padded = base == "character"
		return t, zone == "" && scale == "" && (size == "" || t.Size > 0)
	case "numeric":
		t.Kind = KindNumeric
		return t, zone == "" && (size == "" || t.Size > 0 && t.Size <= 1000 && scaleErr == nil)
	case "timestamp":
		t.Kind = KindTimestamp
		if zone == "with time zone" {
			t.Kind = KindTimestamptz
		}
		if size == "" {
			t.Size, sizeErr = 6, nil
		}
		return t, sizeErr == nil && t.Size <= 6 && scale == ""
	}
	return Type{Kind: KindOther}, true
}

// String returns the type's name in SQL.
func (t Type) String() string {
	if t.Name == "" {
		return "text"
	}
	return t.Name
}

// IsTime reports whether the type is a date or a timestamp, with or without a zone.
func (t Type) IsTime() bool {
	return t.Kind == KindDate || t.Kind == KindTimestamp || t.Kind == KindTimestamptz
}

// Canonical returns the one spelling that all equal values of the type share,
// given a value as PostgreSQL prints it or as Parse returns it. It allocates
// nothing: the result is a part of v.
func (t *Type) Canonical(v Value) Value {
	switch {
	case t.Kind == KindNumeric:
		end := len(v)
		for end > 0 && v[end-1] == '0' {
			end--
		}
		for i := end - 1; i >= 0; i-- {
			if v[i] == '.' {
				if i == end-1 {
					end = i
				}
				return v[:end]
			}
		}
	case t.Kind == KindFloat && string(v) == "-0":
		return v[1:]
	case t.Padded:
		for len(v) > 0 && v[len(v)-1] == ' ' {
			v = v[:len(v)-1]
		}
	}
	return v
}
