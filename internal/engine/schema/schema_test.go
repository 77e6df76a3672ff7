package schema_test

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/engine/schema"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/internal/postgres/target"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/scdtype"
	"github.com/dimload/dimload/scd/source"
)

// table describes a dimension that has rows, with these text columns beside its bookkeeping.
func table(names ...string) schema.Existing {
	catalog := &target.Catalog{Relation: pg.Relation{OID: 1, Schema: "dw", Name: "dim"}}
	types := map[string]string{"dim_key": "bigint", "start_date": "timestamp", "end_date": "timestamp"}
	for _, name := range append([]string{"dim_key", "checksum", "start_date", "end_date"}, names...) {
		kind := row.MustType(cmp.Or(types[name], "text"))
		catalog.Columns = append(catalog.Columns, target.Column{Column: row.Column{Name: name, Type: kind}, Declared: kind.Name})
	}
	return schema.Existing{Catalog: catalog}
}

// layOut lays out a table for a file, and answers that the given columns have values.
func layOut(d scdtype.Dimension, existing schema.Existing, header string, populated ...string) (*schema.Layout, schema.Questions, error) {
	d.Name, d.Key = "dim", []string{"id"}
	file := schema.Source{Info: source.Info{Name: "in.csv", Columns: row.Named(strings.Split(header, ",")...)}}
	draft, err := schema.ForLoad(schema.OfDimension(&d), existing, schema.Loading{Sources: []schema.Source{file}, Run: 1})
	if err != nil {
		return nil, schema.Questions{}, err
	}
	answers := schema.Answers{OpenEnds: draft.Table.OpenEnds, Flags: [2]string{"Y", "N"}, Populated: map[string]bool{}}
	for _, name := range draft.Questions.Populated {
		answers.Populated[name] = slices.Contains(populated, name)
	}
	layout, err := draft.Complete(answers)
	return layout, draft.Questions, err
}

func TestOnlyAdoptionAsksAboutTheRows(t *testing.T) {
	d := scdtype.Dimension{Meta: scdtype.Meta{CurrentFlag: "cur"}}
	existing := table("ID", "v", "cur", "unused")
	first, asked, err := layOut(d, existing, "v,id", "cur")
	if err != nil || !asked.OpenEnds || asked.Flag == nil || !slices.Equal(asked.Populated, []string{"unused", "cur"}) {
		t.Fatalf("adoption asked %+v (%v)", asked, err)
	}
	if first.Trusted || first.Stale || !slices.Equal(first.Inputs[0], []int{1, 0}) || first.Table.Values[0].Name != "ID" {
		t.Errorf("adoption gave %+v", first)
	}

	existing.State = first.State
	next, asked, err := layOut(d, existing, "id,v")
	if err != nil || !reflect.DeepEqual(asked, schema.Questions{}) {
		t.Fatalf("the next load asked %+v (%v)", asked, err)
	}
	if !next.Trusted || string(next.Rules.Active) != "Y" {
		t.Errorf("the next load gave %+v", next)
	}
}

func TestAColumnsFirstValuesAreWrittenInPlaceOnlyIfItHasNone(t *testing.T) {
	d := scdtype.Dimension{NewColumns: scdtype.NewColumnsFill, Columns: []scdtype.Column{{Name: "born", Change: scdtype.ChangeFixed}}}
	for populated, want := range map[string][2]history.Role{
		"":     {history.Filled, history.Overwrite},
		"v":    {history.Tracked, history.Overwrite},
		"born": {history.Filled, history.Fixed},
	} {
		l, _, err := layOut(d, table("id", "v", "born"), "id,v,born", populated)
		if err != nil {
			t.Fatal(err)
		}
		if got := [2]history.Role{l.Table.Values[1].Role, l.Table.Values[2].Role}; got != want {
			t.Errorf("with values in %q the roles are %v, want %v", populated, got, want)
		}
	}
}

func TestRefusals(t *testing.T) {
	for want, c := range map[string]struct {
		dimension scdtype.Dimension
		header    string
	}{
		"has values in the column v":       {header: "id"},
		"which is part of the key":         {header: "v"},
		"the name of a bookkeeping column": {header: "id,v,Start Date"},
		"exclude names pin":                {header: "id,v", dimension: scdtype.Dimension{Exclude: []string{"pin"}}},
		"new_columns is error":             {header: "id,v,w", dimension: scdtype.Dimension{NewColumns: scdtype.NewColumnsError}},
	} {
		if _, _, err := layOut(c.dimension, table("id", "v"), c.header, "v"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got the error %v, want one with %q", c.header, err, want)
		}
	}
}

func TestDerivedColumnsOfAnOlderLedgerComeBackAsSettings(t *testing.T) {
	want := scdtype.Dimension{
		Columns: []scdtype.Column{{Name: "v", Previous: "was", Current: "now"}},
		Meta:    scdtype.Meta{CurrentFlag: "cur", Version: "n"},
	}
	l, _, err := layOut(want, table("id", "v"), "id,v")
	if err != nil {
		t.Fatal(err)
	}
	if got := schema.DerivedSettings(&l.State).Dimension; !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
