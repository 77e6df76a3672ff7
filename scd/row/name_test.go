package row_test

import (
	"slices"
	"testing"

	"github.com/dimload/dimload/scd/row"
)

func TestTheClosestNameMatches(t *testing.T) {
	columns := []row.Column{
		{Name: "margin", Header: "Margin"},
		{Name: "margin_2", Header: "Margin %"},
		{Name: "gics_sub_industry", Header: "GICS Sub-Industry"},
		{Name: "Pay"},
		{Name: "PAY"},
		{Name: "#"},
	}
	for name, want := range map[string][]int{
		"margin":            {0},
		"MARGIN":            {0},
		"Margin %":          {1},
		"margin %":          {1},
		"margin_2":          {1},
		"margin!":           {0, 1},
		"GICS sub industry": {2},
		"PAY":               {4},
		"pay":               {3, 4},
		"#":                 {5},
		"%":                 nil,
		"":                  nil,
	} {
		if got := row.Matches(columns, name); !slices.Equal(got, want) {
			t.Errorf("%q matches %v, want %v", name, got, want)
		}
		if found := row.Index(columns, name) >= 0; found != (len(want) == 1) {
			t.Errorf("Index finds %q: %v", name, found)
		}
	}
}
