// Package service is `dimload serve`: it joins the config, the scheduler, the
// page, the metrics and the webhook, and sees to reloads and to the stop.
package service

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/dimload/dimload/internal/cli/config"
	"github.com/dimload/dimload/internal/cli/display"
	"github.com/dimload/dimload/internal/engine/capture"
	"github.com/dimload/dimload/internal/postgres/ledger"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/internal/serve/metrics"
	"github.com/dimload/dimload/internal/serve/schedule"
	"github.com/dimload/dimload/internal/serve/web"
	"github.com/dimload/dimload/internal/serve/webhook"
	"github.com/dimload/dimload/scd"
)

// lastAnswers is how long open requests get, once the loads have ended.
const lastAnswers = time.Second

// Service is a running service.
type Service struct {
	warehouse *scd.Warehouse
	scheduler *schedule.Scheduler
	hub       *capture.Hub
	// kept has the connections of continuous runs, for as long as they follow one another.
	kept     *pg.Keeper
	listener net.Listener
	server   *http.Server
	log      *zerolog.Logger
	setup    Setup
	catalog  atomic.Pointer[web.Catalog]
	migrated atomic.Bool
}

// Start takes the port and begins the schedules. It needs no database. Run must follow.
func Start(ctx context.Context, warehouse *scd.Warehouse, setup Setup) (*Service, error) {
	listener, err := net.Listen("tcp", setup.Listen)
	if err != nil {
		return nil, fmt.Errorf("%w; stop what has that port, or choose another address with --listen", err)
	}
	s := &Service{warehouse: warehouse, listener: listener, log: zerolog.Ctx(ctx)}
	token, err := findToken(s.log, setup.Service)
	if err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	s.hub, s.kept = capture.NewHub(pg.At(warehouse.URL())), new(pg.Keeper)
	s.scheduler = schedule.New(ctx, time.Now, s.takeTurn, setup.MaxLoads)
	site := &web.Site{
		Warehouse: warehouse, Scheduler: s.scheduler, Token: token,
		Loopback: listener.Addr().(*net.TCPAddr).IP.IsLoopback(),
		Catalog:  func() web.Catalog { return *s.catalog.Load() },
		Metrics:  metrics.Handler(metrics.Service{URL: warehouse.URL(), Scheduler: s.scheduler, Config: s.jobs}),
	}
	s.server = &http.Server{
		Handler: site.Handler(), ErrorLog: log.New(s.log, "", 0),
		BaseContext: func(net.Listener) context.Context { return context.WithoutCancel(ctx) },
		// No limit on writing: a caller may wait for a load.
		ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
	}
	s.log.Info().Str("url", s.URL()).Msg("serving")
	s.follow(setup)
	return s, nil
}

// jobs returns the jobs in force, and whether a later config was refused.
func (s *Service) jobs() ([]schedule.Job, bool) {
	catalog := s.catalog.Load()
	return catalog.Jobs, catalog.Stale
}

// URL is the page's.
func (s *Service) URL() string { return "http://" + s.listener.Addr().String() }

// Run serves until ctx ends, and then stops. At each signal on reload it reads the config again.
func (s *Service) Run(ctx context.Context, reload <-chan os.Signal, read func() (Setup, error)) error {
	defer s.stop()
	go s.hub.Keep(ctx)
	go capture.WarnOfUnused(ctx, pg.At(s.warehouse.URL()), s.setup.Config.CapturedTables())
	failed := make(chan error, 1)
	go func() { failed <- s.server.Serve(s.listener) }()
	for {
		select {
		case <-ctx.Done():
			return nil
		case err := <-failed:
			return fmt.Errorf("serve the page: %w", err)
		case <-reload:
			s.reload(read)
		}
	}
}

