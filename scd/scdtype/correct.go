package scdtype

import (
	"errors"
	"fmt"
	"time"

	"github.com/dimload/dimload/scd/row"
)

// Correction sets tracked values of one key for From <= t < To.
type Correction struct {
	// Key has one value per key column, with "" for NULL or the empty text.
	Key []string
	// A version must be in force at From. The default of To is that version's end.
	From, To time.Time
	// Set has the new values by column. Nil is NULL.
	Set map[string]*string
}

// Validate returns an error for a correction that could not apply to the dimension.
func (c *Correction) Validate(d *Dimension) error {
	switch {
	case len(c.Key) != len(d.Key):
		return fmt.Errorf("the key of %s is %v, and %d values were given", d.Name, d.Key, len(c.Key))
	case c.From.IsZero() || len(c.Set) == 0:
		return errors.New("a correction needs Correction.From and Correction.Set")
	case !c.To.IsZero() && !c.To.After(c.From):
		return errors.New("Correction.To must be later than Correction.From")
	}
	for name := range c.Set {
		if row.HasName(d.Key, name) {
			return fmt.Errorf("%s is part of the key, which says whose versions these are, so it cannot be set", name)
		}
	}
	return nil
}

// CorrectOptions are the choices of one Correct.
type CorrectOptions struct {
	// Confirm, if set, is shown what would change, if anything. Nothing does unless it returns true.
	Confirm func(Corrected) bool
	// LockTimeout is as in Options.
	LockTimeout time.Duration
}

// Corrected reports a Correct.
type Corrected struct {
	Dimension string `json:"dimension"`
	// RunID is 0 if the values held already, or if Confirm declined.
	RunID int64 `json:"run_id"`
	// Spans has each part of a version that gets other values, the EffectiveAt column's included.
	Spans []CorrectedSpan `json:"spans,omitempty"`
}

// CorrectedSpan is a time for which values change. To is nil for the active version.
type CorrectedSpan struct {
	From   time.Time     `json:"from"`
	To     *time.Time    `json:"to"`
	Values []ValueChange `json:"values"`
}
