package history

import (
	"cmp"
	"slices"
	"sort"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/dimload/dimload/scd/row"
)

// A key's fixed values and a version's ignored values come from one row, and later rows' are never stored.
// So they must go when that row's load is undone or corrected. The load that first supplied them
// follows from the ledger's lists. Each later change of supplier is written down, in an image.

// Supplier is the load that a stored value came from. Its JSON form is stored.
// The zero Supplier is another tool, which no undo takes back.
type Supplier struct {
	Run int64 `json:"run"`
	// At is the load's time, or Never for any load of the run.
	At row.Time `json:"at"`
}

// Handover says whose value a Cell held, and whose took its place. Nil means that the value was cleared.
type Handover struct {
	From *Supplier `json:"from"`
	To   *Supplier `json:"to"`
}

func (p *Planner) supplierOf(load *Load) *Supplier {
	if load.Logged {
		return &Supplier{p.Run, Never}
	}
	return &Supplier{p.Run, load.At}
}

// counts reports whether a supplier's load stands.
func (u *Undo) counts(s *Supplier) bool {
	return s != nil && (s.Run == 0 || u.standing[*s] || s.At == Never && has(u.standingRuns, s.Run))
}

// arrivals returns an index of all the loads that stood or were replaced before the undo, in order of arrival.
func (u *Undo) arrivals() *loadIndex {
	if u.all == nil {
		loads := slices.Concat(u.Standing, u.Replaced, u.TakenBack)
		slices.SortStableFunc(loads, func(a, b Snapshot) int {
			return cmp.Or(cmp.Compare(a.Run, b.Run), cmp.Compare(a.At, b.At))
		})
		u.all = new(newLoadIndex(loads))
	}
	return u.all
}

// loadsOf returns the positions of a run's loads among the arrivals.
func (u *Undo) loadsOf(run int64) span {
	loads := u.arrivals().loads
	return span{
		from: sort.Search(len(loads), func(i int) bool { return loads[i].Run >= run }),
		to:   sort.Search(len(loads), func(i int) bool { return loads[i].Run > run }),
	}
}

// takenBack returns the positions of the loads of the runs that are taken back.
func (u *Undo) takenBack() []span {
	if u.takenSpans == nil {
		for run := range roaring64.Values(u.Runs) {
			u.takenSpans = append(u.takenSpans, u.loadsOf(int64(run)))
		}
	}
	return u.takenSpans
}

// keepsLoadsOf reports whether a run is left with loads that stand or are replaced.
func (u *Undo) keepsLoadsOf(run int64) bool {
	loads := u.loadsOf(run)
	return loads.from < loads.to && !has(u.Runs, run)
}

func (u *Undo) supplierAt(position int) *Supplier {
	load := &u.arrivals().loads[position]
	return &Supplier{load.Run, load.At}
}

// first returns the first position of s that is in any of the spans, or s.to.
func (s span) first(spans []span) int {
	for _, other := range spans {
		if other.to > max(s.from, other.from) {
			return min(max(other.from, s.from), s.to)
		}
	}
	return s.to
}

// makers finds the loads that made one key's versions.
type makers struct {
	planner *Planner
	undo    *Undo
	// ofVersion and ofTime have the key's observations, also those that no longer count.
	ofVersion map[*version][]*event
	ofTime    map[row.Time][]*event
}

func (p *Planner) newMakers(u *Undo) *makers {
	m := &makers{p, u, map[*version][]*event{}, map[row.Time][]*event{}}
	for _, e := range slices.Concat(p.events.all(), p.voided, p.withdrawn) {
		m.ofVersion[e.version] = append(m.ofVersion[e.version], e)
		m.ofTime[e.At] = append(m.ofTime[e.At], e)
	}
	return m
}

// of returns the load whose row a stored version was made from.
func (m *makers) of(v *version) *Supplier {
	run := m.undo.loadsOf(m.undo.MadeBy[v.ID])
	switch run.to - run.from {
	case 0:
		return &Supplier{}
	case 1:
		return m.undo.supplierAt(run.from)
	}
	for _, position := range []int{m.listingOwnRow(v, run), m.listingVersion(v, run), m.listingStart(v, run)} {
		if position < run.to {
			return m.undo.supplierAt(position)
		}
	}
	return &Supplier{m.undo.MadeBy[v.ID], Never}
}

// lostMaker reports whether the load that made a version does not count, since this undo or an earlier one.
func (m *makers) lostMaker(v *version) bool {
	return has(m.undo.Orphaned, v.ID) || !m.undo.counts(m.of(v))
}

