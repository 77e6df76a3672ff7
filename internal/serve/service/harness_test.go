package service

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/dimload/dimload/internal/cli/config"
	"github.com/dimload/dimload/internal/testing/pgtest"
	"github.com/dimload/dimload/scd"
)

// stopBrowser ends the browser that the page's tests share, if they started one.
var stopBrowser = func() {}

func TestMain(m *testing.M) {
	status := pgtest.Wrap(m).Run()
	stopBrowser()
	os.Exit(status)
}

const (
	token  = "sesame"
	bearer = "Authorization: Bearer " + token

	staffConfig = `
dimensions:
  staff:
    source: {file: staff.csv}
    key: [id]
    columns: {id: {type: integer}, pay: {type: integer}}
`
	shiftsConfig = `
facts:
  shifts:
    source: {file: shifts.csv}
    key: [shift]
    dimensions: {staff_key: {dimension: staff, match: [id]}}
`
	goodStaff = "id,name,pay\n1,Ann,100\n2,Bo,200\n"
	badStaff  = "id,name,pay\n1,Ann,classified\n"
)

// site is a service in this process, with a folder of its own.
type site struct {
	tb          testing.TB
	dir, target string
	// listen and token are the settings with which it starts.
	listen, token string
	url           string
	logs          io.Writer
	reload        chan os.Signal
	stop          func()

	mu  sync.Mutex
	log strings.Builder
}

func newSite(tb testing.TB, target, yaml string) *site {
	s := &site{tb: tb, dir: tb.TempDir(), target: target, listen: "127.0.0.1:0", token: token, reload: make(chan os.Signal)}
	s.logs = s
	s.write("dimload.yaml", yaml)
	s.write("staff.csv", goodStaff)
	tb.Cleanup(func() {
		if tb.Failed() {
			tb.Log(s.logged())
		}
	})
	return s
}

func (s *site) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.log.Write(p)
}

func (s *site) logged() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.log.String()
}

// write replaces a file at once, so that no load sees half of it.
func (s *site) write(name, text string) {
	path := filepath.Join(s.dir, name)
	check(s.tb, os.WriteFile(path+".new", []byte(text), 0o600))
	check(s.tb, os.Rename(path+".new", path))
}

func (s *site) read() (Setup, error) {
	cfg, err := config.Read(filepath.Join(s.dir, "dimload.yaml"))
	if err != nil {
		return Setup{}, err
	}
	setup, err := Prepare(cfg, s.target)
	setup.Listen, setup.Token, setup.TokenFile = s.listen, s.token, filepath.Join(s.dir, ".dimload", "token")
	return setup, err
}

func (s *site) start() *site {
	s.tb.Helper()
	check(s.tb, s.tryStart())
	return s
}

func (s *site) tryStart() error {
	setup, err := s.read()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(zerolog.New(s.logs).WithContext(context.Background()))
	s.tb.Cleanup(cancel)
	service, err := Start(ctx, open(s.tb, s.target), setup)
	if err != nil {
		return err
	}
	ended := make(chan error)
	go func() { ended <- service.Run(ctx, s.reload, s.read) }()
	s.url, s.stop = service.URL(), sync.OnceFunc(func() {
		cancel()
		check(s.tb, <-ended)
	})
	s.tb.Cleanup(s.stop)
	return nil
}

// restart starts a service that was stopped, at the address that it had.
func (s *site) restart() {
	s.listen = strings.TrimPrefix(s.url, "http://")
	s.start()
}

func (s *site) hangUp(yaml, wantLogged string) {
	s.tb.Helper()
	before := strings.Count(s.logged(), wantLogged)
	s.write("dimload.yaml", yaml)
	s.reload <- syscall.SIGHUP
	eventually(s.tb, wantLogged, func() bool { return strings.Count(s.logged(), wantLogged) > before })
}

// call sends a request such as "GET /", with headers such as "Host: example.com".
func (s *site) call(line string, headers ...string) (status int, body string) {
	s.tb.Helper()
	method, path, _ := strings.Cut(line, " ")
	request, err := http.NewRequest(method, s.url+path, nil)
	check(s.tb, err)
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Set(name, value)
	}
	request.Host = request.Header.Get("Host")
	response, err := http.DefaultClient.Do(request)
	check(s.tb, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	check(s.tb, err)
	return response.StatusCode, string(text)
}

// expect sends a request with the token, and checks the answer's status and parts.
func (s *site) expect(line string, status int, parts ...string) string {
	s.tb.Helper()
	got, body := s.call(line, bearer)
	if got != status {
		s.tb.Fatalf("%s: status %d, want %d\n%s", line, got, status, body)
	}
	for _, part := range parts {
		if !strings.Contains(body, part) {
			s.tb.Errorf("%s lacks %s\n%s", line, part, body)
		}
	}
	return body
}

func (s *site) await(line, part string) {
	s.tb.Helper()
	eventually(s.tb, part+" in "+line, func() bool {
		_, body := s.call(line, bearer)
		return strings.Contains(body, part)
	})
}

// load runs a job on request, and returns its result.
func (s *site) load(name string, status int) (result scd.Result) {
	s.tb.Helper()
	check(s.tb, json.Unmarshal([]byte(s.expect("POST /api/jobs/"+name+"/runs?wait=true", status)), &result))
	return result
}

func (s *site) dimension(name string) scd.Dimension {
	setup, err := s.read()
	check(s.tb, err)
	dim, err := setup.Config.Dimension(name, "")
	check(s.tb, err)
	return dim
}

func open(tb testing.TB, url string) *scd.Warehouse {
	warehouse, err := scd.Open(url)
	check(tb, err)
	return warehouse
}

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func eventually(tb testing.TB, what string, holds func() bool) {
	tb.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			tb.Fatalf("gave up waiting for %s", what)
		}
	}
}

func expectRows(tb testing.TB, url, query, want string) {
	tb.Helper()
	if got := strings.Join(pgtest.Query(tb, url, query), " "); got != want {
		tb.Errorf("%s\ngot  %s\nwant %s", query, got, want)
	}
}
