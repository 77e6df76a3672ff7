package derive

import (
	"errors"
	"slices"

	"github.com/dimload/dimload/dynlookup"
	"github.com/dimload/dimload/internal/engine/expression"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/source"
)

// reader passes a source's rows through the stages of a plan.
type reader struct {
	source.Reader
	plan    *plan
	req     source.Request
	done    func()
	closers []func() error

	source dynlookup.Layout
	info   source.Info
	stages []*stage
	// work has the source's values, then each stage's.
	work, out row.Row
	derived   []output
	// hidden are the positions in out whose values the request does not want.
	hidden []int
}

// stage is a step that is bound to a source.
type stage struct {
	*step
	// run returns the values of the step's outputs: none to drop the row, and
	// several for a lookup that returns all its matches.
	run func(work row.Row) ([]row.Row, error)
	// pending are the results of run that have not been used yet.
	pending []row.Row
	// slot is where its outputs start in the working row, and made reads them there.
	slot int
	made []expression.Operand
	// secret means that it touches an excluded column, so its errors quote no value.
	secret bool
}

// output is a derived column and its position.
type output struct {
	expression.Operand
	at    int
	stage *stage
}

func (r *reader) Info() source.Info { return r.info }

func (r *reader) Next() (row.Row, error) {
	for {
		from, err := r.advance()
		if err != nil {
			return nil, err
		}
		kept := true
		for i := from; i < len(r.stages) && kept; i++ {
			s := r.stages[i]
			if s.pending, err = s.run(r.work); err != nil {
				s.pending = nil
				return nil, r.reject(s, err)
			}
			kept = s.take(r.work)
		}
		if kept {
			return r.emit()
		}
	}
}

// advance takes the next pending match, or else the source's next row, and
// returns the first stage that has not seen it.
func (r *reader) advance() (int, error) {
	for i, s := range slices.Backward(r.stages) {
		if s.take(r.work) {
			return i + 1, nil
		}
	}
	values, err := r.Reader.Next()
	if err == nil {
		copy(r.work, values)
		return 0, nil
	}
	bad, ok := errors.AsType[*source.BadRow](err)
	if !ok {
		return 0, err
	}
	clear(r.work)
	copy(r.work, bad.Row)
	if bad.Column != "" && r.skipped(bad.Column) {
		return 0, r.badRow(bad.Column, "its value cannot be read, and is not shown because the column is excluded", bad.Shifted)
	}
	return 0, r.badRow(bad.Column, bad.Reason, bad.Shifted)
}

func (s *stage) take(work row.Row) bool {
	if len(s.pending) == 0 {
		return false
	}
	copy(work[s.slot:], s.pending[0])
	s.pending = s.pending[1:]
	return true
}

func (r *reader) emit() (_ row.Row, err error) {
	copy(r.out, r.work[:len(r.source.Columns)])
	for i := range r.derived {
		d := &r.derived[i]
		if r.out[d.at], err = d.Eval(r.work); err != nil {
			return nil, r.reject(d.stage, err)
		}
	}
	for _, at := range r.hidden {
		r.out[at] = nil
	}
	return r.out, nil
}

// reject turns a stage's fault of one row into a bad row. Other errors are final.
func (r *reader) reject(s *stage, err error) error {
	fault, ok := errors.AsType[*dynlookup.RowError](err)
	if !ok {
		return err
	}
	reason := fault.Error()
	if s.secret {
		reason = fault.Problem + " (values are not shown, because a column is excluded)"
	}
	switch {
	case s.lookup != nil:
		return r.badRow("", "lookup "+s.lookup.Name+": "+reason, false)
	case len(s.outputs) == 0:
		return r.badRow("", "where: "+reason, false)
	}
	return r.badRow("", "the expr of "+s.outputs[0]+": "+reason, false)
}

func (r *reader) badRow(column, reason string, shifted bool) error {
	clear(r.out)
	copy(r.out, r.work[:len(r.source.Columns)])
	for _, d := range r.derived {
		r.out[d.at] = nil
	}
	for _, at := range r.hidden {
		r.out[at] = nil
	}
	// Without its derived parts, the row's key would pass for another.
	shifted = shifted || slices.ContainsFunc(r.req.Key, func(names []string) bool { return r.plan.keyProducer(names) != nil })
	return &source.BadRow{Row: r.out, Shifted: shifted, Column: column, Reason: reason}
}

func (r *reader) Close() error {
	r.done()
	err := r.Reader.Close()
	for _, closeLookup := range r.closers {
		err = errors.Join(err, closeLookup())
	}
	return err
}
