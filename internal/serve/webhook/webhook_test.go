package webhook

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/dimload/dimload/internal/serve/schedule"
	"github.com/dimload/dimload/scd"
)

// receiver answers with the given statuses in turn, and keeps the bodies.
func receiver(t *testing.T, statuses ...int) (*httptest.Server, *[]string) {
	var bodies []string
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(statuses[len(bodies)])
		bodies = append(bodies, string(body))
	}))
	t.Cleanup(server.Close)
	return server, &bodies
}

func TestBodies(t *testing.T) {
	server, got := receiver(t, 200, 204)
	for _, o := range []schedule.Outcome{
		{Result: scd.Result{Dimension: "<!channel>", RunID: 7}, Err: errors.New(`line 2: "Ann" is no number`)},
		{Result: scd.Result{Dimension: "staff"}},
	} {
		if err := Send(t.Context(), server.URL, o); err != nil {
			t.Fatal(err)
		}
	}
	want := []string{
		`{"text":"dimload: \u0026lt;!channel\u0026gt; failed (run 7): a fault in its data or settings. The status page has the error.",` +
			`"event":"failed","dimension":"\u003c!channel\u003e","run_id":7}`,
		`{"text":"dimload: staff recovered.","event":"recovered","dimension":"staff"}`,
	}
	if !slices.Equal(*got, want) {
		t.Errorf("got %s, want %s", *got, want)
	}
}

func TestOnlyPassingFaultsAreRetried(t *testing.T) {
	t.Parallel()
	for _, statuses := range [][]int{{503, 200}, {404}, {302}} {
		server, got := receiver(t, statuses...)
		err := Send(t.Context(), server.URL, schedule.Outcome{})
		if len(*got) != len(statuses) || (err == nil) != slices.Contains(statuses, 200) {
			t.Errorf("answers %v: %d posts, error %v", statuses, len(*got), err)
		}
	}
}

func TestErrorsHideTheAddress(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer server.Close()
	if err := Send(t.Context(), server.URL+"/services/SECRET", schedule.Outcome{}); err == nil || strings.Contains(err.Error(), "SECRET") {
		t.Errorf("got %v", err)
	}
}
