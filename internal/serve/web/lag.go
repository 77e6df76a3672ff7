package web

import (
	"time"

	"github.com/dustin/go-humanize"

	"github.com/dimload/dimload/internal/postgres/ledger"
	"github.com/dimload/dimload/internal/serve/schedule"
)

// tolerableLag is far more than the few seconds that a continuous dimension lags when all is well.
const tolerableLag = time.Minute

// lag is how long ago a table last had all that its source had committed, and how much of the log lies beyond it.
type lag struct {
	Seconds float64 `json:"seconds"`
	Bytes   int64   `json:"bytes"`
	// Behind means that it is too long. A dimension with any other schedule than continuous lags by design.
	Behind bool `json:"-"`
}

func lagOf(capture *ledger.Capture, when *schedule.Schedule) *lag {
	return &lag{
		Seconds: capture.LagSeconds(), Bytes: capture.LagBytes(),
		Behind: when.Continuous() && capture.Behind > tolerableLag,
	}
}

// String rounds to what is worth a look.
func (l lag) String() string {
	text := roughly(time.Duration(l.Seconds) * time.Second)
	if l.Bytes > 0 {
		text += ", " + humanize.IBytes(uint64(l.Bytes))
	}
	return text
}

func (s summary) isBehind() bool { return s.Lag != nil && s.Lag.Behind }
