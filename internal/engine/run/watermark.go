package run

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/dimload/dimload/checksum"
	"github.com/dimload/dimload/internal/engine/intake"
	"github.com/dimload/dimload/internal/postgres/ledger"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/source"
)

// watermarkTracker works out a source's next watermark from the values that are read.
type watermarkTracker struct {
	kind row.Type
	// mark is what still holds of the stored watermark, and loaded the greatest value that earlier loads read.
	mark   ledger.Watermark
	loaded row.Value
	// present is nil unless the values are times. One row dated ahead would hide every change until then.
	present row.Value
	// greatest is the greatest value that was read, and reached the greatest that is not dated ahead.
	greatest, reached row.Value
	// now is zero unless the values may be times since 1970, and pastEpoch the greatest that is such a time by now.
	now       time.Time
	pastEpoch row.Value
	// unreadable means that a bad row's value could not be read.
	unreadable bool
}

func (w *watermarkTracker) see(value row.Value, isBad bool) {
	if value == nil {
		w.unreadable = w.unreadable || isBad
		return
	}
	if !w.now.IsZero() && (w.pastEpoch == nil || w.kind.Compare(value, w.pastEpoch) > 0) && isPastEpoch(string(value), w.now) {
		w.pastEpoch = append(w.pastEpoch[:0], value...)
	}
	if w.reached != nil && w.kind.Compare(value, w.reached) <= 0 || !isFinite(string(value)) {
		return
	}
	if w.present == nil || w.kind.Compare(value, w.present) <= 0 {
		w.reached = append(w.reached[:0], value...)
	}
	if w.greatest == nil || w.kind.Compare(value, w.greatest) > 0 {
		w.greatest = append(w.greatest[:0], value...)
	}
}

func (w *watermarkTracker) isBeyond(value row.Value) bool {
	return value != nil && w.loaded != nil && w.kind.Compare(value, w.loaded) > 0
}

// origin names the rows that a watermark is about. A query's text stays out of the ledger.
func origin(part *intake.Part) string {
	return part.Name + " " + checksum.Of([]byte(part.Selection)).String()
}

// resumeWatermark has a part read from its stored watermark, or returns why it must be read whole.
func (in *Input) resumeWatermark(part *intake.Part, t *tracker, stored ledger.Watermark) (reason string, err error) {
	settings, signs := in.sources.Watermark, t.cursor.Signs()
	w := &watermarkTracker{kind: signs.Watermark, mark: ledger.Watermark{
		Source: origin(part), Column: settings.Column, Type: signs.Watermark.Name,
		Basis: checksum.Of([]byte(in.basis(part).Digest), []byte(signs.Columns)).String(), FullAt: in.now,
	}}
	t.watermark = w
	if err := checkWatermark(settings, &w.kind); err != nil {
		return "", err
	}
	if w.kind.IsTime() {
		w.present = presentValue(&w.kind, in.now.In(in.sources.Zone))
	} else if _, err := strconv.Atoi(settings.LookBack); err != nil {
		w.now = in.now
	}
	if stored.Source != w.mark.Source || stored.Column != w.mark.Column || stored.Type != w.mark.Type || greatestLoaded(stored) == "" {
		return "there is no watermark yet", nil
	}
	// A counter that has started again says nothing of which rows are new.
	reaches, err := t.cursor.Reaches(cmp.Or(stored.Value, greatestLoaded(stored)))
	if err != nil || !reaches {
		return "the source's greatest value has fallen below the watermark", err
	}
	w.loaded = row.Text(greatestLoaded(stored))
	if stored.Basis != w.mark.Basis || in.changesTable() {
		return reasonBasis, nil
	}

	w.mark.Value, w.mark.Pending = stored.Value, stored.Pending
	w.mark.PendingAfter, w.mark.PendingOn = stored.PendingAfter, stored.PendingOn
	switch {
	case in.options.Full:
		return reasonAsked, nil
	case in.sources.NeedsKeys && in.isBefore():
		return reasonLate, nil
	case in.sources.KeepsFirst && !in.Unique():
		return "a key's first row may lie behind the watermark", nil
	case stored.Value == "":
		return "an open transaction or a rejected row has held the watermark back", nil
	}
	from, err := readFrom(settings, &w.kind, stored.Value, in.now)
	if err != nil {
		return "", err
	}
	if in.isFullDue(stored.FullAt) {
		t.choose(source.Since{Watermark: from}, source.Audit)
		return reasonDue, nil
	}
	w.mark.FullAt = stored.FullAt
	t.choose(source.Since{Watermark: from}, source.Recent)
	return "", nil
}

