package config

import (
	"cmp"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// named is a mapping whose order matters. T embeds place, which gives its name.
type named[T interface{ Name() string }] []T

func (named[T]) isNamed() {}

func (n named[T]) names() []string {
	names := make([]string, len(n))
	for i, entry := range n {
		names[i] = entry.Name()
	}
	return names
}

// find returns the entry of that name, or nil.
func (n named[T]) find(name string) *T {
	if i := slices.Index(n.names(), name); i >= 0 {
		return &n[i]
	}
	return nil
}

// orNull is a text for which YAML's null is a value, "null", not the default.
type orNull string

// marker is a text that is taken as it is written, even where YAML reads NULL as no value.
type marker string

// maxFaults bounds the work on a file that is no config at all.
const maxFaults = 100

// decoder goes on after a setting's fault, so that all of them can be reported at once.
type decoder struct{ faults []error }

func (d *decoder) store(p place, v reflect.Value) {
	if err := d.decode(p, v); err != nil && len(d.faults) < maxFaults {
		d.faults = append(d.faults, err)
	}
}

func (d *decoder) noteUnknown(p place, known []string) {
	if len(d.faults) < maxFaults {
		advice := cmp.Or(whereItBelongs(p), suggest(p.Name(), known))
		d.faults = append(d.faults, p.errorf("unknown setting; %s", advice))
	}
}

// whereItBelongs advises on a setting that stands at the wrong level, or returns "".
func whereItBelongs(p place) string {
	if len(p.path) > 1 && p.path[0] != "dimensions" {
		return "" // facts and lookups lack many of a dimension's settings at any level
	}
	for _, level := range []struct {
		settings reflect.Type
		where    string
	}{
		{reflect.TypeFor[Dimension](), "directly under a dimension's name"},
		{reflect.TypeFor[Source](), "under a dimension's `source`"},
		{reflect.TypeFor[Column](), "under a column's name, in a dimension's `columns`"},
		{reflect.TypeFor[Meta](), "under a dimension's `meta`"},
		{reflect.TypeFor[Config](), "at the top level"},
	} {
		if p.Name() != "" && slices.Contains(settingNames(level.settings), p.Name()) {
			return "it belongs " + level.where
		}
	}
	return ""
}

// settingNames returns the setting of each of a struct's fields, or "" for a field that is none.
func settingNames(settings reflect.Type) []string {
	names := make([]string, settings.NumField())
	for i := range names {
		names[i] = settings.Field(i).Tag.Get("yaml")
	}
	return names
}

// decode stores the setting at p in v, which is built of structs, named, maps,
// slices, pointers, strings, bools and ints. A single value may stand for a
// list of one.
func (d *decoder) decode(p place, v reflect.Value) error {
	target := v.Addr().Interface()
	if located, ok := target.(interface{ setPlace(place) }); ok {
		located.setPlace(p)
	}
	if p.node.kind == kindNull {
		if text, ok := target.(*orNull); ok {
			*text = "null"
		}
		if text, ok := target.(*marker); ok {
			*text = marker(p.node.text)
		}
		if list, ok := target.(*[]marker); ok && p.node.text != "" {
			*list = []marker{marker(p.node.text)}
		}
		return nil
	}
	_, isNamed := target.(interface{ isNamed() })
	switch {
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		return d.decode(p, v.Elem())
	case v.Kind() == reflect.Struct:
		return d.decodeStruct(p, v)
	case v.Kind() == reflect.Map || isNamed:
		return d.decodeEntries(p, v)
	case v.Kind() == reflect.Slice:
		return d.decodeList(p, v)
	}
	return decodeScalar(p, v)
}

func (d *decoder) decodeStruct(p place, v reflect.Value) error {
	names := settingNames(v.Type())
	known := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return name == "" })
	if p.node.kind != kindMapping {
		return p.errorf("found %s where %s belong: %s", p.node.kind, kindMapping, strings.Join(known, ", "))
	}
	for _, child := range p.node.children {
		setting := p.inside(child)
		switch {
		case slices.Contains(known, child.name):
			d.store(setting, v.Field(slices.Index(names, child.name)))
		case len(p.path) == 0 && strings.HasPrefix(child.name, "x-"):
			// A home for anchors, as in a Compose file.
		default:
			d.noteUnknown(setting, known)
		}
	}
	return nil
}

func (d *decoder) decodeEntries(p place, v reflect.Value) error {
	if p.node.kind != kindMapping {
		return p.errorf("found %s where %s belong", p.node.kind, kindMapping)
	}
	if v.Kind() == reflect.Map {
		v.Set(reflect.MakeMap(v.Type()))
	}
	for _, child := range p.node.children {
		entry := reflect.New(v.Type().Elem()).Elem()
		d.store(p.inside(child), entry)
		if v.Kind() == reflect.Map {
			v.SetMapIndex(reflect.ValueOf(child.name), entry)
		} else {
			v.Set(reflect.Append(v, entry))
		}
	}
	return nil
}

func (d *decoder) decodeList(p place, v reflect.Value) error {
	items := []place{p}
	if p.node.kind == kindList {
		items = nil
		for _, child := range p.node.children {
			items = append(items, p.inside(child))
		}
	}
	v.Set(reflect.MakeSlice(v.Type(), len(items), len(items)))
	for i, item := range items {
		if item.node.kind == kindNull && v.Type().Elem() != reflect.TypeFor[marker]() {
			return item.errorf(`this item is empty; remove it, or write "null" in quotes if that is a name`)
		}
		d.store(item, v.Index(i))
	}
	return nil
}

func decodeScalar(p place, v reflect.Value) error {
	text := p.node.text
	switch {
	case p.node.kind != kindScalar:
		return p.errorf("found %s where %s belongs; if that is its text, put it in quotes", p.node.kind, kindScalar)
	case p.node.unset != "":
		// Whatever needs this value reports it.
	case v.Kind() == reflect.Bool:
		truth, err := strconv.ParseBool(text)
		if err != nil {
			return p.errorf("found %q; write true or false", text)
		}
		v.SetBool(truth)
	case v.CanInt():
		number, err := strconv.ParseInt(text, 10, v.Type().Bits())
		if err != nil {
			return p.errorf("found %q; write a whole number", text)
		}
		v.SetInt(number)
	default:
		v.SetString(text)
	}
	return nil
}
