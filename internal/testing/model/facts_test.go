package model

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/dimload/dimload/scd"
	"github.com/dimload/dimload/scd/fact"
	"github.com/dimload/dimload/scd/source"
	"github.com/dimload/dimload/scd/source/file"
)

// factRow is a row of the fact table.
type factRow struct {
	number int
	key    key
	at     instant
	amount int
}

// factStep loads a file of facts.
type factStep struct {
	at   instant
	rows []factRow
}

func drawFactLoad(d *drawer) step {
	load := factStep{at: noon(d.loadDay())}
	for range 1 + d.IntN(5) {
		r := factRow{number: d.IntN(8), key: key(d.IntN(int(sourceKeys))), amount: d.IntN(2)}
		r.at = d.timeOn(d.IntN(d.today + 5))
		if d.chance(8) {
			r.key = allKeys - 1
		}
		load.rows = append(load.rows, r)
	}
	return load
}

func (f factStep) simpler() []step {
	var all []step
	for _, rows := range eachLeftOut(f.rows) {
		all = append(all, factStep{at: f.at, rows: rows})
	}
	return all
}

func (w *world) unmatched() fact.Unmatched {
	return chosen(w.settings, map[setting]fact.Unmatched{
		unmatchedUnknown: fact.UnmatchedUnknown, unmatchedInfer: fact.UnmatchedInfer,
	})
}

// factFolderFiles is how many files a drop folder of facts has. They are few, so that most loads correct one.
const factFolderFiles = 3

// factsFromFolder is for the scenarios without rejected facts, whose files would be read again and again.
func (w *world) factsFromFolder() bool {
	return w.settings[fromFolder] && !w.settings[factsDelete] && w.unmatched() != ""
}

// writeFacts writes a file of facts. It returns the fact that reads it, and all the rows that now count.
func (w *world) writeFacts(step factStep) (_ fact.Fact, rows []factRow) {
	s, rows := w.settings, step.rows
	var match []string
	for _, c := range s.keyColumns() {
		match = append(match, "person_"+string(c))
	}
	var lines [][]string
	for _, r := range rows {
		line := []string{fmt.Sprint(r.number), fmt.Sprint(r.amount), s.local(r.at)}
		for _, c := range s.keyColumns() {
			line = append(line, s.keyCells(r.key)[c])
		}
		lines = append(lines, line)
	}
	header := append([]string{"number", "amount", "ordered_at"}, match...)
	from := w.writeLines("orders.csv", header, lines)
	if w.factsFromFolder() {
		number := step.at.time().Day() % factFolderFiles
		w.writeCSV(fmt.Sprintf("orders_2024-01-0%d.csv", 1+number), header, lines)
		w.factFiles[number] = rows
		from = file.Folder{Source: file.Source{Path: filepath.Join(w.db.folder, "orders_"+file.DateMark+".csv")}}
		rows = slices.Concat(w.factFiles[:]...)
	}
	return fact.Fact{
		Name:       "orders",
		Table:      "dw." + w.factTable,
		Key:        []string{"number"},
		Sources:    []source.Source{from},
		At:         chosen(s, map[setting]string{factsHaveTime: "ordered_at"}),
		MaxRejects: s.rejectLimit(),
		Missing:    chosen(s, map[setting]scd.Missing{factsDelete: fact.MissingDelete}),
		Zone:       s.zone(),
		References: []fact.Reference{
			{Column: "person_key", Dimension: w.dimension(), Match: match, Unmatched: w.unmatched()},
		},
	}, rows
}

