package scd_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/dimload/dimload/scd"
)

// drawFiles returns a drop folder's files by their days, in which keys come, change and go at random.
// other has the keys that the first lacks on each day, so that it can correct any of them.
func drawFiles(days []int, keys int) (files, other map[int]string) {
	random := rand.New(rand.NewPCG(1, 2))
	files, other = map[int]string{}, map[int]string{}
	for _, n := range days {
		files[n], other[n] = "id,v,ts\n", "id,v,ts\n"
	}
	for id := range keys {
		v, changed := 'A', 1
		for _, n := range days {
			if random.IntN(2) == 0 {
				v, changed = 'A'+random.Int32N(3), n-random.IntN(4)
			}
			into := []map[int]string{files, files, other}[random.IntN(3)]
			into[n] += fmt.Sprintf("%d,%c,2024-01-%02d\n", id, v, changed)
		}
	}
	return files, other
}

// agreesWith checks that each file's rows hold on its day. A key that it lacks must be
// closed then, unless a later file has a row from before that day, which may lie in the gap.
func (b *bench) agreesWith(files map[int]string) {
	b.Helper()
	for n, text := range files {
		want, mayHold := map[string]string{}, map[string]bool{}
		for _, line := range strings.Fields(text)[1:] {
			cells := strings.Split(line, ",")
			want[cells[0]] = cells[1]
		}
		for later, text := range files {
			for _, line := range strings.Fields(text)[1:] {
				cells := strings.Split(line, ",")
				mayHold[cells[0]] = mayHold[cells[0]] || later > n && cells[2] <= day(n).Format("2006-01-02")
			}
		}
		got := map[string]string{}
		for _, line := range b.query(fmt.Sprintf("select id, v from dim where tsrange(start_date, end_date) @> timestamp '2024-01-%02d'", n)) {
			id, v, _ := strings.Cut(line, "|")
			got[id] = v
		}
		for id := range mayHold {
			if got[id] != want[id] && (want[id] != "" || !mayHold[id]) {
				b.Fatalf("on day %d the key %s has %q, not %q", n, id, got[id], want[id])
			}
		}
	}
	b.sound()
}

func TestEachFileHoldsOnItsDayWhateverCameLateOrWasCorrected(t *testing.T) {
	days := []int{5, 10, 15, 20}
	for _, n := range days {
		for _, event := range []string{"late", "corrected", "corrected twice"} {
			t.Run(fmt.Sprint(n, " ", event), func(t *testing.T) {
				b := newBench(t)
				b.dim.EffectiveAt, b.dim.Missing = "ts", scd.MissingClose
				try := b.tryFolder()
				files, other := drawFiles(days, 600)
				own := files[n]
				drop := func(text string) int64 {
					files[n] = text
					result, err := try(scd.Options{AllowMissing: true}, files)
					b.must(err)
					b.agreesWith(files)
					return result.RunID
				}
				if event == "late" {
					delete(files, n)
					_, err := try(scd.Options{AllowMissing: true}, files)
					b.must(err)
				} else {
					drop(own)
				}
				if event == "corrected twice" {
					drop(other[n])
					other[n] = own
				}
				const lasting = "select id, v, start_date, end_date from dim where start_date < end_date order by id, start_date"
				before := b.query(lasting)
				b.undo(drop(other[n]))
				b.expect(lasting, before...)
			})
		}
	}
}

func TestARowThatACorrectionBringsBackStartsAtItsOwnTime(t *testing.T) {
	const header, returned = "id,v,ts\n2,X,2024-01-01\n", "1,B,2024-01-08\n"
	for name, later := range map[string]map[int]string{"last": nil, "followed": {20: header + returned}} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t)
			b.dim.EffectiveAt, b.dim.Missing = "ts", scd.MissingClose
			drop := b.dropFolder()
			drop(map[int]string{6: header + "1,A,2024-01-05\n", 10: header})
			drop(later)
			drop(map[int]string{10: header + returned})
			b.has("1 A 5 8", "1 B 8 open", "2 X 1 open")
		})
	}
}

