package dynlookup

import (
	"strings"
	"testing"

	"github.com/dimload/dimload/scd/row"
)

// layout reads columns such as "low integer", or "code" for one without a type.
func layout(columns ...string) Layout {
	var l Layout
	for _, column := range columns {
		name, sql, typed := strings.Cut(column, " ")
		if l.Columns = append(l.Columns, row.Column{Name: name}); typed {
			l.Columns[len(l.Columns)-1].Type = row.MustType(sql)
		}
	}
	return l
}

// parseRow reads values that are separated by commas. ~ is NULL.
func parseRow(text string) (values row.Row) {
	for cell := range strings.SplitSeq(text, ",") {
		if values = append(values, row.Text(cell)); cell == "~" {
			values[len(values)-1] = nil
		}
	}
	return values
}

func show(rows ...row.Row) string {
	var texts []string
	for _, r := range rows {
		texts = append(texts, strings.NewReplacer(", ", ",", "NULL", "~").Replace(r.String()))
	}
	return strings.Join(texts, " ")
}

func rowsOf(texts ...string) Rows {
	return func(yield func(row.Row, error) bool) {
		for _, text := range texts {
			if !yield(parseRow(text), nil) {
				return
			}
		}
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got the error %v, want one with %q", err, part)
		}
	}
}
