package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/rs/zerolog"

	"github.com/dimload/dimload/internal/cli/config"
	"github.com/dimload/dimload/internal/cli/display"
	"github.com/dimload/dimload/internal/postgres/localpg"
	"github.com/dimload/dimload/scd"
)

// app is what all commands share: the two streams and the global flags.
type app struct {
	stdout, stderr               *display.Stream
	configPath, target, logLevel textFlag
	// accepted means that the command line was understood.
	accepted bool
}

func (a *app) configFile() string { return cmp.Or(string(a.configPath), config.DefaultFile) }

// config reads the config file.
func (a *app) config() (*config.Config, error) {
	cfg, err := config.Read(a.configFile())
	return cfg, withInitAdvice(err)
}

// withInitAdvice adds what to do to the error for a config that is not there.
func withInitAdvice(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w; write one with `dimload init FILE` or name one with --config", err)
	}
	return err
}

// optionalConfig is config for a command that can do without one.
func (a *app) optionalConfig() (*config.Config, error) {
	cfg, err := a.config()
	if a.configPath == "" && errors.Is(err, fs.ErrNotExist) {
		return config.Parse(config.DefaultFile, nil)
	}
	return cfg, err
}

// withWarehouse calls work with the target, which for "local" runs that long.
func (a *app) withWarehouse(ctx context.Context, cfg *config.Config, work func(*scd.Warehouse) error) (err error) {
	url := string(a.target)
	if url == "" {
		if url, err = cfg.TargetURL(); err != nil {
			return err
		}
	}
	if url == config.Local {
		server, startErr := a.openLocal(ctx, cfg.Dir())
		if startErr != nil {
			return startErr
		}
		defer func() { err = cmp.Or(err, server.Close()) }()
		url = server.URL()
	}
	warehouse, err := scd.Open(url)
	if err != nil {
		return &config.Error{Setting: "target", Err: fmt.Errorf("%w; or write local for a private server", err)}
	}
	return work(warehouse)
}

// openLocal starts or joins the private server, and the first time says where its data is.
func (a *app) openLocal(ctx context.Context, dir string) (*localpg.Server, error) {
	_, before := os.Lstat(localpg.Home(dir))
	server, err := localpg.Open(ctx, dir)
	if err != nil {
		return nil, err
	}
	zerolog.Ctx(ctx).Info().Str("data", server.Dir()).Msg("using the private server")
	if errors.Is(before, fs.ErrNotExist) {
		a.stderr.Printf("Made a private PostgreSQL. Its data is in %s.\n", display.Text(server.Dir()))
	}
	return server, nil
}
