package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/dimload/dimload/internal/cli/display"
)

// defaultLogLevel is the annotation by which a command logs more than warnings.
const defaultLogLevel = "default-log-level"

var logLevels = []string{"debug", "info", "warn", "error"}

// startLog puts a logger in the command's context: lines for a person on a
// terminal, and JSON elsewhere.
func (a *app) startLog(cmd *cobra.Command) error {
	name := cmp.Or(string(a.logLevel), cmd.Annotations[defaultLogLevel], "warn")
	level, err := zerolog.ParseLevel(name)
	if err != nil || !slices.Contains(logLevels, name) {
		return fmt.Errorf("--log-level %s: write one of %s", name, strings.Join(logLevels, ", "))
	}
	var out io.Writer = a.stderr
	if a.stderr.Terminal {
		out = zerolog.ConsoleWriter{Out: a.stderr, NoColor: !a.stderr.Colour, TimeFormat: time.TimeOnly, FormatPrepare: defuse}
	}
	cmd.SetContext(zerolog.New(out).Level(level).With().Timestamp().Logger().WithContext(cmd.Context()))
	return nil
}

// defuse does for an event's message what zerolog does for its other fields.
func defuse(event map[string]any) error {
	if message, ok := event[zerolog.MessageFieldName].(string); ok {
		event[zerolog.MessageFieldName] = display.Text(message)
	}
	return nil
}
