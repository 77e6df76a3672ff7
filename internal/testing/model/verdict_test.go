package model

import (
	"errors"
	"slices"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/dimload/dimload/scd"
)

// refusal is a kind of error.
type refusal string

const (
	lateRow      refusal = "a late row that changes history"
	badRow       refusal = "more bad rows than max_rejects"
	brake        refusal = "an empty source under missing: close"
	repeatedKey  refusal = "rows of one key that cannot be put in order"
	serverError  refusal = "a statement that the server refused"
	otherRefusal refusal = "a step that cannot apply"
)

func refusalOf(err error) refusal {
	switch {
	case is[*scd.LateRowError](err):
		return lateRow
	case is[*scd.BadRowError](err):
		return badRow
	case is[*scd.BrakeError](err):
		return brake
	case is[*scd.DuplicateKeyError](err):
		return repeatedKey
	case is[*pgconn.PgError](err):
		return serverError
	}
	return otherRefusal
}

func is[E error](err error) bool {
	_, found := errors.AsType[E](err)
	return found
}

// verdict is what the model expects of a run. The zero value expects success.
type verdict struct {
	// required are reasons for which the run has to be refused. The rules leave those in allowed open.
	required, allowed []refusal
}

func mustFail(reason refusal) verdict { return verdict{required: []refusal{reason}} }

func mayFail(reason refusal) verdict { return verdict{allowed: []refusal{reason}} }

func (v *verdict) add(other verdict) {
	v.required = slices.Concat(v.required, other.required)
	v.allowed = slices.Concat(v.allowed, other.allowed)
}

// doubtLateness turns a required refusal of late rows into an allowed one.
func (v *verdict) doubtLateness() {
	v.required = filter(v.required, func(reason refusal) bool { return reason != lateRow })
	v.add(mayFail(lateRow))
}

// judge compares a run's error with the verdict, and reports whether the run succeeded.
// A run that is refused must leave the tables as they were.
func (w *world) judge(expected verdict, err error) bool {
	w.steps++
	if err == nil {
		if len(expected.required) > 0 {
			w.read()
			fail("refusal", "the run succeeded despite %s", expected.required[0])
		}
		return true
	}
	w.refused++
	w.log("    refused: %v", err)
	if !slices.Contains(slices.Concat(expected.required, expected.allowed), refusalOf(err)) {
		fail("success", "the rules do not call this %s", refusalOf(err))
	}
	before := w.stored
	w.read()
	if !before.equal(w.stored) {
		fail("all or nothing", "a refused run changed the tables")
	}
	return false
}

// withDryRun makes a dry run and then the real one, which must turn out the same.
func (w *world) withDryRun(options scd.Options, run func(scd.Options) (scd.Result, error)) (scd.Result, error) {
	dryOptions := options
	dryOptions.DryRun = true
	predicted, predictedErr := run(dryOptions)
	result, err := run(options)
	if (predictedErr == nil) != (err == nil) {
		fail("dry run", "it gave the error %v, and the run %v", predictedErr, err)
	}
	if err == nil && predicted.Counts != result.Counts {
		fail("dry run", "it counted %+v, and the run %+v", predicted.Counts, result.Counts)
	}
	return result, err
}
