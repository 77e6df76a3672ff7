package history_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/dimload/dimload/checksum"
	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/scd/row"
)

// The columns of the test dimension.
const (
	tracked = iota
	overwritten
	fixed
	ignored
	effective
	previous
	number
	columns
)

// memory keeps one key's plans as the table and the ledger would.
type memory struct {
	rules history.Rules
	key   history.Key
	loads []history.Snapshot
	// undone has runs, and made the versions that each run made.
	undone                map[int64]bool
	made                  map[int64]*roaring64.Bitmap
	closed, inferred      *roaring64.Bitmap
	run, version, eventID int64
}

func newMemory(dated bool, late history.Late, firstStart row.Time) *memory {
	timestamp := row.MustType("timestamp")
	rules := history.Rules{
		Dated: dated, EffectiveAt: effective, Late: late, FirstStart: firstStart, FormerFirstStart: firstStart,
		Clock: history.Clock{Zone: time.UTC, Step: 1}, Summed: []int{tracked, overwritten},
		Columns: []history.Column{
			tracked:     {Column: row.Column{Name: "v"}},
			overwritten: {Column: row.Column{Name: "name"}, Role: history.Overwrite},
			fixed:       {Column: row.Column{Name: "born"}, Role: history.Fixed},
			ignored:     {Column: row.Column{Name: "synced"}, Role: history.Ignored},
			effective:   {Column: row.Column{Name: "t", Type: timestamp}, Role: history.Ignored},
			previous:    {Column: row.Column{Name: "was"}, Role: history.Previous, Of: tracked},
			number:      {Column: row.Column{Name: "n"}, Role: history.Number},
		},
	}
	return &memory{
		rules: rules, undone: map[int64]bool{}, made: map[int64]*roaring64.Bitmap{},
		closed: roaring64.New(), inferred: roaring64.New(),
	}
}

// sight is a row. Its value is "" for a delete.
type sight struct {
	at          row.Time
	value, name string
	unseen      bool
}

// load is what one load saw. If it is complete and has no rows, the key was absent or its row rejected.
type load struct {
	at                 row.Time
	complete, rejected bool
	rows               []sight
}

func (m *memory) standing() []history.Snapshot {
	return slices.DeleteFunc(slices.Clone(m.loads), func(s history.Snapshot) bool { return m.undone[s.Run] })
}

func (m *memory) planner() *history.Planner {
	m.run++
	p := &history.Planner{
		Rules: m.rules, Run: m.run, LastLoad: history.Never, LastVersion: m.version, LastEvent: m.eventID,
	}
	p.Past = history.NewPast(m.standing(), m.inferred, m.closed)
	for _, l := range m.standing() {
		p.LastLoad = max(p.LastLoad, l.At)
	}
	return p
}

func (m *memory) stored() *history.Key {
	k := &m.key
	return &history.Key{
		Versions: slices.Clone(k.Versions), Events: slices.Clone(k.Events), Images: slices.Clone(k.Images),
	}
}

// row gives the fixed and the ignored column the number of the run, so that a value shows where it came from.
func (m *memory) row(s sight) history.Row {
	values := make(row.Row, columns)
	values[tracked], values[overwritten] = row.Text(s.value), row.Text(s.name)
	values[fixed], values[ignored] = fmt.Append(nil, m.run), fmt.Append(nil, m.run)
	values[effective] = s.at.Append(nil)
	return history.Row{Effective: s.at, Values: values, Sum: m.sum(values), Deleted: s.value == "", Unseen: s.unseen}
}

func (m *memory) sum(values row.Row) checksum.Sum {
	return m.rules.Sum(new(checksum.Hasher), values, m.rules.Summed)
}

// load runs some loads, which are in order of time, as one run.
func (m *memory) load(loads ...load) (wrote bool, err error) {
	p := m.planner()
	loadedAt := map[row.Time]bool{}
	for _, s := range m.standing() {
		loadedAt[s.At] = true
	}
	var input []history.Load
	var seen []history.Snapshot
	for i, l := range loads {
		in := history.Load{Index: i, At: l.at, ShowsPresent: l.complete, Rejected: l.rejected, Rerun: loadedAt[l.at]}
		for _, s := range l.rows {
			in.Rows = append(in.Rows, m.row(s))
		}
		slices.SortStableFunc(in.Rows, func(a, b history.Row) int { return cmp.Compare(a.Effective, b.Effective) })
		if len(in.Rows) > 0 || l.complete {
			input = append(input, in)
		}
		seen = append(seen, history.Snapshot{
			Run: m.run, At: l.at, Dated: m.rules.Dated, Complete: l.complete, Seen: history.NewMarks(),
		})
	}
	plan, err := p.Load(m.stored(), input)
	if err != nil {
		return false, err
	}
	for _, mark := range plan.Marks {
		if mark.Event {
			seen[mark.Load].Seen.Events.Add(uint64(mark.ID))
		} else {
			seen[mark.Load].Seen.Versions.Add(uint64(mark.ID))
		}
	}
	m.loads = append(m.loads, seen...)
	m.apply(p, plan)
	return plan.Writes(), nil
}

