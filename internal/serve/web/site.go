// Package web serves the status page, the same facts as JSON, and the health checks.
//
// The token travels only in the Authorization header, never in a cookie, so no
// other site and no other port of the same host can borrow it.
package web

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/dimload/dimload/internal/postgres/ledger"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/internal/serve/schedule"
	"github.com/dimload/dimload/scd"
	"github.com/dimload/dimload/scd/row"
)

const (
	// maxReaders bounds the connections that visitors can make the service open.
	maxReaders   = 4
	readTimeout  = 15 * time.Second
	readyTimeout = 3 * time.Second
)

// Catalog is what the config in force defines.
type Catalog struct {
	Jobs []schedule.Job
	// Dimensions has the jobs that are not facts, by name.
	Dimensions map[string]Dimension
	// Zone is the zone in which the page shows times.
	Zone *time.Location
	// Stale means that the file has since been read again, and refused.
	Stale bool
}

// Dimension is a dimension of the config.
type Dimension struct {
	scd.Dimension
	// FileFormat is how its files spell dates and numbers, and so how people will type its keys.
	FileFormat row.Format
}

// Site is the service as seen over HTTP.
type Site struct {
	Warehouse *scd.Warehouse
	Scheduler *schedule.Scheduler
	Catalog   func() Catalog
	Metrics   http.Handler
	Token     string
	// Loopback means that only this machine can connect.
	Loopback bool

	readers chan struct{}
	tickets tickets
}

// Handler returns the site's routes.
func (s *Site) Handler() http.Handler {
	s.readers = make(chan struct{}, maxReaders)
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", s.ready)
	mux.Handle("GET /metrics", s.guard(localOrToken, s.Metrics))
	route := func(path, api string, need access, view view, parameters ...string) {
		mux.Handle("GET "+path, s.guard(need, s.show(view)))
		mux.Handle("GET "+api, s.guard(need, s.accepting(s.show(view), parameters...)))
	}
	route("/{$}", "/api/jobs", localOrToken, s.overview)
	route("/jobs/{name}", "/api/jobs/{name}", localOrToken, s.job, "before")
	route("/jobs/{name}/runs/{id}", "/api/jobs/{name}/runs/{id}", tokenOnly, s.run)
	route("/jobs/{name}/history", "/api/jobs/{name}/history", tokenOnly, s.history, "key", "skip", "before")
	route("/jobs/{name}/runs/{id}/changes", "/api/jobs/{name}/runs/{id}/changes", tokenOnly, s.changes, "skip")
	route("/jobs/{name}/columns", "/api/jobs/{name}/columns", localOrToken, s.columns)
	start := s.guard(tokenOnly, s.accepting(http.HandlerFunc(s.start), "wait"))
	mux.Handle("POST /api/runs", start)
	mux.Handle("POST /api/jobs/{name}/runs", start)
	mux.Handle("GET /api/requests/{id}", s.guard(tokenOnly, s.accepting(http.HandlerFunc(s.poll))))
	mux.Handle("GET /", s.guard(localOrToken, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.refuse(w, r, refusal{http.StatusNotFound, "There is nothing at this address."})
	})))
	return withSafeHeaders(http.NewCrossOriginProtection().Handler(mux))
}

// read runs what needs the target, within the limits on time and connections.
func (s *Site) read(ctx context.Context, timeout time.Duration, work func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	select {
	case s.readers <- struct{}{}:
		defer func() { <-s.readers }()
		return work(ctx)
	case <-ctx.Done():
		return ctx.Err()
	}
}

// ready is open to all, so it gives no reason beyond the kind.
func (s *Site) ready(w http.ResponseWriter, r *http.Request) {
	if s.Scheduler.Stopping() {
		http.Error(w, "stopping", http.StatusServiceUnavailable)
		return
	}
	err := s.read(r.Context(), readyTimeout, func(ctx context.Context) error {
		_, err := ledger.Standings(ctx, pg.At(s.Warehouse.URL()), nil, 0)
		return err
	})
	if err != nil {
		http.Error(w, "the target cannot be read", http.StatusServiceUnavailable)
		return
	}
	_, _ = fmt.Fprintln(w, "ok")
}

func (c Catalog) find(name string) (schedule.Job, error) {
	i := slices.IndexFunc(c.Jobs, func(job schedule.Job) bool { return job.Name == name })
	if i < 0 {
		reason := fmt.Sprintf("The config has no dimension or fact named %q.", name)
		return schedule.Job{}, refusal{http.StatusNotFound, reason}
	}
	return c.Jobs[i], nil
}

func (c Catalog) dimension(name string) (Dimension, error) {
	dim, found := c.Dimensions[name]
	if !found {
		return dim, refusal{http.StatusNotFound, fmt.Sprintf("The config has no dimension named %q.", name)}
	}
	return dim, nil
}

// isLasting reports whether an error of the library comes from what was asked, not from the target's health.
func isLasting(ctx context.Context, err error) bool {
	return err != nil && !scd.Retryable(err) && ctx.Err() == nil
}

// refusal is an error whose text anyone may see.
type refusal struct {
	status int
	Reason string `json:"error"`
}

func (r refusal) Error() string { return r.Reason }

// refuse answers with err. Other errors than refusals may quote a row, and need the token.
func (s *Site) refuse(w http.ResponseWriter, r *http.Request, err error) {
	if search, ok := errors.AsType[refusedSearch](err); ok {
		s.write(w, r, search.status, search)
		return
	}
	answer, ok := errors.AsType[refusal](err)
	if !ok {
		answer = refusal{http.StatusServiceUnavailable, "The target cannot be read. With the token you can see why."}
		if s.hasToken(r) {
			answer.Reason = "The target cannot be read: " + err.Error()
		}
		if errors.Is(err, context.DeadlineExceeded) {
			answer.Reason = fmt.Sprintf("The target gave no answer within %v.", readTimeout)
		}
	}
	s.write(w, r, answer.status, answer)
}
