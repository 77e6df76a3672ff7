package history

import (
	"reflect"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/dimload/dimload/checksum"
	"github.com/dimload/dimload/scd/row"
)

func TestANewKeyGetsThePlanOfTheLongWay(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		flag := func(name string) bool { return rapid.Bool().Draw(t, name) }
		rules := Rules{
			Clock: Clock{Zone: time.UTC, Step: 1}, FirstStart: Never, FormerFirstStart: Never, Summed: []int{0},
			Late: Late(rapid.Uint8Max(2).Draw(t, "late")), Live: flag("live"), Correctable: flag("correctable"),
			Columns: []Column{{}},
		}
		values := row.Row{row.Text("key")}
		roles := rapid.SampledFrom([]Role{Tracked, Filled, Overwrite, Fixed, Ignored, Updated})
		for _, role := range rapid.SliceOfN(roles, 0, 4).Draw(t, "roles") {
			rules.Columns = append(rules.Columns, Column{Role: role, IgnoreNulls: flag("ignore"), KeepsFirst: flag("first")})
			values = append(values, rapid.SampledFrom([]row.Value{nil, row.Text("a")}).Draw(t, "value"))
		}
		only := Row{Effective: 5, Values: values, Sum: rules.Sum(new(checksum.Hasher), values, rules.Summed)}
		loads := []Load{{Index: 2, At: 5, Rows: []Row{only}, ShowsPresent: flag("present"), Logged: flag("logged")}}

		short := Planner{Rules: rules, Run: 1, LastLoad: Never, LastVersion: -1}
		long := Planner{Rules: rules, Run: 1, LastLoad: Never, LastVersion: -1}
		if !short.isPlainNewKey(&Key{}, loads) {
			// One file of several must note its ignored NULLs.
			if !rules.Correctable || !slices.ContainsFunc(values, func(v row.Value) bool { return v == nil }) {
				t.Fatal("the key is not taken for a plain one")
			}
			return
		}
		got := short.planNewKey(&loads[0])
		want, err := long.planLoads(&Key{}, loads)
		if err != nil || !reflect.DeepEqual(got, want) || short.LastEvent != long.LastEvent {
			t.Fatalf("got %+v, want %+v and no error such as %v", got, want, err)
		}
	})
}