// outlivedGiver reports, of the first version that has some value in a column, whether its own row
// had an ignored NULL there. The value then came from a version that an earlier undo has removed.
func (m *makers) outlivedGiver(v *version, c *Column) bool {
	p, all := m.planner, m.undo.arrivals()
	if m.undo.Orphaned.IsEmpty() || p.Horizon != nil {
		return false
	}
	maker, at := m.of(v), Never
	if p.Dated {
		at = v.Start
	}
	listedByMaker := func(kept *event) bool {
		isMaker := func(load Snapshot) bool { return load.Run == maker.Run && load.At == maker.At }
		return kept != nil && slices.ContainsFunc(all.spansOf(kept), func(s span) bool {
			return slices.ContainsFunc(all.loads[s.from:s.to], isMaker)
		})
	}
	// Only the first of an instant's rows is known to have had a NULL.
	isFirst := v.empty() && p.versions.at(p.versionsAfter(v.Start-1)) == v
	return listedByMaker(p.notes[note{KeptValue, at, c.tag()}]) ||
		isFirst && listedByMaker(p.notes[note{KeptAtFirst, at, c.tag()}])
}

// listingOwnRow returns the first of some loads that had the row whose effective_at a version stores.
func (m *makers) listingOwnRow(v *version, among span) int {
	all, stored := m.undo.arrivals(), m.planner.storedEffective(v)
	first := among.to
	if stored == v.Start {
		first = among.first(all.versions[v.ID])
	}
	for _, e := range m.ofVersion[v] {
		if e.Effective == stored {
			first = min(first, among.first(all.spansOf(e)))
		}
	}
	return first
}

// listingVersion returns the first of some loads that had any row of a version.
func (m *makers) listingVersion(v *version, among span) int {
	all := m.undo.arrivals()
	first := among.first(all.versions[v.ID])
	for _, e := range m.ofVersion[v] {
		first = min(first, among.first(all.spansOf(e)))
	}
	return first
}

// listingStart returns the first of some loads that saw the key at a version's start.
// That is the only trace of a row which its next row replaced at once.
func (m *makers) listingStart(v *version, among span) int {
	all := m.undo.arrivals()
	for i := among.from; i < among.to; i++ {
		if !all.loads[i].Dated && all.loads[i].At == v.Start {
			return i
		}
	}
	first := among.to
	for _, e := range m.ofTime[v.Start] {
		// A load that ended on a version which the same run made before this one has not made this one.
		endedBefore := e.version != nil && e.version.ID < v.ID && m.undo.MadeBy[e.version.ID] == m.undo.MadeBy[v.ID]
		if !endedBefore {
			first = min(first, among.first(all.spansOf(e)))
		}
	}
	lasting := m.planner.inForce(v.Start)
	if lasting != nil && lasting.Start == v.Start {
		first = min(first, among.first(all.versions[lasting.ID]))
	}
	return first
}

// madeFromOwnRow reports whether a version is known to be no copy. Without effective_at, a run of several loads
// may also have seen the copies that it made. But a copy starts at a time when the key was observed before.
func (m *makers) madeFromOwnRow(v *version) bool {
	run := m.undo.loadsOf(m.undo.MadeBy[v.ID])
	if m.planner.storedEffective(v) != Never {
		return m.listingOwnRow(v, run) < run.to
	}
	listing := run.first(m.undo.arrivals().versions[v.ID])
	if listing == run.to {
		return false
	}
	return run.to-run.from == 1 || m.undo.isFirstLoadAt(listing, v.Start) && len(m.ofTime[v.Start]) == 0
}

// isFirstLoadAt reports whether the load at a position among the arrivals was the first to have a time.
func (u *Undo) isFirstLoadAt(position int, t row.Time) bool {
	if u.firstAt == nil {
		u.firstAt = map[row.Time]int{}
		for i, load := range slices.Backward(u.arrivals().loads) {
			u.firstAt[load.At] = i
		}
	}
	first, found := u.firstAt[t]
	return found && first == position
}

// ofKey returns the load that had the key's first row. oldest is the version that was made first.
func (m *makers) ofKey(oldest *version) *Supplier {
	supplier := m.of(oldest)
	run := m.undo.loadsOf(supplier.Run)
	first := run.to
	for _, v := range m.planner.versions.all() {
		listing := m.listingVersion(v, run)
		if listing == run.to && v.empty() && m.undo.MadeBy[v.ID] == supplier.Run {
			listing = m.listingStart(v, run)
		}
		first = min(first, listing)
	}
	if first == run.to {
		return supplier
	}
	return m.undo.supplierAt(first)
}
