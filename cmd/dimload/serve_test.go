//go:build unix

package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/dimload/dimload/internal/testing/pgtest"
)

// stage is a config and a database whose loads can be held in the middle.
type stage struct {
	t           *testing.T
	dir, target string
}

func newStage(t *testing.T, settings string) stage {
	t.Parallel()
	s := stage{t, t.TempDir(), pgtest.URL(t)}
	// The trigger, once it is attached, waits for the gate when old versions are already closed.
	pgtest.Exec(t, s.target, `create table people (id int primary key, pay int); insert into people values (1, 0);
		create function gate() returns trigger language plpgsql as 'begin perform pg_advisory_xact_lock_shared(7); return new; end'`)
	s.configure(settings)
	return s
}

func (s stage) configure(settings string) {
	config := "dimensions:\n  staff: {source: {table: people}, key: [id], schedule: '@every 2s'}\n" + settings
	s.check(os.WriteFile(filepath.Join(s.dir, "dimload.yaml"), []byte(config), 0o600))
}

func (s stage) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s stage) until(what string, holds func() bool) {
	s.t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func (s stage) awaitRow(query string) string {
	s.t.Helper()
	var rows []string
	s.until(query, func() bool { rows = pgtest.Query(s.t, s.target, query); return len(rows) > 0 })
	return rows[0]
}

func (s stage) expect(query string, want ...string) {
	s.t.Helper()
	if got := pgtest.Query(s.t, s.target, query); !slices.Equal(got, want) {
		s.t.Errorf("%s\ngot %q, want %q", query, got, want)
	}
}

// holdLoad changes the source, and returns the name of the service whose load is then half written.
func (s stage) holdLoad() (service string, release func()) {
	s.awaitRow("select 1 from pg_tables where tablename = 'staff'")
	gate, err := pgx.Connect(s.t.Context(), s.target)
	s.check(err)
	_, err = gate.Exec(s.t.Context(), `select pg_advisory_lock(7);
		create trigger gate before insert on staff for each row execute function gate(); update people set pay = 1`)
	s.check(err)
	return s.awaitRow(`select application_name from pg_locks join pg_stat_activity using (pid)
		where datname = current_database() and locktype = 'advisory' and objid = 7 and not granted`), func() { s.check(gate.Close(s.t.Context())) }
}

type logEvent struct {
	Message, URL, Dimension string
	RunID                   int64 `json:"run_id"`
}

// served is a `dimload serve` in a process of its own.
type served struct {
	stage
	cmd    *exec.Cmd
	wait   func() error
	mu     sync.Mutex
	events []logEvent
}

func (s stage) serve(name string) *served {
	p := &served{stage: s, cmd: exec.Command("dimload", "serve", "--listen", "127.0.0.1:0", "--target", s.target)}
	p.cmd.Dir, p.cmd.Env = s.dir, append(os.Environ(), "PGAPPNAME="+name)
	stderr, err := p.cmd.StderrPipe()
	s.check(errors.Join(err, p.cmd.Start()))
	var reading sync.WaitGroup
	reading.Go(func() {
		for lines := bufio.NewScanner(stderr); lines.Scan(); {
			s.t.Log(name, lines.Text())
			var event logEvent
			if err := json.Unmarshal(lines.Bytes(), &event); err != nil {
				s.t.Errorf("a line of the log is not JSON: %v", err)
			}
			p.mu.Lock()
			p.events = append(p.events, event)
			p.mu.Unlock()
		}
	})
	p.wait = sync.OnceValue(func() error { reading.Wait(); return p.cmd.Wait() })
	s.t.Cleanup(func() { _, _ = p.cmd.Process.Kill(), p.wait() })
	p.awaitLog("serving")
	return p
}

func (p *served) awaitLog(message string) (event logEvent) {
	p.t.Helper()
	p.until(message, func() bool {
		p.mu.Lock()
		defer p.mu.Unlock()
		i := slices.IndexFunc(p.events, func(e logEvent) bool { return strings.HasPrefix(e.Message, message) })
		if i >= 0 {
			event = p.events[i]
		}
		return i >= 0
	})
	return event
}

func (p *served) signal(signal os.Signal) { p.check(p.cmd.Process.Signal(signal)) }

const payHistory = "select pay, end_date = '9999-12-31' from staff order by start_date"

func TestServeTwinTakesUpAKilledLoad(t *testing.T) {
	s := newStage(t, "")
	twins := map[string]*served{"a": s.serve("a"), "b": s.serve("b")}
	victim, release := s.holdLoad()
	twins[victim].signal(syscall.SIGKILL)
	if twins[victim].wait() == nil {
		t.Fatal("it was not killed")
	}
	// Only the load that was held can be due before this.
	killed := s.awaitRow("select now()")
	s.expect(payHistory, "0|t")
	release()
	s.serve("c")
	s.awaitRow("select 1 from dimload.runs where scheduled_at > timestamptz '" + killed + "' + interval '3 seconds'")

	s.expect(payHistory, "0|f", "1|t")
	s.expect("select scheduled_at < '"+killed+"', loaded_at > '"+killed+"' from dimload.runs where changed = 1", "t|t")
	s.expect("select scheduled_at from dimload.runs group by 1 having count(*) > 1 or bool_or(status <> 'ok')")
	// A time may lack a run only if the run before it lasted until a later one was about due.
	s.expect(`select scheduled_at from (select *, lead(scheduled_at) over (order by scheduled_at) as next from dimload.runs) r
		where next <> scheduled_at + interval '2 seconds' and started_at + (seconds + 1.5) * interval '1 second' < next`)
}

func TestServeFinishesItsLoadOnSIGTERM(t *testing.T) {
	s := newStage(t, "")
	p := s.serve("a")
	_, release := s.holdLoad()
	p.signal(syscall.SIGTERM)
	p.awaitLog("stopping")
	p.until("/readyz to say so", func() bool {
		response, err := http.Get(p.awaitLog("serving").URL + "/readyz")
		s.check(err)
		defer response.Body.Close()
		return response.StatusCode == http.StatusServiceUnavailable
	})
	s.expectStartRefused(p.awaitLog("serving").URL)
	release()
	s.check(p.wait())
	s.expect(payHistory, "0|f", "1|t")
	if event := p.awaitLog("load succeeded"); event.Dimension != "staff" || event.RunID != 1 {
		t.Errorf("the log says %+v", event)
	}
}

// expectStartRefused checks that a service which is stopping says so, and does not blame the target.
func (s stage) expectStartRefused(url string) {
	token, err := os.ReadFile(filepath.Join(s.dir, ".dimload", "token"))
	s.check(err)
	request, err := http.NewRequest(http.MethodPost, url+"/api/runs", nil)
	s.check(err)
	request.Header.Set("Authorization", "Bearer "+strings.TrimSpace(string(token)))
	response, err := http.DefaultClient.Do(request)
	s.check(err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	s.check(err)
	if response.StatusCode != http.StatusServiceUnavailable || !strings.Contains(string(body), "is stopping") {
		s.t.Errorf("status %d: %s", response.StatusCode, body)
	}
}

func TestServeRollsBackAfterTheGracePeriod(t *testing.T) {
	s := newStage(t, "serve: {grace: 200ms}")
	p := s.serve("a")
	_, release := s.holdLoad()
	p.signal(syscall.SIGTERM)
	s.check(p.wait())
	p.awaitLog("load rolled back")
	release()
	s.expect(payHistory, "0|t")
	s.serve("b").awaitLog("load succeeded")
	s.expect(payHistory, "0|f", "1|t")
}

func TestServeReloadsOnSIGHUP(t *testing.T) {
	s := newStage(t, "")
	p := s.serve("a")
	s.configure("  crew: {")
	p.signal(syscall.SIGHUP)
	p.awaitLog("config refused")
	s.configure("  crew: {source: {table: people}, key: [id], schedule: '@every 1s'}")
	p.signal(syscall.SIGHUP)
	p.awaitLog("load succeeded")
	s.awaitRow("select 1 from dimload.runs where name = 'crew' and status = 'ok'")
	p.signal(os.Interrupt)
	s.check(p.wait())
}

func TestServeRefusesAPortInUse(t *testing.T) {
	s := newStage(t, "")
	address := strings.TrimPrefix(s.serve("a").awaitLog("serving").URL, "http://")
	second := exec.Command("dimload", "serve", "--listen", address, "--target", s.target)
	second.Dir = s.dir
	output, _ := second.CombinedOutput()
	if status := second.ProcessState.ExitCode(); status != 1 || !strings.Contains(string(output), address) || !strings.Contains(string(output), "--listen") {
		t.Errorf("status %d: %s", status, output)
	}
}
