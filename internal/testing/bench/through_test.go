//go:build unix

package bench

import (
	"bufio"
	"flag"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/dimload/dimload/internal/cli/config"

	"github.com/dimload/dimload/scd"
)

var through = flag.String("through", "command", "what runs a plain load: command, service or library")

// load runs a plain load through the chosen interface. Only the command reports its peak memory.
func (r *race) load() (peak int64) {
	switch *through {
	case "service":
		r.postLoad()
	case "library":
		r.callLoad()
	default:
		return r.dimload("load")
	}
	return 0
}

func (r *race) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *race) callLoad() {
	settings, err := config.Read(filepath.Join(r.dir, "dimload.yaml"))
	r.must(err)
	d, err := settings.Dimension("dim", "")
	r.must(err)
	warehouse, err := scd.Open(r.target)
	r.must(err)
	_, err = warehouse.Load(r.Context(), d, scd.Options{})
	r.must(err)
}

var servedAt = regexp.MustCompile(`http://127\.0\.0\.1:\d+`)

// serve starts the service, if loads go through it and it is not running yet.
func (r *race) serve() {
	if *through != "service" || r.service != "" {
		return
	}
	command := exec.Command(r.binary, "serve", "--listen", "127.0.0.1:0", "--target", r.target)
	command.Dir = r.dir
	log, err := command.StderrPipe()
	r.must(err)
	r.must(command.Start())
	r.Cleanup(func() {
		_ = command.Process.Kill()
		_ = command.Wait()
	})
	for lines := bufio.NewScanner(log); r.service == "" && lines.Scan(); {
		r.service = servedAt.FindString(lines.Text())
	}
	go func() { _, _ = io.Copy(io.Discard, log) }()
}

func (r *race) postLoad() {
	token, err := os.ReadFile(filepath.Join(r.dir, ".dimload", "token"))
	r.must(err)
	request, err := http.NewRequestWithContext(r.Context(), http.MethodPost, r.service+"/api/jobs/dim/runs?wait=true", nil)
	r.must(err)
	request.Header.Set("Authorization", "Bearer "+strings.TrimSpace(string(token)))
	response, err := http.DefaultClient.Do(request)
	r.must(err)
	defer response.Body.Close()
	if body, _ := io.ReadAll(response.Body); response.StatusCode != http.StatusOK {
		r.Fatalf("%s: %s", response.Status, body)
	}
}
