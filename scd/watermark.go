package scd

import (
	"fmt"
	"math/big"
	"strconv"
	"time"

	"github.com/dimload/dimload/checksum"
	"github.com/dimload/dimload/internal/engine/intake"
	"github.com/dimload/dimload/internal/layout"
	"github.com/dimload/dimload/internal/mapping"
	"github.com/dimload/dimload/internal/postgres/ledger"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/source"
)

const (
	defaultLookBackTime  = time.Hour
	defaultLookBackCount = 10000
)

// lookBack returns how far behind its watermark a read starts: microseconds for
// a time, and otherwise a count.
func (w Watermark) lookBack(of row.Type) (int64, error) {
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
		return 0, fmt.Errorf("the watermark %s has the type %s; it must be a time or a number that grows when a row changes", w.Column, of)
	case w.LookBack == "":
		return defaultLookBackCount, nil
	}
	back, err := strconv.ParseInt(w.LookBack, 10, 64)
	if err != nil {
		return 0, fmt.Errorf("look_back is %s, but the watermark %s is a number; write a count such as 1000", w.LookBack, w.Column)
	}
	return back, nil
}

func (l *load) checkWatermark(table *layout.Layout) error {
	if table.Watermark < 0 {
		return nil
	}
	_, err := l.d.Watermark.lookBack(table.Table.Values[table.Watermark].Type)
	return err
}

// since returns where to start reading a source, or nil for all of it, and the
// name of the source that the watermark is from.
func (l *load) since(index int) (*source.Since, string) {
	marks := l.session.Ledger.State.Watermarks
	if l.o.Full || l.kind != "load" || l.dated || index >= len(marks) || marks[index].Column != l.d.Watermark.Column || marks[index].Value == "" {
		return nil, ""
	}
	mark := marks[index]
	kind, _ := row.ParseType(mark.Type)
	back, err := l.d.Watermark.lookBack(kind)
	if err != nil {
		return nil, "" // checkWatermark reports it
	}
	since := &source.Since{Column: l.settings.WatermarkName()}
	if at, err := row.ParseTime(row.Text(mark.Value), nil); kind.IsTime() && err == nil {
		since.Value = (at - row.Time(back)).String()
	} else if n, ok := new(big.Rat).SetString(mark.Value); ok {
		floor := new(big.Int).Div(n.Num(), n.Denom())
		since.Value = floor.Sub(floor, big.NewInt(back)).String()
	} else {
		return nil, ""
	}
	return since, mark.Source
}

// origin names the rows that a watermark is about. A query's text stays out of the ledger.
func origin(part *intake.Part) string {
	return part.Name + " " + checksum.Of([]byte(part.Selection)).String()
}

// earlier returns, for each source, the watermark that is further back.
func earlier(a, b []ledger.Watermark) []ledger.Watermark {
	marks := make([]ledger.Watermark, min(len(a), len(b)))
	for i := range marks {
		kind, _ := row.ParseType(a[i].Type)
		if a[i].Value == "" || a[i].Source != b[i].Source || a[i].Column != b[i].Column || a[i].Type != b[i].Type {
			continue
		}
		if marks[i] = a[i]; kind.Compare(row.Text(b[i].Value), row.Text(a[i].Value)) < 0 {
			marks[i] = b[i]
		}
	}
	return marks
}

func (l *load) advanceWatermarks(run *mapping.Run) {
	table, state := run.Keeper.Layout, &l.session.Ledger.State
	if table.Watermark < 0 || l.kind != "load" || l.dated {
		return
	}
	kind := table.Table.Values[table.Watermark].Type
	marks := make([]ledger.Watermark, len(l.parts))
	for i, part := range l.parts {
		if i < len(state.Watermarks) && (part.Partial || !part.Live) {
			marks[i] = state.Watermarks[i]
		}
		high := run.High[i]
		if high == nil || !part.Live {
			continue
		}
		if kind.IsTime() {
			high = l.notAhead(high, kind)
		}
		if marks[i].Value == "" || kind.Compare(high, row.Text(marks[i].Value)) > 0 {
			marks[i] = ledger.Watermark{Source: origin(part), Column: l.d.Watermark.Column, Type: kind.Name, Value: string(high)}
		}
	}
	state.Watermarks = marks
}

// notAhead holds a watermark back to the present, or one row dated in the future
// would hide every change until then.
func (l *load) notAhead(high row.Value, kind row.Type) row.Value {
	now := l.session.Now.In(l.d.zone()).Format(time.DateTime)
	switch kind.Kind {
	case row.KindDate:
		now = now[:len(time.DateOnly)]
	case row.KindTimestamptz:
		now = l.session.Now.UTC().Format(time.DateTime) + "+00"
	}
	if kind.Compare(high, row.Text(now)) > 0 {
		return row.Text(now)
	}
	return high
}