func (s *Service) reload(read func() (Setup, error)) {
	setup, err := read()
	if names := setup.needsRestart(s.setup); err == nil && len(names) > 0 {
		// The rest of a config that was written for another target must not reach this one.
		err = fmt.Errorf("a change of %s needs a restart", strings.Join(names, " and "))
	}
	if err != nil {
		catalog := *s.catalog.Load()
		catalog.Stale = true
		s.catalog.Store(&catalog)
		s.log.Error().Err(err).Msg("config refused; the old one stays in force")
		return
	}
	s.follow(setup)
	s.log.Info().Msg("config reloaded")
	go capture.WarnOfUnused(s.log.WithContext(context.Background()), pg.At(s.warehouse.URL()), setup.Config.CapturedTables())
}

func (s *Service) follow(setup Setup) {
	catalog := &web.Catalog{Dimensions: map[string]web.Dimension{}, Zone: setup.zone}
	for _, job := range setup.jobs {
		when := setup.schedules[job.Name]
		catalog.Jobs = append(catalog.Jobs, schedule.Job{Name: job.Name, Table: job.Table, Schedule: when, After: job.Follows,
			Run: func(ctx context.Context, scheduled time.Time) (scd.Result, error) {
				return s.load(ctx, setup, job, scheduled)
			}, Work: s.workOf(job.Name)})
		if job.Dimension != nil {
			catalog.Dimensions[job.Name] = web.Dimension{Dimension: *job.Dimension, FileFormat: job.FileFormat}
		}
		if when == nil {
			s.log.Warn().Str("dimension", job.Name).Msg("no schedule; it runs only on request")
		} else {
			s.log.Info().Str("dimension", job.Name).Stringer("schedule", when).
				Time("next_run", when.Next(time.Now())).Msg("scheduled")
		}
	}
	s.hub.Reset(s.log.WithContext(context.Background()), config.CapturingJobs(setup.jobs)...)
	s.scheduler.Follow(schedule.Plan{Jobs: catalog.Jobs, Timeout: setup.Timeout, Retries: setup.Retries,
		Announce: func(ctx context.Context, outcome schedule.Outcome) {
			if setup.Webhook == "" {
				return
			}
			if err := webhook.Send(ctx, setup.Webhook, outcome); err != nil {
				zerolog.Ctx(ctx).Error().Err(err).Int64("run_id", outcome.RunID).Msg("the webhook failed")
			}
		}})
	s.setup = setup
	s.catalog.Store(catalog)
}

// takeTurn migrates the ledger when it is first needed, since the target may be
// down at the start, and again if it has been dropped.
func (s *Service) takeTurn(ctx context.Context, request ledger.TurnRequest, use func(*ledger.Turn)) error {
	if s.migrated.Load() {
		if err := ledger.TakeTurn(ctx, pg.At(s.warehouse.URL()), request, use); !ledger.Absent(err) {
			return redact(err)
		}
	}
	if err := s.warehouse.Init(ctx); err != nil {
		return redact(err)
	}
	s.migrated.Store(true)
	return redact(ledger.TakeTurn(ctx, pg.At(s.warehouse.URL()), request, use))
}

// stop keeps the page up until the loads have ended, so that those who wait for one hear of it.
func (s *Service) stop() {
	s.log.Info().Stringer("grace", s.setup.Grace).Msg("stopping")
	grace, cancel := context.WithTimeout(context.Background(), s.setup.Grace)
	defer cancel()
	s.scheduler.Stop(grace)
	s.hub.Close(s.log.WithContext(grace))
	s.kept.Close()

	last, cancel := context.WithTimeout(context.Background(), lastAnswers)
	defer cancel()
	if s.server.Shutdown(last) != nil {
		_ = s.server.Close()
	}
	s.log.Info().Msg("stopped")
}

// redacted is an error whose text holds no password.
type redacted struct{ error }

func redact(err error) error {
	if err == nil {
		return nil
	}
	return redacted{err}
}

func (r redacted) Error() string { return display.WithFlags(config.Redact(r.error.Error())) }
func (r redacted) Unwrap() error { return r.error }
