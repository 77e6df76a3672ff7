package run

import (
	"cmp"
	"fmt"
	"math/big"
	"strconv"
	"time"

	"github.com/dimload/dimload/checksum"
	"github.com/dimload/dimload/internal/engine/intake"
	"github.com/dimload/dimload/internal/postgres/ledger"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/scdtype"
	"github.com/dimload/dimload/scd/source"
)

const (
	defaultLookBackTime  = time.Hour
	defaultLookBackCount = 10000
)

// lookBack returns how far behind its watermark a read starts: microseconds for
// a time, and otherwise a count.
func lookBack(w scdtype.Watermark, of *row.Type) (int64, error) {
	switch {
	case of.IsTime() && w.LookBack == "":
		return defaultLookBackTime.Microseconds(), nil
	case of.IsTime():
		back, err := time.ParseDuration(w.LookBack)
		if err != nil {
			return 0, fmt.Errorf("look_back is %s, but the watermark %s is a time; write a duration such as 1h", w.LookBack, w.Column)
		}
		return back.Microseconds(), nil
	case of.Kind != row.KindInteger && of.Kind != row.KindNumeric:
		return 0, fmt.Errorf("the watermark %s has the type %s; it must be a time or a number that grows when a row changes",
			w.Column, of)
	case w.LookBack == "":
		return defaultLookBackCount, nil
	}
	back, err := strconv.ParseInt(w.LookBack, 10, 64)
	if err != nil {
		return 0, fmt.Errorf("look_back is %s, but the watermark %s is a number; write a count such as 1000", w.LookBack, w.Column)
	}
	return back, nil
}

// usesWatermark reports whether the load reads by a watermark. Dated files and backfills do not.
func (in *Input) usesWatermark() bool {
	return in.sources.Watermark.Column != "" && !in.sources.Backfill && len(in.Files) == 0
}

func (in *Input) watermarkType() *row.Type { return &in.Layout.Table.Values[in.Layout.Watermark].Type }

func (in *Input) checkWatermark() error {
	if in.Layout.Watermark < 0 {
		return nil
	}
	_, err := lookBack(in.sources.Watermark, in.watermarkType())
	return err
}

// since returns where to start reading a source that has this watermark, or nil for all of it.
func (in *Input) since(mark ledger.Watermark) *source.Since {
	if in.options.Full || !in.usesWatermark() || mark.Column != in.sources.Watermark.Column || mark.Value == "" {
		return nil
	}
	kind, _ := row.ParseType(mark.Type)
	back, err := lookBack(in.sources.Watermark, &kind)
	if err != nil {
		return nil // checkWatermark reports it
	}
	column := in.sources.Settings.WatermarkName()
	if at, err := row.ParseTime(row.Text(mark.Value), nil); kind.IsTime() && err == nil {
		return &source.Since{Column: column, Value: (at - row.Time(back)).String()}
	}
	number, isNumber := new(big.Rat).SetString(mark.Value)
	if !isNumber {
		return nil
	}
	floor := new(big.Int).Div(number.Num(), number.Denom())
	return &source.Since{Column: column, Value: floor.Sub(floor, big.NewInt(back)).String()}
}

// origin names the rows that a watermark is about. A query's text stays out of the ledger.
func origin(part *intake.Part) string {
	return part.Name + " " + checksum.Of([]byte(part.Selection)).String()
}

func (in *Input) noteWatermark(chunk *intake.Chunk) {
	highest := in.highest[chunk.Part]
	if chunk.High != nil && (highest == nil || in.watermarkType().Compare(chunk.High, highest) > 0) {
		in.highest[chunk.Part] = chunk.High
	}
}

// advanceWatermarks returns the watermarks after this load, given those from before it.
func (in *Input) advanceWatermarks(before []ledger.Watermark, now time.Time) []ledger.Watermark {
	if !in.usesWatermark() || in.Layout.Watermark < 0 {
		return before
	}
	kind := in.watermarkType()
	marks := make([]ledger.Watermark, len(in.Parts))
	for i, part := range in.Parts {
		if i < len(before) && (part.Partial || !part.Live) {
			marks[i] = before[i]
		}
		highest := in.highest[i]
		if highest == nil || !part.Live {
			continue
		}
		greatest := greatestLoaded(marks[i])
		if greatest == "" || kind.Compare(highest, row.Text(greatest)) > 0 {
			greatest = string(highest)
		}
		if kind.IsTime() {
			highest = notAhead(highest, kind, now.In(in.sources.Zone))
		}
		if marks[i].Value == "" || kind.Compare(highest, row.Text(marks[i].Value)) > 0 {
			marks[i] = ledger.Watermark{
				Source: origin(part), Column: in.sources.Watermark.Column, Type: kind.Name, Value: string(highest),
			}
		}
		marks[i].Greatest = ""
		if greatest != marks[i].Value {
			marks[i].Greatest = greatest
		}
	}
	return marks
}

func greatestLoaded(mark ledger.Watermark) string { return cmp.Or(mark.Greatest, mark.Value) }

// BeyondWatermark reports whether a row of a part is newer, by its watermark, than all that earlier loads read.
func (in *Input) BeyondWatermark(part int, values row.Row) bool {
	if part >= len(in.loaded) || in.loaded[part] == nil {
		return false
	}
	value := values[in.Layout.Watermark]
	return value != nil && in.watermarkType().Compare(value, in.loaded[part]) > 0
}

// noteLoaded keeps, for each part that has a watermark, the greatest value that has been loaded.
func (in *Input) noteLoaded(marks []ledger.Watermark) {
	if !in.usesWatermark() || in.Layout.Watermark < 0 {
		return
	}
	in.loaded = make([]row.Value, min(len(marks), len(in.Parts)))
	for i := range in.loaded {
		mark := marks[i]
		if mark.Value != "" && mark.Source == origin(in.Parts[i]) && mark.Column == in.sources.Watermark.Column {
			in.loaded[i] = row.Text(greatestLoaded(mark))
		}
	}
}

// notAhead holds a watermark back to the present, or one row dated in the future
// would hide every change until then.
func notAhead(mark row.Value, kind *row.Type, now time.Time) row.Value {
	present := now.Format(time.DateTime)
	switch kind.Kind {
	case row.KindDate:
		present = now.Format(time.DateOnly)
	case row.KindTimestamptz:
		present = now.UTC().Format(time.DateTime) + "+00"
	}
	if kind.Compare(mark, row.Text(present)) > 0 {
		return row.Text(present)
	}
	return mark
}

// EarlierWatermarks returns, for each source, the watermark that is further back. If
// keepGreatest is set, the rows up to a's still count as loaded.
func EarlierWatermarks(a, b []ledger.Watermark, keepGreatest bool) []ledger.Watermark {
	marks := make([]ledger.Watermark, min(len(a), len(b)))
	for i := range marks {
		if a[i].Value == "" || a[i].Source != b[i].Source || a[i].Column != b[i].Column || a[i].Type != b[i].Type {
			continue
		}
		kind, _ := row.ParseType(a[i].Type)
		marks[i] = a[i]
		if kind.Compare(row.Text(b[i].Value), row.Text(a[i].Value)) < 0 {
			marks[i] = b[i]
		}
		if keepGreatest {
			marks[i].Greatest = greatestLoaded(a[i])
		}
	}
	return marks
}
