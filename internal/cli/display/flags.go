package display

import (
	"strings"

	"github.com/dimload/dimload/scd"
)

var flagNames = strings.NewReplacer(
	"ChangesQuery.Since", "--since",
	"ChangesQuery.Until", "--until",
	"UndoSinceOptions.Run", "--since-run",
	"UndoSinceOptions.Time", "--since",
	"CompactOptions.Before", "--before",
	"EraseOptions.AllKeys", "--all-keys",
	"EraseOptions.Columns", "--columns",
	"Correction.From", "--from",
	"Correction.To", "--to",
	"Options.AllowChanged", "--allow-changed",
	"Options.AllowMissing", "--allow-missing",
	"Options.At", "--at",
	"Options.DryRun", "--dry-run",
	"Options.From", "--from",
	"Options.Full", "--full",
	"Options.Late", "--late",
	"Options.LockTimeout", "--lock-timeout",
	"Options.Memory", "--memory",
	"Options.Partial", "--partial",
	"Options.To", "--to",
)

// WithFlags returns a message of the library with its options named as the command's flags.
func WithFlags(message string) string { return flagNames.Replace(message) }

// RunsWithFlags applies WithFlags to the errors of runs.
func RunsWithFlags(runs []scd.Run) {
	for i := range runs {
		runs[i].Error = WithFlags(runs[i].Error)
	}
}