func TestAnUndoMovesARowBackPastAnAbsenceWithItsOwnUpdatedValue(t *testing.T) {
	b := newBench(t)
	b.dim.EffectiveAt, b.dim.Missing = "ts", scd.MissingClose
	b.dim.Columns = []scd.Column{{Name: "n", Change: scd.ChangeUpdate}}
	const header, old = "id,v,n,ts\n2,X,,2024-01-01\n", "1,A,old,2024-01-05\n"
	drop := b.dropFolder()
	first := drop(map[int]string{4: header + old, 7: header})
	second := drop(map[int]string{8: header + old, 10: header + "1,A,new,2024-01-08\n"})
	b.undo(first.RunID)
	drop(map[int]string{12: header})
	b.undo(second.RunID)
	b.has("1 A 5 7", "2 X 1 open")
	b.expect("select n from dim where id = '1'", "old")
}

func TestALateFileThatOnlyRepeatsARowMakesALaterAbsenceCount(t *testing.T) {
	b := newBench(t)
	b.dim.EffectiveAt, b.dim.Missing = "ts", scd.MissingClose
	const header, old = "id,v,ts\n2,X,2024-01-01\n", "1,A,2024-01-01\n"
	drop := b.dropFolder()
	drop(map[int]string{4: header, 6: header + old})
	late := drop(map[int]string{2: header + old})
	b.has("1 A 1 4", "1 A 6 open", "2 X 1 open")
	b.undo(late.RunID)
	b.has("1 A 1 open", "2 X 1 open")
}

func TestANewFixedColumnTakesTheFirstOfRowsThatAreWithdrawnAtOnce(t *testing.T) {
	b := newBench(t)
	b.dim.EffectiveAt, b.dim.Missing = "ts", scd.MissingClose
	b.once(1, rows("id,v,ts", "2,X,2024-01-01"))
	b.dim.Columns = []scd.Column{{Name: "f", Change: scd.ChangeFixed}}
	const header = "id,v,f,ts\n2,X,,2024-01-01\n"
	b.dropFolder()(map[int]string{4: header + "1,A,first,2024-01-06\n1,B,second,2024-01-06\n", 5: header})
	b.expect("select f from dim where id = '1'", "first", "first")
}

func TestALateRowThatEndsTheNeedForAReturnOverwrites(t *testing.T) {
	b := newBench(t)
	b.dim.EffectiveAt, b.dim.Missing = "ts", scd.MissingClose
	b.dim.Columns = []scd.Column{{Name: "n", Change: scd.ChangeOverwrite}}
	const header, other = "id,v,n,ts", "2,X,,2024-01-01"
	b.once(20, rows(header, other, "1,A,old,2024-01-04"))
	b.once(14, rows(header, other))
	b.load(16, rows(header, other, "1,B,new,2024-01-12"))
	b.expect("select v, n from dim where id = '1' and end_date = '9999-12-31'", "B|new")
}

func TestARestoredReturnHasTheUpdatedValueOfItsRow(t *testing.T) {
	b := newBench(t)
	b.dim.EffectiveAt, b.dim.Missing = "ts", scd.MissingClose
	b.dim.Columns = []scd.Column{{Name: "n", Change: scd.ChangeUpdate}}
	const header, other = "id,v,n,ts", "2,X,,2024-01-01"
	undone := b.once(7, rows(header, other, "1,A,BAD,2024-01-06"))
	b.once(5, rows(header, other, "1,A,good,2024-01-03"))
	b.undo(undone.RunID)
	b.once(4, rows(header, other))
	b.expect("select n from dim where id = '1'", "good", "good")
}

func TestARestoredReturnGoesWithTheFileThatHadTheKey(t *testing.T) {
	b := newBench(t)
	b.dim.EffectiveAt, b.dim.Missing, b.dim.FirstStart = "ts", scd.MissingClose, day(0)
	const header = "id,v,ts\n2,X,2024-01-01\n"
	drop := b.dropFolder()
	drop(map[int]string{6: header + "1,A,2024-01-01\n"})
	drop(map[int]string{4: header})
	correction := drop(map[int]string{6: header})
	b.expect("select count(*) from dim where id = '1' and start_date < end_date", "0")
	b.undo(correction.RunID)
	b.has("1 A 0 4", "1 A 6 open", "2 X 0 open")
}
