package schema

import (
	"errors"
	"fmt"
)

// refusal is a fault in the columns. It names columns and types, and never quotes a row.
type refusal struct{ error }

func refuse(format string, args ...any) error { return refusal{fmt.Errorf(format, args...)} }

// Redacted returns the whole message, which is fit for logs.
func (r refusal) Redacted() string { return r.Error() }

// note keeps a problem that need not stop the search for others. A nil one is none.
func (d *Draft) note(problem error) {
	if problem != nil {
		d.problems = append(d.problems, problem)
	}
}

// refusal returns all the problems so far as one error, or nil.
func (d *Draft) refusal() error {
	switch len(d.problems) {
	case 0:
		return nil
	case 1:
		return d.problems[0]
	}
	return refuse("there are %d problems with the columns:\n%w", len(d.problems), errors.Join(d.problems...))
}
