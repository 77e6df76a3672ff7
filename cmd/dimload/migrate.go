package main

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dimload/dimload/internal/cli/config"
	"github.com/dimload/dimload/internal/cli/display"
	"github.com/dimload/dimload/scd"
	"github.com/dimload/dimload/scd/fact"
)

func (a *app) migrateCommand() *cobra.Command {
	var printOnly bool
	cmd := &cobra.Command{
		Use:   "migrate [NAME...]",
		Short: "Create and alter the tables ahead of a load",
		Long: `Migrate applies all pending DDL, to the dimload schema and to the dimensions'
and facts' tables. A load does this itself, so you need migrate only if the role
that loads may not create or alter tables. Run it as their owner.`,
		Example: `  dimload migrate --print > pending.sql
  dimload migrate --target "$OWNER_URL"`,
		ValidArgsFunction: a.completeNames((*config.Config).JobNames),
		RunE: func(cmd *cobra.Command, names []string) error {
			cfg, err := a.optionalConfig()
			if err != nil {
				return err
			}
			names, err = cfg.MatchJobs(names...)
			if err != nil {
				return err
			}
			dims, facts, err := tablesOf(cfg, names)
			if err != nil {
				return err
			}
			return a.withWarehouse(cmd.Context(), cfg, func(w *scd.Warehouse) error {
				statements, err := w.Migrate(cmd.Context(), dims, !printOnly)
				for i := 0; i < len(facts) && err == nil; i++ {
					var more []string
					more, err = fact.Migrate(cmd.Context(), w, facts[i], !printOnly)
					statements = append(statements, more...)
				}
				if err == nil {
					a.printMigration(statements, printOnly)
				}
				return err
			})
		},
	}
	cmd.Flags().BoolVar(&printOnly, "print", false, "print the SQL, and apply nothing")
	return cmd
}

func tablesOf(cfg *config.Config, names []string) (dims []scd.Dimension, facts []fact.Fact, err error) {
	for _, name := range names {
		if slices.Contains(cfg.FactNames(), name) {
			facts = append(facts, fact.Fact{})
			facts[len(facts)-1], err = cfg.Fact(name, "")
		} else {
			dims = append(dims, scd.Dimension{})
			dims[len(dims)-1], err = cfg.Dimension(name, "")
		}
		if err != nil {
			break
		}
	}
	return dims, facts, err
}

func (a *app) printMigration(statements []string, printOnly bool) {
	switch {
	case len(statements) == 0 && printOnly:
		a.stdout.Printf("-- Nothing is pending.\n")
	case len(statements) == 0:
		a.stdout.Printf("Nothing is pending.\n")
	case !printOnly:
		a.stdout.Printf("Applied %s.\n", display.Count(int64(len(statements)), "change"))
	default:
		for _, sql := range statements {
			// In a file the SQL must stay exact.
			if a.stdout.Terminal {
				sql = display.Lines(strings.ReplaceAll(sql, "\t", "    "))
			}
			a.stdout.Printf("%s;\n", strings.TrimRight(sql, "; \n"))
		}
	}
}
