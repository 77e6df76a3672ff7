package faults

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/dimload/dimload/internal/postgres/localpg"
	"github.com/dimload/dimload/internal/testing/pgtest"
	"github.com/dimload/dimload/scd"
	"github.com/dimload/dimload/scd/source/postgres"
)

const counters = 8

// captured is a table of counters on one server, which writers count up, and its history on another.
// If no commit is lost or doubled, each counter's versions are every number in turn.
type captured struct {
	*testing.T
	random                     *rand.Rand
	source, target             warehouse
	sourceServer, targetServer *localpg.Server
	// The loads go through these.
	sourceProxy, targetProxy *pgtest.Proxy
	stopWriters              func()
}

func newCaptured(t *testing.T) *captured {
	t.Parallel()
	c := &captured{T: t, random: rand.New(rand.NewPCG(*seed, 10))}
	// The target acknowledges commits that a crash then takes back.
	c.sourceServer = pgtest.Private(t)
	c.targetServer = pgtest.Private(t, "synchronous_commit=off", "wal_writer_delay=10s")
	c.source, c.target = warehouseAt(t, c.sourceServer.URL()), warehouseAt(t, c.targetServer.URL())
	c.sourceProxy, c.targetProxy = pgtest.NewProxy(t, c.source.URL()), pgtest.NewProxy(t, c.target.URL())
	c.source.exec(fmt.Sprintf("create table src (id int primary key, n int); insert into src select generate_series(1, %d), 0", counters))

	ctx, cancel := context.WithCancel(t.Context())
	var writers sync.WaitGroup
	for range 2 {
		writers.Go(func() { c.write(ctx) })
	}
	c.stopWriters = func() { cancel(); writers.Wait() }
	t.Cleanup(c.stopWriters)
	c.target.must(c.load())
	c.target.exec("checkpoint")
	return c
}

// write counts up until ctx ends, whatever befalls the server.
func (c *captured) write(ctx context.Context) {
	for ; ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
		conn, err := pgx.Connect(ctx, c.source.URL())
		if err != nil {
			continue
		}
		// A statement that was cancelled might still commit after the last load.
		for ; err == nil && ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
			_, err = conn.Exec(context.WithoutCancel(ctx), "update src set n = n + 1 where id = $1", 1+rand.IntN(counters))
		}
		_ = conn.Close(context.WithoutCancel(ctx))
	}
}

var counterHistory = scd.Dimension{Name: "dim", Key: []string{"id"}}

// load reads the table again one time in four, which must lose nothing either.
func (c *captured) load() error {
	w, err := scd.Open(c.targetProxy.URL())
	c.target.must(err)
	d := from(counterHistory, postgres.Source{Table: "src", URL: c.sourceProxy.URL(), Capture: true})
	result, err := w.Load(c.Context(), d, scd.Options{Full: rand.IntN(4) == 0})
	if len(result.Warnings) > 0 {
		c.Errorf("the load warned: %q", result.Warnings)
	}
	return err
}

// messages returns how many a load sends and receives through a proxy.
func (c *captured) messages(proxy *pgtest.Proxy) int {
	c.target.must(c.load())
	before := proxy.Messages()
	c.target.must(c.load())
	return proxy.Messages() - before
}

// moments returns so many of a load's messages, or with -full all of them.
func (c *captured) moments(proxy *pgtest.Proxy, sample int) []int {
	moments := c.random.Perm(c.messages(proxy))
	if *full {
		return moments
	}
	return moments[:sample]
}

// strike calls fault once a load has passed so many messages through a proxy, or has ended.
func (c *captured) strike(proxy *pgtest.Proxy, moment int, load func() error, fault func()) error {
	return (&trial{proxy: proxy}).strike(moment, load, fault)
}

func (c *captured) mayFail(err error) {
	c.Helper()
	if err != nil && !scd.Retryable(err) {
		c.Fatalf("a passing fault gave an error that is not retryable: %v", err)
	}
}

func (c *captured) judge() {
	c.stopWriters()
	c.sourceProxy.SetDelay(0)
	c.targetProxy.SetDelay(0)
	c.target.must(c.load())
	c.target.sound(counterHistory)
	c.target.expect(`select id, max(n) from dim group by id
		having array_agg(n order by start_date, end_date) = array(select generate_series(min(n), max(n))) and count(*) > 2
		order by id`, c.source.query("table src order by id")...)
}

func (c *captured) proxies() map[string]*pgtest.Proxy {
	return map[string]*pgtest.Proxy{"source": c.sourceProxy, "target": c.targetProxy}
}

func TestCaptureOutlastsACutOfEitherConnection(t *testing.T) {
	c := newCaptured(t)
	for name, proxy := range c.proxies() {
		for _, moment := range c.moments(proxy, 12) {
			proxy.CutAfter(moment + 1)
			c.mayFail(c.load())
			proxy.CutAfter(0)
		}
		if proxy.Cuts() == 0 {
			t.Fatalf("no connection to the %s was cut", name)
		}
	}
	for nth := range 3 {
		c.targetProxy.CutCommitReply(nth + 1)
		c.mayFail(c.load())
		c.targetProxy.CutCommitReply(0)
	}
	c.judge()
}

func TestCaptureOutlastsACrashOfEitherServer(t *testing.T) {
	c := newCaptured(t)
	servers := map[string]*localpg.Server{"source": c.sourceServer, "target": c.targetServer}
	for name, proxy := range c.proxies() {
		crash := func() {
			c.target.must(servers[name].Crash(t.Context()))
			c.target.must(servers[name].Restart(t.Context()))
		}
		moments := c.moments(proxy, 2)
		for _, moment := range moments[:min(len(moments), 40)] {
			c.mayFail(c.strike(proxy, moment, c.load, crash))
		}
		// The slot has now been confirmed, so the target must have kept the run.
		c.target.must(c.load())
		crash()
	}
	c.judge()
}

func TestCaptureOutlastsKills(t *testing.T) {
	c := newCaptured(t)
	folder := t.TempDir()
	program, config := filepath.Join(folder, "dimload.exe"), filepath.Join(folder, "dimload.yaml")
	if out, err := exec.CommandContext(t.Context(), "go", "build", "-o", program, "../../../cmd/dimload").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	settings := fmt.Sprintf("dimensions: {dim: {key: id, source: {table: src, url: %q, capture: log}}}", c.sourceProxy.URL())
	c.target.must(os.WriteFile(config, []byte(settings), 0o600))
	for _, proxy := range c.proxies() {
		for _, moment := range c.moments(proxy, 4) {
			cmd := exec.CommandContext(t.Context(), program, "load", "--config", config, "--target", c.targetProxy.URL())
			c.target.must(cmd.Start())
			_ = c.strike(proxy, moment, cmd.Wait, func() { _ = cmd.Process.Kill() }) // it may have ended in time
		}
	}
	c.judge()
}
