package scd_test

import "testing"

func TestStoredSettingsNameARenamedTable(t *testing.T) {
	b := newBench(t)
	b.load(1, rows("id,v", "1,A"))
	b.exec("alter table dim rename to renamed")

	stored, err := b.Settings(t.Context(), "renamed")
	if err != nil {
		t.Fatal(err)
	}
	if stored.Dimension.Table != "renamed" {
		t.Errorf("the stored settings name the table %q", stored.Dimension.Table)
	}
}