// next returns the watermark after a read. moment is where the source's transactions
// stood then, and own is the load's transaction if it is among them.
func (w *watermarkTracker) next(rejected []string, moment source.Moment, own uint64) ledger.Watermark {
	mark, horizon := w.mark, moment.Horizon(own)
	reached := w.higher(w.higher(mark.Value, mark.Pending), string(w.reached))
	if !w.now.IsZero() && !isPastEpoch(reached, w.now) {
		// In a column of times since 1970, a greater number is a time to come.
		last := w.higher(w.higher(mark.Value, mark.Pending), string(w.pastEpoch))
		if isPastEpoch(last, w.now) {
			reached = last
		}
	}
	// A transaction that was open may yet commit any value that was issued since it began.
	stillOpen := func(transaction string) bool { return slices.Contains(moment.Begun.Names, transaction) }
	if mark.Pending != "" && mark.PendingAfter <= horizon && !slices.ContainsFunc(mark.PendingOn, stillOpen) {
		mark.Value, mark.Pending = mark.Pending, ""
	}
	switch {
	case horizon == moment.Next && !moment.Begun.Unwritten:
		mark.Value, mark.Pending = reached, ""
	case mark.Pending == "" || mark.PendingAfter > moment.Next:
		mark.Pending, mark.PendingAfter, mark.PendingOn = reached, moment.Next, moment.Begun.Names
	}
	for _, value := range rejected {
		mark.Value, mark.Pending = w.lower(mark.Value, value), w.lower(mark.Pending, value)
	}
	if w.unreadable {
		mark.Value, mark.Pending = "", ""
	}
	if mark.Pending == "" {
		mark.PendingAfter, mark.PendingOn = 0, nil
	}
	if greatest := w.higher(string(w.loaded), string(w.greatest)); greatest != mark.Value {
		mark.Greatest = greatest
	}
	return mark
}

// higher and lower compare values of the watermark, of which "" is the lowest.
func (w *watermarkTracker) higher(a, b string) string {
	if w.lower(a, b) == a {
		return b
	}
	return a
}

func (w *watermarkTracker) lower(a, b string) string {
	if a == "" || b != "" && w.kind.Compare(row.Text(a), row.Text(b)) <= 0 {
		return a
	}
	return b
}

func greatestLoaded(mark ledger.Watermark) string { return cmp.Or(mark.Greatest, mark.Value) }

// EarlierWatermarks returns, for each source, the watermark that is further back. If
// keepGreatest is set, the rows up to a's still count as loaded.
func EarlierWatermarks(a, b []ledger.Watermark, keepGreatest bool) []ledger.Watermark {
	marks := make([]ledger.Watermark, min(len(a), len(b)))
	for i := range marks {
		if a[i].Source != b[i].Source || a[i].Column != b[i].Column || a[i].Type != b[i].Type {
			continue
		}
		var w watermarkTracker
		w.kind, _ = row.ParseType(a[i].Type)
		marks[i] = b[i]
		if w.lower(a[i].Value, b[i].Value) != b[i].Value {
			marks[i] = a[i]
		}
		if keepGreatest {
			marks[i].Greatest = greatestLoaded(a[i])
		}
	}
	return marks
}
