package main

import (
	"cmp"
	"context"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/dimload/dimload/internal/cli/config"
	"github.com/dimload/dimload/internal/cli/display"
)

// version is set by release builds, with -ldflags "-X main.version=...".
var version string

// run carries out a command line and returns the exit status.
func run(ctx context.Context, args []string) (status int) {
	a := &app{stdout: display.NewStream(os.Stdout), stderr: display.NewStream(os.Stderr)}
	defer func() {
		if fault := recover(); fault != nil {
			status = a.reportPanic(fault)
		}
	}()
	root := a.rootCommand()
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
	if err != nil && !a.accepted {
		err = usageError{err}
	}
	return a.exit(ctx, cmd, cmp.Or(err, a.stdout.Err()))
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "dimload",
		Short: "Keep the Type-2 history of tables in PostgreSQL",
		Long: `dimload keeps the Type-2 history of tables in PostgreSQL. It reads a file, a table
or a query, and gives each key whose values have changed a new version.

Exit status: 0 done; 1 failed or refused, with the failed dimension untouched;
2 wrong call or config.`,
		Example: `  dimload demo                  # see it work on a throwaway server
  dimload init staff.csv        # write a dimload.yaml for a file
  dimload load                  # load everything in dimload.yaml
  dimload history staff 1042    # one key's versions`,
		Version:       buildVersion(),
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			if err := cmp.Or(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups(), a.startLog(cmd)); err != nil {
				return err
			}
			a.accepted = true
			return nil
		},
	}
	root.SetVersionTemplate("dimload {{.Version}}\n")
	flags := root.PersistentFlags()
	flags.Var(&a.configPath, "config", "the config `file` (default "+config.DefaultFile+")")
	flags.Var(&a.target, "target", "the warehouse: a PostgreSQL `URL`, or local (default: the config's, else DIMLOAD_TARGET)")
	flags.Var(&a.logLevel, "log-level",
		"the lowest `level` to log: debug, info, warn or error (default warn; info for serve)")
	_ = root.MarkPersistentFlagFilename("config", "yaml", "yml")
	completeWords(root, "target", config.Local)
	completeWords(root, "log-level", logLevels...)

	root.AddCommand(
		a.demoCommand(),
		a.initCommand(),
		a.checkCommand(),
		a.loadCommand(),
		a.backfillCommand(),
		a.serveCommand(),
		a.historyCommand(),
		a.changesCommand(),
		a.runsCommand(),
		a.undoCommand(),
		a.correctCommand(),
		a.compactCommand(),
		a.eraseCommand(),
		a.verifyCommand(),
		a.lookupCommand(),
		a.sqlCommand(),
		a.migrateCommand(),
		a.captureCommand(),
	)
	return root
}

func buildVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		return cmp.Or(info.Main.Version, "(devel)")
	}
	return cmp.Or(version, "(devel)")
}
