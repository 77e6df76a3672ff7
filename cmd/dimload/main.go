// Dimload keeps the Type-2 history of tables in PostgreSQL.
//
// Run `dimload demo` to see it work, and `dimload help` for the commands.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	_ "time/tzdata" // zones work on machines that have no zone files
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// The first signal cancels the work; the second ends the process.
	context.AfterFunc(ctx, stop)
	// A closed pipe becomes a write error, so that a private server is still stopped.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	tuneCollector()
	os.Exit(run(ctx, os.Args[1:]))
}
