package scdtype

import (
	"fmt"
	"strings"
	"time"

	"github.com/dimload/dimload/scd/row"
)

// SettingError is a fault in a Dimension or a Fact that shows without reading any data.
type SettingError struct {
	// Path leads to the setting by its names in dimload.yaml: columns, pay, type.
	Path   []string
	Reason string
}

func (e *SettingError) Error() string { return strings.Join(e.Path, ".") + ": " + e.Reason }

func badSetting(reason string, path ...string) error {
	return &SettingError{Path: path, Reason: reason}
}

// BadRowError is a bad row that a run could not set aside.
type BadRowError struct {
	Reject
	// Message names the row's place, and quotes the value.
	Message string
	// Exceeded is the MaxRejects that this row went past, or 0 if the row fails a run by itself.
	Exceeded int
	// Earlier has the messages of the first bad rows before this one. A run that fails stores no rejects.
	Earlier []string
}

func (e *BadRowError) Error() string {
	message := e.Message + e.limit()
	if len(e.Earlier) == 0 {
		return message
	}
	message += ". Before it:\n  " + strings.Join(e.Earlier, "\n  ")
	if unlisted := e.Exceeded - len(e.Earlier); unlisted > 0 {
		message += fmt.Sprintf("\n  and %d more; raise max_rejects to have them all set aside and listed", unlisted)
	}
	return message
}

// Redacted returns the message without any of the row's values, for logs.
func (e *BadRowError) Redacted() string {
	place := fmt.Sprintf("%s, line %d", e.Source, e.Line)
	if e.Column != "" {
		place += ", column " + e.Column
	}
	return place + ": a bad row" + e.limit()
}

func (e *BadRowError) limit() string {
	if e.Exceeded == 0 {
		return ""
	}
	return fmt.Sprintf("; that is more bad rows than max_rejects allows (%d)", e.Exceeded)
}

// Brake names a setting that refuses a load which does too much.
type Brake string

// The values of BrakeError.Brake.
const (
	BrakeEmpty   Brake = "empty" // a full snapshot has no rows
	BrakeMissing Brake = "max_missing"
	BrakeChanged Brake = "max_changed"
	BrakeDeleted Brake = "deleted" // a log's deletes and truncations pass max_missing
	BrakeShrunk  Brake = "shrunk"  // a file that was loaded has lost more rows than max_missing
)

// BrakeError is a load that was refused because it would close or change too many keys.
type BrakeError struct {
	Brake Brake
	Limit Limit
	// Load says which load of the run it was, such as a snapshot's file.
	Load string
	// Keys would have been closed or changed, of the InForce that had a version.
	Keys, InForce int64
	// Examples names a few of the keys.
	Examples []string
	// Facts means that the keys are those of facts, which would have been deleted.
	Facts bool
}

func (e *BrakeError) Error() string {
	if len(e.Examples) == 0 {
		return e.Redacted()
	}
	return e.message(" (such as " + strings.Join(e.Examples, "; ") + ")")
}

// Redacted returns the message without any key, for logs.
func (e *BrakeError) Redacted() string { return e.message("") }

func (e *BrakeError) message(examples string) string {
	verb, noun := "close", "keys"
	if e.Facts {
		verb, noun = "delete", "facts"
	}
	switch e.Brake {
	case BrakeEmpty:
		return fmt.Sprintf("%s has no rows, and would %s all %d %s%s; "+
			"if the source really is empty, pass Options.AllowMissing", e.Load, verb, e.Keys, noun, examples)
	case BrakeDeleted:
		return fmt.Sprintf("%s would close %d of %d keys%s, which is more than max_missing (%s); "+
			"the changes wait in the log, so if the keys really have gone, pass Options.AllowMissing",
			e.Load, e.Keys, e.InForce, examples, e.Limit)
	case BrakeShrunk:
		return fmt.Sprintf("%s has %d rows fewer than when it was loaded, which is more than max_missing (%s) of %d keys; "+
			"if it was cut short, put the whole file back, and to take those rows out of history, pass Options.AllowMissing",
			e.Load, e.Keys, e.Limit, e.InForce)
	case BrakeMissing:
		return fmt.Sprintf("%s would %s %d of %d %s as missing%s, which is more than max_missing (%s); "+
			"if the source has only some of the %[5]s, pass Options.Partial, "+
			"and if they really have gone, Options.AllowMissing",
			e.Load, verb, e.Keys, e.InForce, noun, examples, e.Limit)
	}
	return fmt.Sprintf("%s would change %d of %d keys%s, which is more than max_changed (%s); "+
		"to go ahead, pass Options.AllowChanged, and to see the changes first, add Options.DryRun",
		e.Load, e.Keys, e.InForce, examples, e.Limit)
}

// LateRowError is a row, or an absence, that LateError does not let change the past.
type LateRowError struct {
	// Place names the source and line. It is empty for an absence.
	Place string
	// Key is the natural key, as in "id=7".
	Key string
	// At is the row's time, and Next that of the key's next observation.
	At, Next time.Time
}

func (e *LateRowError) Error() string {
	return e.message(e.Key + " at " + row.TimeOf(e.At).StringIn(e.At.Location()))
}

// Redacted returns the message without the key or the row's time, for logs.
func (e *LateRowError) Redacted() string { return e.message("a key") }

func (e *LateRowError) message(key string) string {
	what := "the absence of " + key
	if e.Place != "" {
		what = e.Place + ": the row for " + key
	}
	return fmt.Sprintf("%s is late: the key was seen at %s, and this would change its history; "+
		"set `late` or Options.Late to splice (the row holds only until then) "+
		"or restate (it replaces all that came after it)",
		what, row.TimeOf(e.Next).StringIn(e.Next.Location()))
}

// DuplicateKeyError is a key with several rows that a load cannot choose between.
type DuplicateKeyError struct {
	// Place names the source, and the line if the source's order is meant.
	Place string
	// Key is the natural key, as in "id=7".
	Key string
	// Unordered means that the rows differ and nothing orders them. Otherwise
	// DuplicatesError refused them.
	Unordered bool
}

func (e *DuplicateKeyError) Error() string { return e.message("the key " + e.Key) }

// Redacted returns the message without the key, for logs.
func (e *DuplicateKeyError) Redacted() string { return e.message("a key") }

func (e *DuplicateKeyError) message(key string) string {
	if e.Unordered {
		return fmt.Sprintf("%s has differing rows for %s, and nothing says which comes first; "+
			"set order_by on the source, or add columns to `key`", e.Place, key)
	}
	return fmt.Sprintf("%s: %s appears again, and duplicates is error; "+
		"remove one of its rows, or set duplicates to history, first or last", e.Place, key)
}
