package model

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/dimload/dimload/scd"
)

// alwaysFull is never drawn. It is on when a scenario is played again, to compare.
const alwaysFull setting = "--full"

// compareWithFull plays a scenario again with full reads, which must leave the same tables, ledger and counts.
func (s scenario) compareWithFull(ctx context.Context, db *database, shortcut outcome) *fault {
	s.settings = maps.Clone(s.settings)
	s.settings[alwaysFull] = true
	full := s.playOnce(ctx, db)
	if full.fault != nil {
		return full.fault
	}
	for i, want := range full.loads {
		if i >= len(shortcut.loads) || shortcut.loads[i] != want {
			return &fault{check: "shortcut", detail: fmt.Sprintf("with --full, load %d gave\n%s\nand not\n%s",
				i+1, want, strings.Join(shortcut.loads[i:min(i+1, len(shortcut.loads))], ""))}
		}
	}
	return nil
}

// present times differ from one play to the next.
var presentTimes = regexp.MustCompile(`now\([^)]*\)`)

// noteOutcome describes a load without its surrogate keys, which the two kinds of read may issue in another order.
func (w *world) noteOutcome(result scd.Result) {
	if result.Method == scd.MethodChanges {
		w.log("    fetched %d", result.Fetched)
	}
	if result.Method == scd.MethodChanges && result.Fetched < result.Read {
		w.shortcuts++
	}
	if !w.settings[besideFull] || w.stored == nil {
		return
	}
	versionsSeen, eventsSeen := w.lastSeen()
	numbers := map[string]string{}
	for _, handle := range w.exec("select handle, id from dimload.handles")[0].Rows {
		numbers[string(handle[0])] = string(handle[1])
	}
	lines := []string{fmt.Sprintf("%+v", result.Counts)}
	for k, all := range w.stored.versions {
		for _, v := range all {
			number, _ := strconv.ParseUint(cmp.Or(numbers[v.surrogateKey], v.surrogateKey), 10, 64)
			lines = append(lines, fmt.Sprintf("%v %s [%v,%v) seen: %t",
				key(k), v.cells.show(w.settings.shownColumns()), v.start, v.end, versionsSeen.Contains(number)))
		}
	}
	// Versions of one instant come in the order of their surrogate keys, which for dbt's is that of a hash.
	slices.Sort(lines)
	const events = "select id, key, kind, to_json(at) #>> '{}' from dimload.events order by key, kind, at, claimed, id"
	for _, e := range w.exec(events)[0].Rows {
		id, _ := strconv.ParseUint(string(e[0]), 10, 64)
		at := parseInstant(string(e[3]), time.UTC)
		lines = append(lines, fmt.Sprintf("event %q %s %v seen: %t", e[1], e[2], at, eventsSeen.Contains(id)))
	}
	w.outcomes = append(w.outcomes, presentTimes.ReplaceAllString(strings.Join(lines, "\n"), "now"))
}

// lastSeen returns the versions and events that the ledger lists for the last load.
func (w *world) lastSeen() (versions, events *roaring64.Bitmap) {
	const chain = `select encode(versions, 'base64'), encode(events, 'base64') from dimload.observations
		where (table_id, chain) = (select table_id, chain from dimload.observations order by run_id desc, id desc limit 1)`
	sets := []*roaring64.Bitmap{roaring64.New(), roaring64.New()}
	for _, differences := range w.exec(chain)[0].Rows {
		for i, encoded := range differences {
			if encoded != nil {
				difference := roaring64.New()
				_, err := difference.FromBase64(string(encoded))
				must(err)
				sets[i].Xor(difference)
			}
		}
	}
	return sets[0], sets[1]
}

// writeSource changes the source's rows. An open transaction does so with an id from before the last load.
func (w *world) writeSource(sql string) {
	if !w.settings[openWriter] {
		w.exec("%s", sql)
		return
	}
	w.write("begin; " + sql + "commit; begin; select pg_current_xact_id()")
}

// writeBeside has the open transaction delete the source's rows while a load runs, and take that back at the end.
func (w *world) writeBeside() (end func()) {
	if !w.settings[openWriter] || !w.sourceTableMade {
		return func() {}
	}
	w.write("savepoint beside; delete from src.people")
	return func() { w.write("rollback to beside") }
}

func (w *world) endWriter() {
	if w.settings[openWriter] && w.db.writer != nil {
		w.write("rollback")
	}
}

func (w *world) write(sql string) {
	_, err := w.db.writer.Exec(w.ctx, sql)
	must(err)
}
