package main

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/dimload/dimload/internal/cli/config"
	"github.com/dimload/dimload/internal/cli/display"
	"github.com/dimload/dimload/scd"
)

// exitStatus is, as an error, a failure that has been reported already.
type exitStatus int

const (
	exitOK exitStatus = iota
	exitFailed
	exitUsage
)

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

// usageError is a wrong call.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// exit reports how a command ended.
func (a *app) exit(ctx context.Context, cmd *cobra.Command, err error) int {
	if err == nil {
		return int(exitOK)
	}
	if status, reported := errors.AsType[exitStatus](err); reported {
		return int(status)
	}
	// Whoever closed the pipe has read enough.
	if errors.Is(a.stdout.Err(), syscall.EPIPE) {
		return int(exitFailed)
	}
	a.printError(explain(ctx, err))
	if _, wrongCall := errors.AsType[usageError](err); wrongCall {
		a.stderr.Printf("See `%s --help`.\n", cmd.CommandPath())
	}
	return int(statusOf(err))
}

func statusOf(err error) exitStatus {
	_, call := errors.AsType[usageError](err)
	_, file := errors.AsType[*config.Error](err)
	_, setting := errors.AsType[*scd.SettingError](err)
	if call || file || setting {
		return exitUsage
	}
	return exitFailed
}

// explain returns an error's message, without passwords.
func explain(ctx context.Context, err error) string {
	if ctx.Err() != nil && errors.Is(err, context.Canceled) {
		return "interrupted; unfinished work was rolled back"
	}
	return display.WithFlags(config.Redact(err.Error()))
}

func (a *app) printError(message string) {
	indented := strings.ReplaceAll(display.Lines(message), "\n", "\n  ")
	a.stderr.Printf("%s %s\n", a.stderr.Paint(display.Red, "error:"), indented)
}

func (a *app) reportPanic(fault any) int {
	a.printError(config.Redact(fmt.Sprintf("a fault in dimload %s: %v; please report it, with the output of --log-level debug", buildVersion(), fault)))
	if a.logLevel == "debug" {
		a.stderr.Printf("%s", debug.Stack())
	}
	return int(exitFailed)
}
