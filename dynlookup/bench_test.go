package dynlookup

import (
	"math/rand/v2"
	"runtime"
	"slices"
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

// BenchmarkTable fills the dynamic cache's hash table with a million keys, each with
// 40 bytes of values, and finds them all. A Go map does the same beside it.
func BenchmarkTable(b *testing.B) {
	const rows = 1_000_000
	keys := make([][]byte, rows)
	for i := range keys {
		keys[i] = row.AppendValue(nil, row.Text(strconv.Itoa(i)))
	}
	type values = [40]byte
	type finder = func(key []byte) bool
	tables := []struct {
		name string
		fill func() finder
	}{
		{"keyed", func() finder {
			table := newKeyed(rows)
			table.keySize = func(packed []byte) int { return int(packed[0]) }
			var packed []byte
			for _, key := range keys {
				packed = append(append(packed[:0], key...), make([]byte, len(values{}))...)
				table.push(packed)
			}
			table.index()
			return func(key []byte) bool {
				slot, _ := table.find(key)
				return slot >= 0 && table.at(slot)[len(key)] == 0
			}
		}},
		// The engine needs each key's number, and the key of each number.
		{"map", func() finder {
			slots, names, stored := make(map[string]int32, rows), make([]string, 0, rows), make([]values, rows)
			for slot, key := range keys {
				names = append(names, string(key))
				slots[names[slot]] = int32(slot)
			}
			return func(key []byte) bool {
				slot, found := slots[string(key)]
				return found && stored[slot][0] == 0 && len(names) > 0
			}
		}},
	}
	shuffled := rand.New(rand.NewPCG(1, 1)).Perm(rows)
	for _, order := range []struct {
		name string
		at   []int
	}{{"in-order", slices.Sorted(slices.Values(shuffled))}, {"shuffled", shuffled}} {
		for _, table := range tables {
			b.Run(order.name+"/"+table.name, func(b *testing.B) {
				before := liveHeap()
				var find finder
				for b.Loop() {
					find = table.fill()
					for _, i := range order.at {
						if !find(keys[i]) {
							b.Fatal("a key is lost")
						}
					}
				}
				b.ReportMetric(float64(liveHeap()-before)/rows, "live-B/key")
				runtime.KeepAlive(find)
			})
		}
	}
}

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}
