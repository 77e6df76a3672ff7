package history_test

import (
	"fmt"
	"testing"

	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/scd/row"
)

// grows times a step on one key at two sizes. The time per row should be about the same at both.
// prepare sets a key up, and returns the step.
func grows(b *testing.B, prepare func(n int) func()) {
	for _, n := range []int{4000, 40000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			for range b.N {
				b.StopTimer()
				step := prepare(n)
				b.StartTimer()
				step()
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*n), "ns/row")
		})
	}
}

func (m *memory) mustLoad(b *testing.B, loads ...load) {
	if _, err := m.load(loads...); err != nil {
		b.Fatal(err)
	}
}

// series returns n rows that take their values in turn, at the times first, first+step and so on.
func series(n int, first, step row.Time, values ...string) []sight {
	rows := make([]sight, n)
	for i := range rows {
		rows[i] = sight{at: first + row.Time(i)*step, value: values[i%len(values)]}
	}
	return rows
}

// snapshots makes each row a complete load of its own.
func snapshots(rows []sight) []load {
	loads := make([]load, len(rows))
	for i, r := range rows {
		loads[i] = load{at: r.at, complete: true, rows: rows[i : i+1]}
	}
	return loads
}

const muchLater = 1 << 40

func BenchmarkReplayWithOneMoreFirstRow(b *testing.B) {
	grows(b, func(n int) func() {
		m := newMemory(false, history.Splice, history.Never)
		m.mustLoad(b, load{at: 1, rows: series(n, 1, 0, "A", "B")})
		rows := append(series(1, 2, 0, "C"), series(n, 2, 0, "A", "B")...)
		return func() { m.mustLoad(b, load{at: 2, rows: rows}) }
	})
}

func BenchmarkLateRows(b *testing.B) {
	grows(b, func(n int) func() {
		m := newMemory(true, history.Splice, history.Never)
		m.mustLoad(b, load{at: muchLater, rows: series(n, 0, 2, "A", "C")})
		return func() { m.mustLoad(b, load{at: muchLater + 1, rows: series(n, 1, 2, "B")}) }
	})
}

func BenchmarkUndoOfLateRows(b *testing.B) {
	grows(b, func(n int) func() {
		m := newMemory(true, history.Splice, history.Never)
		m.mustLoad(b, load{at: muchLater, rows: series(n, 0, 2, "A")})
		m.mustLoad(b, load{at: muchLater + 1, rows: series(n, 1, 2, "B")})
		return func() { m.undo(2) }
	})
}

func BenchmarkRowsAfterARestatement(b *testing.B) {
	grows(b, func(n int) func() {
		m := newMemory(true, history.Restate, history.Never)
		m.mustLoad(b, load{at: muchLater, rows: series(n, 2, 2, "A", "B")})
		return func() { m.mustLoad(b, load{at: muchLater + 1, rows: series(n, 1, 2, "C")}) }
	})
}

func BenchmarkLateRowsOfOneDay(b *testing.B) {
	grows(b, func(n int) func() {
		m := newMemory(true, history.Splice, history.Never)
		m.rules.Clock.Step = muchLater
		m.mustLoad(b, load{at: muchLater, rows: series(n, 0, 2, "A", "C")})
		return func() { m.mustLoad(b, load{at: 2 * muchLater, rows: series(n, 1, 2, "B")}) }
	})
}

func BenchmarkLateSnapshotsAndTheirUndo(b *testing.B) {
	grows(b, func(n int) func() {
		m := newMemory(false, history.Splice, history.Never)
		m.mustLoad(b, snapshots(series(n, 0, 2, "A", "A", "C"))...)
		return func() {
			m.mustLoad(b, snapshots(series(n, 1, 2, "B"))...)
			m.undo(2)
		}
	})
}
