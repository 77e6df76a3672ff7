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
//
// A delete passes only the stages that identify it. So does a bad row once its
// fault is known, so that its key is not taken for missing.
type reader struct {
	source.Reader
	*binding
	endRun func()

	// work has the source's values, then each stage's.
	work, out row.Row
	// deleted means that the current row is a delete.
	deleted bool
	// filtered means that it is a captured row that the filter does not keep, and that goes on as a delete does.
	filtered bool
	// unreadable is the source's own fault of the row, and failed the first stage that could not take it.
	unreadable *source.BadRow
	failed     *stage
}

// stage is a step that is bound to a source.
type stage struct {
	*step
	index int
	// run returns the values of the step's outputs: none to drop the row, and
	// several for a lookup that returns all its matches.
	run func(work row.Row) ([]row.Row, error)
	// slot is where its outputs start in the working row, and made reads them there.
	slot int
	made []expression.Operand
	// needs are the stages whose outputs it reads, and cells the source's columns that it reads.
	needs []*stage
	cells []int
	// secret means that it touches an excluded column, so its errors quote no value.
	secret bool

	// ran means that its outputs hold for the current row. Otherwise fault may say why not.
	ran   bool
	fault *dynlookup.RowError
	// pending are the results of run that have not been used yet.
	pending []row.Row
}

func (r *reader) Info() source.Info { return r.info }

// Rank implements source.Ranker. Rows that are made from one row have its rank.
func (r *reader) Rank() int64 { return source.RankOf(r.Reader) }

func (r *reader) Next() (row.Row, error) {
	for {
		from, err := r.advance()
		if err != nil {
			return nil, err
		}
		kept, err := r.pass(from)
		if err != nil {
			return nil, err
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
			r.unfilter()
			return i + 1, nil
		}
	}
	values, err := r.Reader.Next()
	r.unreadable = nil
	if err != nil {
		bad, ok := errors.AsType[*source.BadRow](err)
		if !ok {
			return 0, err
		}
		clear(r.work)
		r.unreadable, values = bad, bad.Row
	}
	copy(r.work, values)
	r.filtered = false
	r.deleted = r.onlyKeys() || r.marker.stage == nil && r.marker.marks(r.work)
	return 0, nil
}

// unfilter lets the filter decide anew for a lookup's next match.
func (r *reader) unfilter() {
	if r.filtered {
		r.info.Log.SetFiltered(false)
		r.deleted, r.filtered = false, false
	}
}

// onlyKeys reports whether the rows have nothing but their keys. They pass the same stages as deletes.
func (r *reader) onlyKeys() bool {
	if r.info.Log != nil {
		return r.info.Log.Change().Kind != source.Present
	}
	return r.info.Cursor != nil && r.info.Cursor.Extent() == source.OtherKeys
}

// pass runs the stages from one on, and reports whether the filter kept the row.
func (r *reader) pass(from int) (kept bool, err error) {
	if r.failed != nil && r.failed.index >= from {
		r.failed = nil
	}
	s := r.marker.stage
	if s != nil {
		r.deleted = r.onlyKeys() || s.index < from && s.ran && r.marker.marks(r.work)
	}
	for _, s := range r.stages[from:] {
		s.ran = false
		if !r.wants(s) {
			continue
		}
		if r.lacking != nil && !s.identifies {
			return false, r.lacking
		}
		s.pending, err = s.run(r.work)
		if err != nil {
			s.pending = nil
			if err := r.note(s, err); err != nil {
				return false, err
			}
			continue
		}
		if !s.take(r.work) {
			if r.info.Log == nil || !s.filters {
				return false, nil
			}
			r.info.Log.SetFiltered(true)
			r.deleted, r.filtered = true, true
			continue
		}
		s.ran = true
		if s == r.marker.stage {
			r.deleted = r.onlyKeys() || r.marker.marks(r.work)
		}
	}
	return true, nil
}

// wants reports whether a stage should run for the current row, and can.
func (r *reader) wants(s *stage) bool {
	if !r.deleted && r.unreadable == nil && r.failed == nil {
		return true
	}
	// A row that the filter would drop is no bad row.
	mayDrop := s.filters && !r.deleted && r.unreadable == nil
	waiting := slices.ContainsFunc(s.needs, func(needed *stage) bool { return !needed.ran })
	return (s.identifies || mayDrop) && !waiting && !slices.ContainsFunc(s.cells, r.inDoubt)
}

// inDoubt reports whether a cell of an unreadable row may be wrong. Only the key's
// own cells at the start of a row cannot have been shifted.
func (r *reader) inDoubt(at int) bool {
	return r.unreadable != nil && (r.work[at] == nil || r.unreadable.Shifted && at >= r.leadingKeyCells)
}

// note keeps a stage's fault of one row. Other errors are final.
func (r *reader) note(s *stage, err error) error {
	fault, ok := errors.AsType[*dynlookup.RowError](err)
	if !ok {
		return err
	}
	if r.failed == nil {
		r.failed, s.fault = s, fault
	}
	return nil
}

func (s *stage) take(work row.Row) bool {
	if len(s.pending) == 0 {
		return false
	}
	copy(work[s.slot:], s.pending[0])
	s.pending = s.pending[1:]
	return true
}

// emit returns the mapped row, or the bad row that it has become.
func (r *reader) emit() (row.Row, error) {
	copy(r.out, r.work[:len(r.source.Columns)])
	keyLost := false
	for i := range r.derived {
		d := &r.derived[i]
		r.out[d.at] = nil
		known := d.stage.ran && (d.identifies || !r.deleted)
		if known {
			value, err := d.Eval(r.work)
			if err != nil {
				if err := r.note(d.stage, err); err != nil {
					return nil, err
				}
			}
			r.out[d.at], known = value, err == nil
		}
		keyLost = keyLost || d.isKey && !known
	}
	for _, at := range r.hidden {
		r.out[at] = nil
	}
	if r.unreadable == nil && r.failed == nil {
		return r.out, nil
	}
	bad := r.badRow()
	// Without its computed parts, the row's key would pass for another.
	bad.Shifted = bad.Shifted || keyLost
	return nil, bad
}

func (r *reader) badRow() *source.BadRow {
	if r.unreadable == nil {
		return &source.BadRow{Row: r.out, Reason: r.failed.reason()}
	}
	bad := *r.unreadable
	bad.Row = r.out
	if bad.Column != "" && r.skipped(bad.Column) {
		bad.Reason = "its value cannot be read, and is not shown because the column is excluded"
	}
	return &bad
}

func (s *stage) reason() string {
	reason := s.fault.Error()
	if s.secret {
		reason = s.fault.Problem + " (values are not shown, because a column is excluded or masked)"
	}
	switch {
	case s.lookup != nil:
		return "lookup " + s.lookup.Name + ": " + reason
	case len(s.outputs) == 0:
		return "where: " + reason
	}
	return "the expr of " + s.outputs[0] + ": " + reason
}

func (r *reader) Close() error {
	r.endRun()
	err := r.Reader.Close()
	for _, closeLookup := range r.closers {
		err = errors.Join(err, closeLookup())
	}
	return err
}
