package derive_test

import (
	"context"
	"testing"

	"github.com/dimload/dimload/scd/derive"
	"github.com/dimload/dimload/scd/lookup"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/source"
)

// endless repeats one row.
type endless struct {
	source.Reader
	values row.Row
}

func (e endless) Open(ctx context.Context, req source.Request) (_ source.Reader, err error) {
	e.Reader, err = csv("dept,name,pay").Open(ctx, req)
	return e, err
}

func (e endless) Next() (row.Row, error) { return e.values, nil }

// BenchmarkRow takes a file's row through a filter, a lookup and two expressions.
func BenchmarkRow(b *testing.B) {
	src, err := derive.Mapping{
		Lookups: []lookup.Lookup{connected("depts", "code,cut A,0.5", "code = dept", "cut")},
		Columns: []derive.Column{{Name: "net", Expr: "round(pay * cut, 2)"}, {Name: "name", Expr: "upper(name)"}},
		Where:   "pay > 0",
	}.Apply(endless{values: row.Of("A", "Jennifer", "9000.55")})
	if err != nil {
		b.Fatal(err)
	}
	reader, err := src.Open(b.Context(), source.Request{})
	if err != nil {
		b.Fatal(err)
	}
	defer reader.Close()
	b.ReportAllocs()
	for b.Loop() {
		if _, err := reader.Next(); err != nil {
			b.Fatal(err)
		}
	}
}
