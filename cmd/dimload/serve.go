package main

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/dimload/dimload/internal/cli/config"
	"github.com/dimload/dimload/internal/serve/service"
	"github.com/dimload/dimload/scd"
)

func (a *app) serveCommand() *cobra.Command {
	var listen textFlag
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the schedules, with a status page and metrics",
		Long: `Serve loads each dimension and fact on its schedule. Several services may share a
target: each scheduled time runs once between them. It serves a status page, a
JSON API, /healthz, /readyz and /metrics.

SIGHUP reloads the config. SIGTERM lets running loads finish within serve.grace,
then rolls them back.`,
		Example: `  dimload serve
  DIMLOAD_TOKEN=$(openssl rand -hex 16) dimload serve --listen 0.0.0.0:8080`,
		Args:        cobra.NoArgs,
		Annotations: map[string]string{defaultLogLevel: "info"},
		RunE: func(cmd *cobra.Command, _ []string) error {
			if listen != "" && !config.IsAddress(string(listen)) {
				return usagef("--listen %s: write host:port, such as 127.0.0.1:8080", listen)
			}
			return a.serve(cmd.Context(), string(listen))
		},
	}
	cmd.Flags().Var(&listen, "listen", "the page's `address` (default: the config's, else 127.0.0.1:8080)")
	return cmd
}

func (a *app) serve(ctx context.Context, listen string) error {
	// Never undone: without it, a SIGHUP during the stop would end the process.
	reload := make(chan os.Signal, 1)
	signal.Notify(reload, syscall.SIGHUP)

	read := func() (service.Setup, error) {
		cfg, err := a.config()
		if err != nil {
			return service.Setup{}, err
		}
		setup, err := service.Prepare(cfg, string(a.target))
		setup.Listen = cmp.Or(listen, setup.Listen)
		return setup, err
	}
	setup, err := read()
	if err != nil {
		return err
	}
	err = a.withWarehouse(ctx, setup.Config, func(w *scd.Warehouse) error {
		s, err := service.Start(ctx, w, setup)
		if err != nil {
			return err
		}
		return s.Run(ctx, reload, read)
	})
	if errors.Is(err, context.Canceled) {
		return nil // stopped while starting
	}
	return err
}
