// Package metrics reports loads to Prometheus. What the ledger knows is read from
// it, so it survives a restart and includes the loads of other processes.
package metrics

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/dimload/dimload/internal/postgres/ledger"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/internal/serve/schedule"
	"github.com/dimload/dimload/scd"
)

// ledgerTimeout leaves room within Prometheus's default scrape timeout of 10 seconds.
const ledgerTimeout = 5 * time.Second

var (
	targetUp = prometheus.NewDesc("dimload_target_up", "Whether the ledger could be read for this scrape.", nil, nil)
	configOK = prometheus.NewDesc("dimload_config_ok", "Whether the config was accepted when it was last read.", nil, nil)

	rows         = perJob("rows_total", "Rows of successful loads, by outcome. Deleted counts keys.", "outcome")
	runs         = perJob("runs_total", "Loads in the ledger, by status.", "status")
	duration     = perJob("run_duration_seconds", "Duration of successful loads.")
	lastDuration = perJob("last_run_duration_seconds", "Duration of the latest load.")
	lastFailed   = perJob("last_run_failed", "Whether the latest load failed.")
	lastSuccess  = perJob("last_success_timestamp_seconds", "When the latest successful load ended, or 0.")
	due          = perJob("due_timestamp_seconds", "The first scheduled time after the latest success.")
	running      = perJob("running", "Whether this process is loading it.")
	lagSeconds   = perJob("capture_lag_seconds", "How long ago it last had all that its source had committed.", "schedule")
	lagBytes     = perJob("capture_lag_bytes", "How much of its source's log was last seen to lie beyond its position.")
	failures     = perJob("failures_total",
		"Failed attempts of this process, those that never reached the target included.")
)

func perJob(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("dimload_"+name, help, append([]string{"dimension"}, labels...), nil)
}

// Service is what is measured.
type Service struct {
	// URL is the target's.
	URL       string
	Scheduler *schedule.Scheduler
	// Config returns the jobs in force, and whether a later config was refused.
	Config func() (jobs []schedule.Job, stale bool)
}

// Handler serves the metrics of a service and of its process.
func Handler(service Service) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(&collector{Service: service, started: time.Now()},
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}

type collector struct {
	Service
	started time.Time

	// mu keeps scrapes to one connection. The last answers are kept, so that
	// alerts on them hold while the target is down.
	mu        sync.Mutex
	standings map[string]ledger.Standing
	totals    map[string]ledger.Total
	captures  map[string]*ledger.Capture
	// capturesAt is when those were read. Their lag grows from then.
	capturesAt time.Time
}

// Describe sends nothing: the series depend on the config in force.
func (*collector) Describe(chan<- *prometheus.Desc) {}

func (c *collector) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), ledgerTimeout)
	defer cancel()
	c.mu.Lock()
	defer c.mu.Unlock()
	jobs, stale := c.Config()
	out <- gauge(targetUp, truth(c.refresh(ctx, schedule.InLedger(jobs...)) == nil))
	out <- gauge(configOK, truth(!stale))
	for _, job := range jobs {
		status := c.Scheduler.Status(job.Name)
		out <- gauge(running, truth(status.Running), job.Name)
		out <- counter(failures, status.Failures, job.Name)
		if c.totals != nil {
			c.collectLedger(out, job, status)
		}
	}
}

func (c *collector) refresh(ctx context.Context, jobs []ledger.Job) error {
	standings, err := ledger.Standings(ctx, pg.At(c.URL), jobs, 1)
	if err != nil {
		return err
	}
	totals, err := ledger.Totals(ctx, pg.At(c.URL), jobs)
	if err != nil {
		return err
	}
	captures, err := ledger.CapturesOf(ctx, pg.At(c.URL), jobs)
	if err == nil {
		c.standings, c.totals, c.captures, c.capturesAt = standings, totals, captures, time.Now()
	}
	return err
}

func (c *collector) collectLedger(out chan<- prometheus.Metric, job schedule.Job, status schedule.Status) {
	total, standing := c.totals[job.Name], c.standings[job.Name]
	for i, outcome := range ledger.Outcomes {
		out <- counter(rows, total.Rows[i], job.Name, outcome)
	}
	out <- counter(runs, total.Succeeded, job.Name, string(scd.StatusOK))
	out <- counter(runs, total.Failed, job.Name, string(scd.StatusFailed))
	out <- prometheus.MustNewConstSummary(duration, uint64(max(total.Succeeded, 0)), total.Seconds, nil, job.Name)
	out <- gauge(lastFailed, truth(status.Failing(standing)), job.Name)
	if len(standing.Recent) > 0 {
		out <- gauge(lastDuration, standing.Recent[0].Seconds, job.Name)
	}
	since, success := c.started, 0.0
	if standing.LastSuccess != nil {
		since, success = *standing.LastSuccess, float64(standing.LastSuccess.UnixMilli())/1000
	}
	out <- gauge(lastSuccess, success, job.Name)
	if capture := c.captures[job.Name]; capture != nil {
		out <- gauge(lagSeconds, (capture.Behind + time.Since(c.capturesAt)).Seconds(), job.Name, job.Schedule.String())
		out <- gauge(lagBytes, float64(capture.LagBytes()), job.Name)
	}
	// A continuous job has no run while nothing changes. Its lag shows whether it is overdue.
	if job.Schedule != nil && !job.Schedule.Continuous() {
		out <- gauge(due, float64(job.Schedule.Next(since).Unix()), job.Name)
	}
}

func gauge(desc *prometheus.Desc, value float64, labels ...string) prometheus.Metric {
	return prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
}

func counter(desc *prometheus.Desc, value int64, labels ...string) prometheus.Metric {
	return prometheus.MustNewConstMetric(desc, prometheus.CounterValue, float64(value), labels...)
}

func truth(b bool) float64 {
	if b {
		return 1
	}
	return 0
}
