package history_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/dimload/dimload/checksum"
	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/scd/row"
)

// The columns of the test dimension.
const (
	tracked = iota
	overwritten
	previous
	number
	effective
	columns
)

// memory keeps one key's plans as the table and the ledger would.
type memory struct {
	rules                 history.Rules
	key                   history.Key
	loads                 []history.Snapshot
	undone                map[int64]bool
	made                  map[int64]*roaring64.Bitmap
	closed, derived       *roaring64.Bitmap
	run, version, eventID int64
}

func newMemory(feed bool, late history.Late, firstStart row.Time) *memory {
	return &memory{
		rules: history.Rules{Feed: feed, EffectiveAt: effective, Late: late, FirstStart: firstStart, Summed: []int{tracked}, Columns: []history.Column{
			tracked:     {Column: row.Column{Name: "v"}},
			overwritten: {Column: row.Column{Name: "name"}, Role: history.Overwrite},
			previous:    {Column: row.Column{Name: "was"}, Role: history.Previous, Of: tracked},
			number:      {Column: row.Column{Name: "n"}, Role: history.Number},
			effective:   {Column: row.Column{Name: "t"}, Role: history.Ignored},
		}},
		undone: map[int64]bool{}, made: map[int64]*roaring64.Bitmap{}, closed: roaring64.New(), derived: roaring64.New(),
	}
}

// sight is a row: "" for a delete.
type sight struct {
	at          row.Time
	value, name string
}

// load is what one load saw. If it is complete and has no rows, the key was absent.
type load struct {
	at       row.Time
	complete bool
	rows     []sight
}

func (m *memory) planner() *history.Planner {
	m.run++
	p := &history.Planner{Rules: m.rules, Run: m.run, LastLoad: history.Never, LastVersion: m.version, LastEvent: m.eventID}
	p.Past = history.Past{Derived: m.derived, Closed: m.closed}
	for _, l := range m.loads {
		if !m.undone[l.Run] {
			if p.LastLoad = max(p.LastLoad, l.At); !m.rules.Feed {
				p.Past.Snapshots = append(p.Past.Snapshots, l)
			}
		}
	}
	slices.SortStableFunc(p.Past.Snapshots, func(a, b history.Snapshot) int { return cmp.Compare(a.At, b.At) })
	return p
}

func (m *memory) stored() *history.Key {
	return &history.Key{Versions: slices.Clone(m.key.Versions), Events: slices.Clone(m.key.Events), Images: slices.Clone(m.key.Images)}
}

// load runs some loads, which are in order of time, as one run.
func (m *memory) load(loads ...load) (wrote bool, err error) {
	p := m.planner()
	var input []history.Load
	var seen []history.Snapshot
	for i, l := range loads {
		in := history.Load{Index: i, At: l.at, Rerun: slices.ContainsFunc(m.loads, func(s history.Snapshot) bool { return s.At == l.at && !m.undone[s.Run] })}
		for _, s := range l.rows {
			values := make(row.Row, columns)
			values[tracked], values[overwritten] = row.Text(s.value), row.Text(s.name)
			values[effective] = s.at.Append(nil)
			in.Rows = append(in.Rows, history.Row{At: s.at, Values: values, Sum: checksum.Of(values[tracked]), Deleted: s.value == ""})
		}
		slices.SortStableFunc(in.Rows, func(a, b history.Row) int { return cmp.Compare(a.At, b.At) })
		if len(in.Rows) > 0 || l.complete {
			input = append(input, in)
		}
		seen = append(seen, history.Snapshot{Run: m.run, At: l.at, Complete: l.complete, Seen: history.NewMarks()})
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
	u := &history.Undoing{Runs: roaring64.New(), Seen: roaring64.New(), Fed: history.NewMarks(), Made: roaring64.New(), Undone: roaring64.New(), Since: history.Open}
	for _, run := range runs {
		m.undone[run] = true
	}
	for _, s := range p.Past.Snapshots {
		if m.undone[s.Run] {
			u.Since = min(u.Since, s.At)
		} else {
			u.Standing = append(u.Standing, s)
			u.Seen.Or(s.Seen.Versions)
		}
	}
	for _, l := range m.loads {
		if !m.undone[l.Run] {
			u.Runs.Add(uint64(l.Run))
		}
		if m.rules.Feed && !m.undone[l.Run] {
			u.Feeds = append(u.Feeds, l)
			u.Fed.Versions.Or(l.Seen.Versions)
			u.Fed.Events.Or(l.Seen.Events)
		}
	}
	for run, made := range m.made {
		if u.Made.Or(made); m.undone[run] {
			u.Undone.Or(made)
		}
	}
	m.apply(p, p.Undo(m.stored(), u))
}

func (m *memory) apply(p *history.Planner, plan *history.Plan) {
	remove := func(id int64) {
		m.key.Versions = slices.DeleteFunc(m.key.Versions, func(v history.Version) bool { return v.ID == id })
	}
	add := func(v history.Version) {
		v.Values = v.Values.Clone()
		m.key.Versions = append(m.key.Versions, v)
	}
	for _, v := range plan.Deletes {
		remove(v.ID)
	}
	for _, u := range plan.Updates {
		remove(u.Old.ID)
		add(*u.New)
	}
	for _, v := range plan.Inserts {
		add(*v)
	}
	slices.SortFunc(m.key.Versions, func(a, b history.Version) int {
		return cmp.Or(cmp.Compare(a.Start, b.Start), cmp.Compare(a.End, b.End), cmp.Compare(a.ID, b.ID))
	})
	m.made[m.run] = roaring64.New()
	for _, id := range plan.Made {
		if m.made[m.run].Add(uint64(id)); !m.rules.Feed {
			m.derived.Add(uint64(id))
		}
	}
	for _, id := range plan.Closed {
		m.closed.Add(uint64(id))
	}
	m.key.Events = slices.DeleteFunc(append(m.key.Events, plan.AddEvents...), func(e history.Event) bool { return slices.Contains(plan.DropEvents, e.ID) })
	m.key.Images = append(m.key.Images, plan.Images...)
	m.version, m.eventID = p.LastVersion, p.LastEvent
}

// adopt adds a version as another tool would have.
func (m *memory) adopt(value string, start, end row.Time) {
	m.version++
	values := make(row.Row, columns)
	values[tracked], values[overwritten] = row.Text(value), row.Text("")
	m.key.Versions = append(m.key.Versions, history.Version{ID: m.version, Start: start, End: end, Values: values, Sum: checksum.Of(values[tracked])})
}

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
