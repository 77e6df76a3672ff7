package history

import (
	"cmp"
	"slices"
	"sort"

	"github.com/dimload/dimload/scd/row"
)

// observation is one sight of a key, from a snapshot or an event.
type observation struct {
	// effective orders the rows of one instant, where that matters.
	at, effective row.Time
	run           int64
	// version is nil if the key was gone.
	version *version
}

// keySnapshots is what the snapshots say about one key.
type keySnapshots struct {
	*loadIndex
	// spans are the snapshots that listed the key, in order.
	spans []keySpan
}

type keySpan struct {
	span
	// version is nil if the snapshots saw a delete, or rejected the key's row.
	version  *version
	rejected bool
}

// readSnapshots looks the key up in an index of snapshots.
func (p *Planner) readSnapshots(index *loadIndex) {
	k := &p.snapshots
	k.loadIndex, k.spans = index, k.spans[:0]
	if len(index.loads) == 0 {
		return
	}
	add := func(spans []span, v *version, rejected bool) {
		for _, s := range spans {
			k.spans = append(k.spans, keySpan{s, v, rejected})
		}
	}
	for _, v := range p.versions.all() {
		add(index.versions[v.ID], v, false)
	}
	if p.tombstone != nil {
		add(index.spansOf(p.tombstone), nil, false)
	}
	if p.rejected != nil {
		add(index.spansOf(p.rejected), nil, true)
	}
	slices.SortStableFunc(k.spans, func(a, b keySpan) int { return cmp.Compare(a.from, b.from) })
}

// spanFrom returns the first of the spans that holds position i or lies after it.
func (k *keySnapshots) spanFrom(i int) int {
	return sort.Search(len(k.spans), func(n int) bool { return k.spans[n].to > i })
}

// observation returns what the snapshot at position i saw, and whether it says anything of the key.
func (k *keySnapshots) observation(i int) (observation, bool) {
	load := &k.loads[i]
	o := observation{at: load.At, run: load.Run}
	n := k.spanFrom(i)
	if n == len(k.spans) || k.spans[n].from > i {
		return o, load.Complete
	}
	o.version = k.spans[n].version
	return o, !k.spans[n].rejected
}

// lastAt returns the last observation of exactly that time, if there is one.
func (k *keySnapshots) lastAt(t row.Time) (observation, bool) {
	for i := k.after(t) - 1; i >= 0 && k.loads[i].At == t; i-- {
		o, observed := k.observation(i)
		if observed {
			return o, true
		}
	}
	return observation{}, false
}

// nextFrom returns the first position from i on whose snapshot says something of the key, or the end.
func (k *keySnapshots) nextFrom(i int, kind sightings) int {
	end := len(k.loads)
	if i >= end {
		return end
	}
	for _, s := range k.spans[k.spanFrom(i):] {
		if kind == anySighting && k.nextComplete[i] < s.from {
			break
		}
		if s.version != nil || kind == anySighting && !s.rejected {
			return max(s.from, i)
		}
		i = s.to
	}
	if kind == anySighting {
		return k.nextComplete[i]
	}
	return end
}