func (m *memory) undo(runs ...int64) {
	p := m.planner()
	u := history.Undoing{
		Runs: roaring64.New(), Made: roaring64.New(), Undone: roaring64.New(), MadeBy: map[int64]int64{},
		Since: history.Open, Reordered: history.Open,
	}
	for _, run := range runs {
		u.Runs.Add(uint64(run))
		m.undone[run] = true
	}
	u.Standing = m.standing()
	for _, l := range m.loads {
		if !slices.Contains(runs, l.Run) {
			continue
		}
		u.TakenBack = append(u.TakenBack, l)
		if !l.Dated {
			u.Since = min(u.Since, l.At)
		}
	}
	for run, made := range m.made {
		for id := range roaring64.Values(made) {
			u.MadeBy[int64(id)] = run
		}
		u.Made.Or(made)
		if m.undone[run] {
			u.Undone.Or(made)
		}
	}
	m.apply(p, p.Undo(m.stored(), history.NewUndo(u)))
}

func (m *memory) apply(p *history.Planner, plan *history.Plan) {
	gone, added := map[int64]bool{}, slices.Clone(plan.Inserts)
	for _, v := range plan.Deletes {
		gone[v.ID] = true
	}
	for _, u := range plan.Updates {
		gone[u.Old.ID] = true
		added = append(added, u.New)
	}
	m.key.Versions = slices.DeleteFunc(m.key.Versions, func(v history.Version) bool { return gone[v.ID] })
	for _, v := range added {
		stored := *v
		stored.Values = v.Values.Clone()
		m.key.Versions = append(m.key.Versions, stored)
	}
	slices.SortFunc(m.key.Versions, func(a, b history.Version) int {
		return cmp.Or(cmp.Compare(a.Start, b.Start), cmp.Compare(a.End, b.End), cmp.Compare(a.ID, b.ID))
	})

	m.made[m.run] = setOf(plan.Made)
	if !m.rules.Dated {
		m.inferred.Or(m.made[m.run])
	}
	m.closed.Or(setOf(plan.Closed))
	dropped := setOf(plan.DropEvents)
	m.key.Events = slices.DeleteFunc(m.key.Events, func(e history.Event) bool { return dropped.Contains(uint64(e.ID)) })
	m.key.Events = append(m.key.Events, plan.AddEvents...)
	m.key.Images = append(m.key.Images, plan.Images...)
	m.version, m.eventID = p.LastVersion, p.LastEvent
}

func setOf(ids []int64) *roaring64.Bitmap {
	set := roaring64.New()
	for _, id := range ids {
		set.Add(uint64(id))
	}
	return set
}

// adopt adds a version as another tool would have. It stores no effective_at if that is history.Never.
func (m *memory) adopt(value string, effectiveAt, start, end row.Time) {
	m.version++
	values := make(row.Row, columns)
	values[tracked], values[overwritten], values[fixed] = row.Text(value), row.Text(""), row.Text("0")
	if effectiveAt != history.Never {
		values[effective] = effectiveAt.Append(nil)
	}
	v := history.Version{ID: m.version, Start: start, End: end, Values: values, Sum: m.sum(values)}
	m.key.Versions = append(m.key.Versions, v)
}

// valueAt returns the tracked value in force at a time, or "".
func (m *memory) valueAt(t row.Time) string {
	for _, v := range m.key.Versions {
		if v.Start <= t && t < v.End {
			return string(v.Values[tracked])
		}
	}
	return ""
}

func (m *memory) active() string { return m.valueAt(history.Open - 1) }

// String lists the versions as "A1[5,9) B2[9,)": value, surrogate key, bounds.
func (m *memory) String() string {
	var all []string
	for _, v := range m.key.Versions {
		end := ""
		if v.End != history.Open {
			end = fmt.Sprint(int64(v.End))
		}
		all = append(all, fmt.Sprintf("%s%d[%d,%s)", v.Values[tracked], v.ID, int64(v.Start), end))
	}
	return strings.Join(all, " ")
}
