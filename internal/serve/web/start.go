package web

import (
	"crypto/rand"
	"net/http"
	"slices"
	"sync"

	"github.com/dimload/dimload/internal/serve/schedule"
	"github.com/dimload/dimload/scd"
)

// The states of a run that has not ended.
const (
	statusQueued  scd.Status = "queued"
	statusRunning scd.Status = "running"
)

// ticket stands for the runs that one call asked for.
type ticket struct {
	id       string
	names    []string
	requests []*schedule.Request
}

// keptTickets is how many of the latest tickets can be polled.
const keptTickets = 1000

type tickets struct {
	mu     sync.Mutex
	latest []ticket
}

func (t *tickets) add(issued ticket) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.latest) == keptTickets {
		t.latest = slices.Delete(t.latest, 0, 1)
	}
	t.latest = append(t.latest, issued)
}

func (t *tickets) find(id string) (ticket, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	i := slices.IndexFunc(t.latest, func(each ticket) bool { return each.id == id })
	if i < 0 {
		return ticket{}, false
	}
	return t.latest[i], true
}

// runState is what `dimload load --json` prints, or for a run that has not ended its name and state.
type runState struct {
	scd.Result
	Error     string `json:"error,omitempty"`
	Retryable *bool  `json:"retryable,omitempty"`
}

// progress says how far a ticket's runs have come.
type progress struct {
	// Dimension is set if the ticket is for one.
	Dimension string     `json:"dimension,omitempty"`
	Status    scd.Status `json:"status"`
	Poll      string     `json:"poll"`
	Runs      []runState `json:"runs"`
}

func (s *Site) progressOf(t ticket) progress {
	p := progress{Poll: "/api/requests/" + t.id}
	if len(t.names) == 1 {
		p.Dimension = t.names[0]
	}
	counts := map[scd.Status]int{}
	for i, name := range t.names {
		state := s.stateOf(name, t.requests[i])
		p.Runs = append(p.Runs, state)
		counts[state.Status]++
	}
	switch {
	case counts[statusQueued] == len(p.Runs):
		p.Status = statusQueued
	case counts[statusQueued]+counts[statusRunning] > 0:
		p.Status = statusRunning
	case counts[scd.StatusFailed] > 0:
		p.Status = scd.StatusFailed
	default:
		p.Status = scd.StatusOK
	}
	return p
}

func (s *Site) stateOf(name string, request *schedule.Request) runState {
	running := s.Scheduler.Running(name, request)
	outcome, ended := request.Outcome()
	switch {
	case ended && outcome.Err != nil:
		return runState{outcome.Result, outcome.Err.Error(), &outcome.Retryable}
	case ended:
		return runState{Result: outcome.Result}
	case running:
		return runState{Result: scd.Result{Dimension: name, Status: statusRunning}}
	}
	return runState{Result: scd.Result{Dimension: name, Status: statusQueued}}
}

// httpStatus sums up runs that have ended. They are worth retrying only if each failure is.
func (p progress) httpStatus() int {
	lasting := func(run runState) bool { return run.Retryable != nil && !*run.Retryable }
	switch {
	case p.Status == scd.StatusOK:
		return http.StatusOK
	case slices.ContainsFunc(p.Runs, lasting):
		return http.StatusUnprocessableEntity
	}
	return http.StatusServiceUnavailable
}

// start asks for a run of the job in the path, or of all. The runs go on if a caller who waits hangs up.
func (s *Site) start(w http.ResponseWriter, r *http.Request) {
	t, err := s.request(r)
	if err != nil {
		s.refuse(w, r, err)
		return
	}
	if r.URL.Query().Get("wait") != "true" {
		accepted := s.progressOf(t)
		accepted.Status = statusQueued
		w.Header().Set("Location", accepted.Poll)
		writeJSON(w, http.StatusAccepted, accepted)
		return
	}
	for _, request := range t.requests {
		if _, err := request.Wait(r.Context()); err != nil {
			return
		}
	}
	ended := s.progressOf(t)
	if r.PathValue("name") != "" {
		writeJSON(w, ended.httpStatus(), ended.Runs[0])
		return
	}
	writeJSON(w, ended.httpStatus(), ended)
}

func (s *Site) request(r *http.Request) (t ticket, err error) {
	catalog := s.Catalog()
	jobs := catalog.Jobs
	if name := r.PathValue("name"); name != "" {
		job, err := catalog.find(name)
		if err != nil {
			return t, err
		}
		jobs = []schedule.Job{job}
	}
	if !slices.Contains([]string{"", "true", "false"}, r.URL.Query().Get("wait")) {
		return t, refusal{http.StatusBadRequest, "Write wait=true or wait=false."}
	}
	t.id = rand.Text()
	for _, job := range jobs {
		t.names = append(t.names, job.Name)
	}
	t.requests, err = s.Scheduler.Request(t.names...)
	if err != nil {
		return t, refusal{http.StatusServiceUnavailable,
			"No run was started: the service is stopping, or its config no longer has this load."}
	}
	s.tickets.add(t)
	return t, nil
}

func (s *Site) poll(w http.ResponseWriter, r *http.Request) {
	t, found := s.tickets.find(r.PathValue("id"))
	if !found {
		s.refuse(w, r, refusal{http.StatusNotFound,
			"This service does not know that request. Another replica took it, or it is from before a restart, " +
				"or it is too old. /api/jobs has the runs."})
		return
	}
	writeJSON(w, http.StatusOK, s.progressOf(t))
}
