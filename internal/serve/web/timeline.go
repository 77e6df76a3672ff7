package web

import (
	"math"
	"slices"
	"time"
)

// phase says where a version lies from the present.
type phase string

const (
	past    phase = "past"
	inForce phase = "current"
	toCome  phase = "future"
)

func (v version) phaseAt(now time.Time) phase {
	switch {
	case v.Start.After(now):
		return toCome
	case v.End == nil || v.End.After(now):
		return inForce
	}
	return past
}

// timeline is a key's versions on one page, laid out from left to right.
type timeline struct {
	// Spans are newest first.
	Spans []span
	From  time.Time
	// Until is nil for a timeline that ends now.
	Until *time.Time
}

// span is a version's stretch of its key's timeline, in percent.
type span struct {
	version
	Phase    phase
	X, Width float64
	// Label says on which screens its number has room: "all", "wide" or "".
	Label string
}

// Middle is where its label stands.
func (s span) Middle() float64 { return s.X + s.Width/2 }

const (
	// evenShare is the part of a timeline that is dealt out equally, so that a
	// version of one second shows beside one that began in 1900.
	evenShare = 0.4
	// Labels stand at least this far apart, in percent, on a wide screen and on any.
	wideLabelGap, narrowLabelGap = 4, 12
)

// stretch is a version, or a gap if version is nil.
// Its length is in seconds, since a time.Duration cannot span three centuries.
type stretch struct {
	version *version
	seconds float64
}

// Timeline lays out the versions. Gaps stay empty.
func (k keyHistory) Timeline() timeline { return k.timelineAt(time.Now()) }

func (k keyHistory) timelineAt(now time.Time) timeline {
	line := timeline{From: k.Versions[0].Start, Until: k.until(now)}
	end := now
	if line.Until != nil {
		end = *line.Until
	}
	stretches, total := k.stretches(end)
	var x float64
	for _, s := range stretches {
		width := 100 / float64(len(stretches))
		if total > 0 {
			width = evenShare*width + (1-evenShare)*100*s.seconds/total
		}
		if s.version != nil {
			line.Spans = append(line.Spans, span{version: *s.version, Phase: s.version.phaseAt(now), X: x, Width: width})
		}
		x += width
	}
	slices.Reverse(line.Spans)
	label(line.Spans)
	return line
}

// until returns the start of the next page's versions, or else the last bound that lies ahead, or else nil.
func (k keyHistory) until(now time.Time) *time.Time {
	if k.next != nil {
		return k.next
	}
	var last *time.Time
	for _, v := range k.Versions {
		for _, bound := range []*time.Time{&v.Start, v.End} {
			if bound != nil && bound.After(now) && (last == nil || bound.After(*last)) {
				last = bound
			}
		}
	}
	return last
}

func (k keyHistory) stretches(end time.Time) (stretches []stretch, total float64) {
	add := func(v *version, from, to time.Time) {
		seconds := max(0, float64(to.UnixMicro()-from.UnixMicro())/1e6)
		stretches = append(stretches, stretch{v, seconds})
		total += seconds
	}
	for i, v := range k.Versions {
		if v.End == nil {
			add(&v, v.Start, end)
			continue
		}
		add(&v, v.Start, *v.End)
		if !v.Deleted {
			continue
		}
		back := end
		later := k.Versions[i+1:]
		next := slices.IndexFunc(later, func(other version) bool { return other.Start.After(*v.End) })
		if next >= 0 {
			back = later[next].Start
		}
		add(nil, *v.End, back)
	}
	return stretches, total
}

// label numbers as many spans as there is room for, from the newest.
func label(spans []span) {
	lastWide, lastNarrow := math.Inf(1), math.Inf(1)
	for i := range spans {
		middle := spans[i].Middle()
		if lastWide-middle < wideLabelGap {
			continue
		}
		spans[i].Label, lastWide = "wide", middle
		if lastNarrow-middle >= narrowLabelGap {
			spans[i].Label, lastNarrow = "all", middle
		}
	}
}

// HasNewer reports whether the key has versions after these.
func (k keyHistory) HasNewer() bool { return k.next != nil }
