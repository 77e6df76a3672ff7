package main

import (
	"errors"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/dimload/dimload/internal/postgres/psql"
	"github.com/dimload/dimload/scd"
)

func (a *app) sqlCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "sql [ARG...]",
		Short: "Run psql against the target",
		Long: `This runs psql against the target, and keeps a private server running for as long
as that takes. Arguments go to psql, except dimload's global flags. A first
argument that is not a flag is a statement to run.`,
		Example: `  dimload sql
  dimload sql "select * from employees where end_date = '9999-12-31'"
  dimload sql --csv -f report.sql`,
		DisableFlagParsing: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			args, err := takeGlobalFlags(cmd, args)
			if err != nil {
				return err
			}
			if len(args) == 1 && (args[0] == "--help" || args[0] == "-h") {
				return cmd.Help()
			}
			if len(args) > 0 && !strings.HasPrefix(args[0], "-") {
				args = append([]string{"--command"}, args...)
			}
			if err := a.startLog(cmd); err != nil {
				return usageError{err}
			}
			cfg, err := a.optionalConfig()
			if err != nil {
				return err
			}
			return a.withWarehouse(cmd.Context(), cfg, func(w *scd.Warehouse) error {
				client, err := psql.Command(w.URL(), args)
				if err != nil {
					return err
				}
				return runInForeground(client)
			})
		},
	}
}

// takeGlobalFlags sets dimload's own flags, and returns the other arguments.
func takeGlobalFlags(cmd *cobra.Command, args []string) (rest []string, err error) {
	for i := 0; i < len(args); i++ {
		if args[i] == "--" {
			return append(rest, args[i+1:]...), nil
		}
		name, value, joined := strings.Cut(args[i], "=")
		flag := cmd.Root().PersistentFlags().Lookup(strings.TrimPrefix(name, "--"))
		if flag == nil || !strings.HasPrefix(name, "--") {
			rest = append(rest, args[i])
			continue
		}
		if !joined && i+1 < len(args) {
			i++
			value = args[i]
		}
		if err := flag.Value.Set(value); err != nil {
			return nil, usagef("%s: %w", name, err)
		}
	}
	return rest, nil
}

// runInForeground gives a program the terminal. Ctrl-C reaches it from there
// and only cancels its statement, so dimload must outlive any number of them.
func runInForeground(client *exec.Cmd) error {
	client.Stdin, client.Stdout, client.Stderr = os.Stdin, os.Stdout, os.Stderr
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	defer signal.Stop(signals)
	if err := client.Start(); err != nil {
		return err
	}
	ended := make(chan error)
	go func() { ended <- client.Wait() }()
	for {
		select {
		case received := <-signals:
			if received == syscall.SIGTERM {
				_ = client.Process.Signal(received)
			}
		case err := <-ended:
			if _, failed := errors.AsType[*exec.ExitError](err); failed {
				return exitFailed
			}
			return err
		}
	}
}
