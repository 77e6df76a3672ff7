package config

import "testing"

func TestDefaultsStandInForUnsetAndEmptyVariables(t *testing.T) {
	t.Setenv("SET", "value")
	t.Setenv("EMPTY", "")
	for written, want := range map[string]string{
		"${SET:-other}":                 "value",
		"${EMPTY:-other}":               "other",
		"a${NOT_SET:-}b":                "ab",
		"${NOT_SET:-postgres://db:1/x}": "postgres://db:1/x",
		"${NOT_SET:-in/{date}.csv}":     "in/{date}.csv",
		"${NOT_SET:-${SET}}/${SET}":     "value/value",
		"${SET:-${NOT_SET}}":            "value",
		"$${SET:-other}":                "${SET:-other}",
	} {
		if got := scalar(written, 1); got.text != want || got.unset != "" {
			t.Errorf("%s gave %q (%s), want %q", written, got.text, got.unset, want)
		}
	}
}
