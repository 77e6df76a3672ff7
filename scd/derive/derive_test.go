package derive_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dimload/dimload/dynlookup"
	"github.com/dimload/dimload/scd/derive"
	"github.com/dimload/dimload/scd/lookup"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/source"
)

// table is a source that gives NULL for what is skipped, and remembers what it was asked.
type table struct {
	lines   []string
	request *source.Request
}

func (t table) Open(ctx context.Context, req source.Request) (source.Reader, error) {
	if t.request != nil {
		*t.request = req
	}
	names, rows := strings.Split(t.lines[0], ","), []row.Row{}
	for _, line := range t.lines[1:] {
		values := row.Of(strings.Split(line, ",")...)
		for i := range values {
			if len(values[i]) == 0 || i < len(names) && req.Skip != nil && req.Skip(names[i]) {
				values[i] = nil
			}
		}
		rows = append(rows, values)
	}
	reader, err := source.Rows(names, rows...).Open(ctx, req)
	return unique{reader}, err
}

type unique struct{ source.Reader }

func (u unique) Info() source.Info {
	info := u.Reader.Info()
	info.Unique = [][]string{{info.Columns[0].Name}}
	return info
}

func csv(text string) table { return table{lines: strings.Fields(text)} }

func connected(name, rows, condition string, returned ...string) lookup.Lookup {
	return lookup.Lookup{Name: name, Source: csv(rows), Definition: dynlookup.Definition{Match: dynlookup.MustConditions(condition), Return: returned}}
}

// read returns the header, then a line for each row or bad row.
func read(ctx context.Context, m derive.Mapping, src source.Source, req source.Request) (lines []string, info source.Info, err error) {
	if src, err = m.Apply(src); err != nil {
		return nil, info, err
	}
	reader, err := src.Open(ctx, req)
	if err != nil {
		return nil, info, err
	}
	defer reader.Close()
	info, lines = reader.Info(), []string{""}
	for _, c := range info.Columns {
		lines[0] += strings.TrimSuffix(" "+c.Name+":"+c.Type.Name, ":")
	}
	for lines[0] = lines[0][1:]; ; {
		values, err := reader.Next()
		if bad, ok := errors.AsType[*source.BadRow](err); ok {
			lines = append(lines, fmt.Sprintf("bad %d (%s) shifted=%t: %s", reader.Line(), bad.Row, bad.Shifted, bad.Reason))
		} else if errors.Is(err, io.EOF) {
			return lines, info, nil
		} else if err != nil {
			return lines, info, err
		} else {
			lines = append(lines, values.String())
		}
	}
}

func TestMappings(t *testing.T) {
	depts := connected("depts", "code,title,cut A,Sales,0.5 B,Ops,0", "code = dept", "title", "cut")
	tags := connected("tags", "of,tag 1,y 1,x 2,z", "of = id", "tag")
	tags.Multiple = dynlookup.MultipleAll
	sizes := connected("sizes", "of,size x,L x,M z,S", "of = tag", "size")
	sizes.Multiple = dynlookup.MultipleAll
	best := connected("best", "id,pay 1,100", "id = id", "pay")
	best.Cache, best.UpdateWhen = lookup.CacheDynamic, "number(pay) > old.pay"

	for name, tt := range map[string]struct {
		mapping derive.Mapping
		input   string
		want    []string
		unique  bool
	}{
		"steps run in the order that they need": {
			derive.Mapping{Lookups: []lookup.Lookup{depts}, Columns: []derive.Column{
				{Name: "net", Expr: "pay * cut", Type: "numeric(6,2)"}, {Name: "dept", Expr: "upper(dept)"},
			}},
			"id,dept,pay 1,a,9 2,c,9",
			[]string{"id dept:text pay title cut net:numeric(6,2)", "1, A, 9, Sales, 0.5, 4.50", "2, C, 9, NULL, NULL, NULL"}, true,
		},
		"the filter guards the other steps": {
			derive.Mapping{Where: "n != 0 and n < 10", Columns: []derive.Column{{Name: "share", Expr: "1 / n"}}},
			"id,n 1,0 2,4 3, 4,10", []string{"id n share:numeric", "2, 4, 0.25"}, true,
		},
		"a lookup is called as often as needed": {
			derive.Mapping{Unconnected: []lookup.Lookup{depts}, Where: `lookup("depts", a) != nil`, Columns: []derive.Column{
				{Name: "move", Expr: `lookup("depts", a) + ">" + (lookup("depts", b) ?? "?")`},
			}},
			"a,b A,B B,C C,A", []string{"a b move:text", "A, B, Sales>Ops", "B, C, Ops>?"}, true,
		},
		"all matches multiply rows": {
			derive.Mapping{Lookups: []lookup.Lookup{sizes, tags}, Where: `size != "M"`},
			"id 1 2 3", []string{"id size tag", "1, L, x", "1, NULL, y", "2, S, z", "3, NULL, NULL"}, false,
		},
		"types, other names and optional columns": {
			derive.Mapping{Columns: []derive.Column{
				{Name: "a", Type: "integer", From: []string{"x", "first"}}, {Name: "c", Optional: true}, {Name: "id", Expr: "a + id + (c ?? 0)"},
			}},
			"id,first 1,007", []string{"id:numeric first", "8, 007"}, false,
		},
		"a dynamic lookup routes rows": {
			derive.Mapping{Lookups: []lookup.Lookup{best}, Where: "new_lookup_row != 0"},
			"id,pay 1,99 1,101 2,5 2,5", []string{"id pay", "1, 101", "2, 5"}, true,
		},
	} {
		got, info, err := read(t.Context(), tt.mapping, csv(tt.input), source.Request{})
		if !slices.Equal(got, tt.want) || err != nil || (len(info.Unique) > 0) != tt.unique {
			t.Errorf("%s: got %q, unique %v, %v\nwant %q", name, got, info.Unique, err, tt.want)
		}
	}
}

