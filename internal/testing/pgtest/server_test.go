package pgtest_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/dimload/dimload/internal/testing/pgtest"
)

// offlineEngine answers as a Docker engine does that has no images and reaches no registry.
func offlineEngine(t *testing.T) (host string, pulls *atomic.Int32) {
	pulls = new(atomic.Int32)
	engine := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Api-Version", "1.44")
		switch path := r.URL.Path; {
		case strings.HasSuffix(path, "/images/create"):
			pulls.Add(1)
			w.WriteHeader(http.StatusInternalServerError)
			fmt.Fprint(w, `{"message": "no route\nto the registry"}`)
		case strings.Contains(path, "/images/"):
			w.WriteHeader(http.StatusNotFound)
			fmt.Fprint(w, `{"message": "No such image"}`)
		case strings.HasSuffix(path, "/containers/json"), strings.HasSuffix(path, "/networks"):
			fmt.Fprint(w, "[]")
		default:
			fmt.Fprint(w, "{}")
		}
	}))
	t.Cleanup(engine.Close)
	return "tcp://" + engine.Listener.Addr().String(), pulls
}

// The choice is made once in a process, so each case runs another test in a process of its own.
func TestChoiceOfServer(t *testing.T) {
	t.Parallel()
	programs, err := pgtest.Programs()
	if err != nil {
		t.Fatal(err)
	}
	const fallback = "pgtest: using a private server instead: start a container of postgres:17"
	oneLine := regexp.MustCompile(`^pgtest: .*no route to the registry\nPASS\n`)
	for name, c := range map[string]struct {
		setting       string
		passes, pulls bool
		says          string
	}{
		"no image can be pulled":      {passes: true, pulls: true, says: fallback},
		"an image that was asked for": {setting: "DIMLOAD_TEST_IMAGE=postgres:18", pulls: true, says: "postgres:18"},
		"programs that were named":    {setting: "DIMLOAD_PG_BIN=" + programs, passes: true},
		"a URL that leads nowhere":    {setting: "DIMLOAD_TEST_URL=postgres:///x?host=" + t.TempDir(), says: "connect"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			host, pulls := offlineEngine(t)
			child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestQueryPrintsRows$")
			// Its own home keeps the user's Docker settings out.
			child.Env = []string{
				"HOME=" + t.TempDir(), "DOCKER_HOST=" + host,
				"PATH=" + programs + string(os.PathListSeparator) + os.Getenv("PATH"),
			}
			if c.setting != "" {
				child.Env = append(child.Env, c.setting)
			}
			output, err := child.CombinedOutput()
			pulled := pulls.Load() > 0
			if (err == nil) != c.passes || pulled != c.pulls || !strings.Contains(string(output), c.says) {
				t.Errorf("got %v after %d pulls:\n%s", err, pulls.Load(), output)
			}
			if c.says == fallback && !oneLine.Match(output) {
				t.Errorf("the reason is not one line:\n%s", output)
			}
		})
	}
}
