package run

import (
	"fmt"

	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/scdtype"
)

const (
	// SampleKeys is how many changes a dry run or a preview describes.
	SampleKeys = 20
	// sampleCharacters is where a value in a sample is cut, so that huge cells take no memory there.
	sampleCharacters = 1000
)

// DescribeChange describes what a run does to a key, with the columns after the
// key's that differ. Before and after may be nil for a row that comes or goes.
func DescribeChange(action string, columns []row.Column, key, before, after row.Row) scdtype.KeyChange {
	change := scdtype.KeyChange{Action: action}
	for _, v := range key {
		change.Key = append(change.Key, v.Pointer())
	}
	for i := len(key); i < len(columns); i++ {
		var was, is row.Value
		if before != nil {
			was = before[i]
		}
		if after != nil {
			is = after[i]
		}
		if c := &columns[i]; !c.Type.Canonical(was).Equal(c.Type.Canonical(is)) {
			change.Values = append(change.Values, scdtype.ValueChange{Column: c.Name, Old: excerpt(was), New: excerpt(is)})
		}
	}
	return change
}

func excerpt(v row.Value) *string {
	if len(v) <= sampleCharacters {
		return v.Pointer()
	}
	text := fmt.Sprintf("%.*s", sampleCharacters, []byte(v))
	if len(text) < len(v) {
		text += "…"
	}
	return &text
}