func TestExcludedValuesAreUsedButNeverShown(t *testing.T) {
	m := derive.Mapping{
		Lookups: []lookup.Lookup{connected("twice", "k,v 444,a 444,b", "k = pin", "v")},
		Columns: []derive.Column{{Name: "half", Expr: "pin / 2"}, {Name: "odd", Expr: "1 / (half - 111)"}},
	}
	req := source.Request{Skip: func(column string) bool { return column == "pin" || column == "note" }}
	got, _, err := read(t.Context(), m, csv("id,pin,note 1,224,n 2,s3cret,n 3,222,n 4,444,n 5,999"), req)
	if err != nil || len(got) != 6 || got[1] != "1, NULL, NULL, NULL, 112, 1" {
		t.Fatalf("got %q, %v", got, err)
	}
	for i, secret := range []string{"s3cret", "222", "444", "999"} {
		if line := got[i+2]; !strings.HasPrefix(line, "bad") || strings.Contains(line, secret) {
			t.Errorf("got %s, want a bad row without %s", line, secret)
		}
	}
}

func TestADerivedKey(t *testing.T) {
	var asked source.Request
	src := csv("a,b,c x,2,1 y,oops,1")
	src.request = &asked
	m := derive.Mapping{Columns: []derive.Column{{Name: "id", Expr: "concat(a, twice)"}, {Name: "twice", Expr: "b * 2"}}}
	got, _, err := read(t.Context(), m, src, source.Request{Key: [][]string{{"id"}, {"c"}}})
	if want := [][]string{{"a"}, {"b"}, {"c"}}; !reflect.DeepEqual(asked.Key, want) {
		t.Errorf("the source was asked for %v, want %v", asked.Key, want)
	}
	if err != nil || got[1] != "x, 2, 1, x4, 4" || !strings.Contains(got[2], `shifted=true: the expr of twice: b is "oops"`) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestWrongMappingsFailBeforeTheFirstRow(t *testing.T) {
	ref := connected("ref", "k,v 1,a", "k = id", "v")
	expr := func(texts ...string) (m derive.Mapping) {
		for i, text := range texts {
			m.Columns = append(m.Columns, derive.Column{Name: string(rune('a' + i)), Expr: text})
		}
		m.Unconnected = []lookup.Lookup{ref}
		return m
	}
	for want, m := range map[string]derive.Mapping{
		"columns.a.expr: there is no column nope":         expr("nope"),
		`columns.a.expr: there is no lookup "no"`:         expr(`lookup("no", id)`),
		"takes (id), and is given 2":                      expr(`lookup("ref", id, id)`),
		"made from each other":                            expr("b", "a"),
		"where: it gives numeric":                         {Where: "id * 2"},
		"v is made twice":                                 {Lookups: []lookup.Lookup{ref, ref}},
		"returns id, which rows has already":              {Lookups: []lookup.Lookup{connected("ref", "id 1", "id = id", "id")}},
		"lookup ref: there is no column x":                {Lookups: []lookup.Lookup{connected("ref", "k,v", "k = x", "v")}},
		"lookup ref: the lookup's source has no column w": {Lookups: []lookup.Lookup{connected("ref", "k,v", "k = id", "w")}},
	} {
		if got, _, err := read(t.Context(), m, csv("id"), source.Request{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %q, %v, want %s", got, err, want)
		}
	}
}

type folder struct{ table }

func (f folder) Snapshots(context.Context, *time.Location) ([]source.Snapshot, error) {
	return []source.Snapshot{{Name: "one", Source: f.table}}, nil
}

func TestAFolderStaysOne(t *testing.T) {
	src, err := derive.Mapping{Where: "id > 1"}.Apply(folder{csv("id 1 2")})
	mapped, ok := src.(source.Folder)
	if !ok {
		t.Fatalf("got %T, %v", src, err)
	}
	snapshots, _ := mapped.Snapshots(t.Context(), time.UTC)
	if got, _, err := read(t.Context(), derive.Mapping{}, snapshots[0].Source, source.Request{}); !slices.Equal(got, []string{"id", "2"}) || snapshots[0].Name != "one" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestAShiftedRowKeepsOnlyAKeyThatIsMadeFromItsFirstCells(t *testing.T) {
	m := derive.Mapping{Columns: []derive.Column{{Name: "id", Expr: "lower(code)"}}}
	for input, want := range map[string]string{"code,v A,1,stray": "(A, 1, a)", "v,code 1,A,stray": "(1, A, NULL)"} {
		got, _, err := read(t.Context(), m, csv(input), source.Request{Key: [][]string{{"id"}}})
		if err != nil || !strings.Contains(got[1], want+" shifted=true") {
			t.Errorf("got %q, %v, want %s", got, err, want)
		}
	}
}

func TestOnlyAFileOfDeletesMayLackWhatAnExpressionUses(t *testing.T) {
	m := derive.Mapping{Where: "v > 0"}
	req := source.Request{Key: [][]string{{"id"}}, Deletes: source.Deletes{Column: "op", Equals: "D"}}
	got, _, err := read(t.Context(), m, csv("id,op 1,D 2,U"), req)
	if !slices.Equal(got, []string{"id op", "1, D"}) || err == nil || !strings.Contains(err.Error(), "no column v") {
		t.Errorf("got %q, %v", got, err)
	}
}
