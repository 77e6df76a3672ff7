package dynlookup

import (
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/dimload/dimload/scd/row"
)

// BenchmarkProbe looks random keys up among a million cached rows, on one core.
func BenchmarkProbe(b *testing.B) {
	const rows = 1_000_000
	for _, bench := range []struct {
		name   string
		def    Definition
		spread int
	}{
		{"equal", Definition{Match: MustConditions("id = x")}, 1},
		{"band", Definition{Match: MustConditions("low <= x", "high > x")}, 10},
		{"as-of", Definition{Match: MustConditions("low <= x"), OrderedBy: []string{"low"}, Multiple: MultipleLast}, 10},
	} {
		b.Run(bench.name, func(b *testing.B) {
			bench.def.Return = []string{"label"}
			source, all := bands(rows)
			input := layout("x bigint")
			input.Printed = true
			l := must(New(bench.def, source, input, must(NewStatic(bench.def, source, all))))
			var keys []byte
			for _, key := range rand.New(rand.NewPCG(1, 1)).Perm(rows) {
				keys = row.Of(strconv.Itoa(key * bench.spread)).Pack(keys)
			}
			values, rest := make(row.Row, 1), keys
			b.ReportAllocs()
			for b.Loop() {
				if rest = values.Unpack(rest); len(rest) == 0 {
					rest = keys
				}
				if matches, err := l.Match(values); err != nil || matches[0][0] == nil {
					b.Fatal(values, err)
				}
			}
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "probes/s")
		})
	}
}