func (f factStep) run(w *world) {
	if !w.settings[withFacts] || !w.loaded || len(f.rows) == 0 {
		return
	}
	w.log("load facts at %v %v", f.at, f.rows)
	described, rows := w.writeFacts(f)
	result, err := w.withDryRun(w.settings.options(f.at), func(o scd.Options) (scd.Result, error) {
		return fact.Load(w.ctx, w.warehouse, described, o)
	})

	next, facts, rejected := w.model, maps.Clone(w.facts), 0
	for _, r := range rows {
		m := &next[r.key]
		m.mentioned = true
		lacking := len(w.stored.versions[r.key]) == 0 || w.isWithdrawn(r.key)
		if lacking && m.erasedAt == 0 && w.unmatched() == "" {
			rejected++
			continue
		}
		if !w.settings[factsHaveTime] {
			r.at = f.at
			if old, known := facts[r.number]; known {
				r.at = old.at
			}
		}
		facts[r.number] = r
	}
	if w.settings[factsDelete] || w.factsFromFolder() {
		maps.DeleteFunc(facts, func(number int, _ factRow) bool {
			return !slices.ContainsFunc(rows, func(r factRow) bool { return r.number == number })
		})
	}
	var expected verdict
	if rejected > w.settings.rejectLimit() {
		expected.add(mustFail(badRow))
	}
	if !w.judge(expected, err) {
		return
	}
	// Only a table that dimload made has a primary key to refer to.
	if w.settings[foreignKey] && !w.settings[adopted] && len(w.facts) == 0 && len(facts) > 0 {
		w.exec("alter table dw.%s add foreign key (person_key) references %s", w.factTable, w.tableName())
	}
	before := w.model
	w.model, w.facts = next, facts
	w.check()
	w.checkNewPlaceholders(&before)
	if result.Rejected != int64(rejected) {
		fail("counts", "%d facts were rejected, not %d", result.Rejected, rejected)
	}
}

// checkNewPlaceholders checks that a key which only this load's facts have named starts with the earliest of them.
func (w *world) checkNewPlaceholders(before *naiveModel) {
	for k, all := range w.stored.versions {
		if !w.settings[factsHaveTime] || before[k].mentioned || len(all) != 1 || !all[0].isPlaceholder() {
			continue
		}
		earliest := openEnd
		for _, r := range w.facts {
			if r.key == key(k) {
				earliest = min(earliest, w.settings.bound(r.at))
			}
		}
		if all[0].start != earliest {
			fail("placeholder", "that of %v should start at %v", key(k), earliest)
		}
	}
}

func (r factRow) String() string { return fmt.Sprintf("#%d=%v@%v", r.number, r.key, r.at) }

// strandsFacts refuses a change that leaves a fact with no version under unmatched: error.
func (w *world) strandsFacts(next *naiveModel) verdict {
	for _, r := range w.facts {
		if w.unmatched() == "" && len(next[r.key].said(next[r.key].withdrawn...)) == 0 && w.stored.facts[r.number].pointer != w.stored.unknownRow {
			return mustFail(otherRefusal)
		}
	}
	return verdict{}
}

// isWithdrawn reports a key that has only versions which corrected files have taken back.
func (w *world) isWithdrawn(k key) bool {
	m, versions := &w.model[k], w.stored.versions[k]
	return len(m.said()) == 0 && len(m.said(m.withdrawn...)) > 0 && len(versions) > 0 && len(filter(versions, version.held)) == 0
}

// checkFacts checks that the fact table has the facts, and that each points to the version of its time.
func (w *world) checkFacts() {
	if len(w.stored.facts) != len(w.facts) {
		fail("fact rows", "there are %d facts, not %d", len(w.stored.facts), len(w.facts))
	}
	for _, number := range slices.Sorted(maps.Keys(w.facts)) {
		r, got := w.facts[number], w.stored.facts[number]
		if got.amount != fmt.Sprint(r.amount) {
			fail("fact rows", "%v has the amount %q, not %d", r, got.amount, r.amount)
		}
		m, versions := &w.model[r.key], w.stored.versions[r.key]
		// Whether a fact follows an erased key that has come back is not promised.
		mayBeUnknown := m.erasedAt != 0 || len(versions) == 0 && (w.unmatched() == fact.UnmatchedUnknown || w.onceWithdrawn[r.key])
		if mayBeUnknown && got.pointer != "" && got.pointer == w.stored.unknownRow {
			continue
		}
		want := versions.covering(w.settings.bound(r.at))
		if w.isWithdrawn(r.key) {
			want, w.onceWithdrawn[r.key] = []string{w.stored.unknownRow}, true
		}
		if !slices.Contains(want, got.pointer) {
			fail("fact pointer", "%v points to %s, not to %v", r, got.pointer, want)
		}
	}
}

// covering returns the surrogate keys that a fact of a time may take: the version in
// force, else the one before, else the first. If no version ever held, any will do.
func (all versions) covering(at instant) []string {
	held := filter(all, version.held)
	if len(held) == 0 {
		var keys []string
		for _, v := range all {
			keys = append(keys, v.surrogateKey)
		}
		return keys
	}
	begun := filter(held, func(v version) bool { return v.start <= at })
	if len(begun) == 0 {
		return []string{held[0].surrogateKey}
	}
	return []string{last(begun).surrogateKey}
}
