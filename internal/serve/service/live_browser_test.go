//go:build browser

package service

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/jackc/pgx/v5"

	"github.com/dimload/dimload/internal/postgres/localpg"
	"github.com/dimload/dimload/internal/testing/pgtest"
)

// proxy ends TLS in front of a service, as docs/operations.md advises. While it has a fault, that answers instead.
type proxy struct {
	url   string
	fault atomic.Pointer[http.HandlerFunc]
}

func newProxy(t *testing.T, s *site) *proxy {
	service, err := url.Parse(s.url)
	check(t, err)
	p, forward := &proxy{}, httputil.NewSingleHostReverseProxy(service)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if fault := p.fault.Load(); fault != nil {
			(*fault)(w, r)
			return
		}
		forward.ServeHTTP(w, r)
	}))
	server.EnableHTTP2 = true
	server.StartTLS()
	t.Cleanup(server.Close)
	p.url = server.URL
	return p
}

func (p *proxy) fail(fault http.HandlerFunc) { p.fault.Store(&fault) }
func (p *proxy) mend()                       { p.fault.Store(nil) }

func (p *proxy) open(t *testing.T) *tab {
	page := openTab(t, p.url)
	page.unlock(token)
	page.await(`document.getElementById("lock")`)
	return page
}

func (t *tab) awaitOutOfDate() {
	t.tb.Helper()
	t.awaitText("#stale", "Out of date")
	t.expect("a verdict in sight", shows("body", "No load is failing"), "false")
}

func (t *tab) awaitUpToDate(text string) {
	t.tb.Helper()
	t.await(shows("main", text) + ` && !document.body.innerText.includes("Out of date") &&
		!document.title.includes("Out of")`)
}

func TestFrontPageShowsRejectsAndTheLastSuccess(t *testing.T) {
	t.Parallel()
	s := newSite(t, pgtest.URL(t), staffConfig+"    max_rejects: 2\n").start()
	s.write("staff.csv", goodStaff+"3,Cy,first\n")
	s.load("staff", 200)
	page := s.openUnlocked("/")
	page.awaitText("h1", "1 load rejected rows")
	page.awaitText("article", "1 row rejected")

	s.write("staff.csv", goodStaff+"3,Cy,first\n4,Di,second\n5,Ed,third\n")
	s.load("staff", 422)
	page.awaitText("h1", "1 of 1 load is failing")
	page.await(`/Last success: (now|\d+ s ago)/.test(document.querySelector("article").innerText)`)
	page.expect("runs that rejected rows", `document.querySelectorAll(".strip .rejecting").length`, "1")
	page.click("article a.bad")
	for _, value := range []string{"first", "second", "third"} {
		page.awaitText("#error", value)
	}
}

func TestFrontPageShowsTheLagOfACapture(t *testing.T) {
	t.Parallel()
	s := newSite(t, pgtest.Logical(t), staffConfig+`
  price_history: {source: {table: prices, capture: log}, key: id, schedule: continuous}
`)
	pgtest.Exec(t, s.target, "create table prices (id int primary key, price int); insert into prices values (1, 10)")
	page := openTab(t, s.start().url)
	page.await(`/^Lag: \d+ s/.test(document.querySelector(".lag").innerText)`)
	page.awaitText("h1", "No load is failing")

	// A lock holds the next run up, for what the ledger is told has been an hour.
	holder, err := pgx.Connect(t.Context(), s.target)
	check(t, err)
	defer holder.Close(t.Context())
	_, err = holder.Exec(t.Context(), "begin; lock table price_history")
	check(t, err)
	pgtest.Exec(t, s.target, "update prices set price = 11")
	eventually(t, "the page to warn", func() bool {
		pgtest.Exec(t, s.target, "update dimload.captures set as_of = now() - interval '1 hour'")
		return page.value(shows("h1", "1 load is behind the source")) == "true"
	})
	page.awaitText("article .warn", "Lag: 60 min")
	page.awaitText("article", "price_history")

	_, err = holder.Exec(t.Context(), "rollback")
	check(t, err)
	page.awaitText("h1", "No load is failing")
}

func TestUpdatesKeepSelectionFocusAndScroll(t *testing.T) {
	t.Parallel()
	s := newSite(t, pgtest.URL(t), staffConfig).start()
	for range 5 {
		s.load("staff", 200)
	}
	page := s.openUnlocked("/jobs/staff")
	page.do(chromedp.EmulateViewport(390, 400))
	page.value(`(() => {
		window.row = document.querySelector("tr[data-key='3']");
		row.querySelector("a").focus();
		getSelection().selectAllChildren(row.cells[2]);
		document.querySelector("[name=key]").value = "half typed";
		document.querySelector(".scroll").scrollLeft = 50;
		row.scrollIntoView({block: "center"});
	})()`)
	const state = `[getSelection(), document.activeElement.innerText, document.querySelector("[name=key]").value,
		document.querySelector(".scroll").scrollLeft, row.isConnected, row.getBoundingClientRect().top < innerHeight]`
	before := page.value(state)
	if !strings.HasSuffix(before, ",3,half typed,50,true,true") || strings.HasPrefix(before, ",") {
		t.Fatalf("the test could not set the page up: %s", before)
	}
	s.write("staff.csv", badStaff)
	s.load("staff", 422)
	page.awaitText("main", "The latest load failed")
	page.expect("what the reader had", state, before)
}

func TestPageIsOutOfDateWhileTheServiceIsStopped(t *testing.T) {
	t.Parallel()
	s := newSite(t, pgtest.URL(t), staffConfig).start()
	page := openTab(t, s.url)
	page.awaitText("h1", "No load is failing")
	s.stop()
	page.awaitOutOfDate()

	page.click("#unlock")
	page.unlock(token)
	page.awaitText("#wrong", "does not answer")
	page.click("#cancel")
	page.await(`!document.getElementById("ask").open && document.getElementById("token").value == ""`)

	page.click(".name a")
	page.await(`location.pathname == "/jobs/staff" && document.querySelector("main").innerText == ""`)
	s.restart()
	page.awaitUpToDate("No runs yet")
}

func TestPageIsOutOfDateWhileTheServiceIsSuspended(t *testing.T) {
	t.Parallel()
	front := newProxy(t, newSite(t, pgtest.URL(t), staffConfig).start())
	page := front.open(t)
	resumed := make(chan struct{})
	front.fail(func(_ http.ResponseWriter, r *http.Request) {
		select {
		case <-resumed:
		case <-r.Context().Done():
		}
	})
	page.awaitOutOfDate()
	front.mend()
	close(resumed)
	page.awaitUpToDate("No load is failing")
}

func TestBehindATLSProxy(t *testing.T) {
	t.Parallel()
	front := newProxy(t, newSite(t, pgtest.URL(t), staffConfig).start())
	page := front.open(t) // through a proxy even the front page needs the token
	page.click("[data-run]")
	page.awaitText("article", "2 changes in 2 rows")

	for _, status := range []int{http.StatusBadGateway, http.StatusUnauthorized} {
		front.fail(func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(status)
			fmt.Fprint(w, "<html><header>proxy</header><main>", http.StatusText(status), "</main>")
		})
		page.click(".name a")
		page.awaitOutOfDate()
		page.expect("the content", texts("main"), "")
		front.mend()
		page.awaitUpToDate("Changes per run")
		page.click("nav a")
		page.awaitUpToDate("No load is failing")
	}
}

func TestPageOutlivesTheTarget(t *testing.T) {
	t.Parallel()
	server, err := localpg.Temp(t.Context(), "fsync=off")
	check(t, err)
	t.Cleanup(func() { check(t, server.Close()) })
	s := newSite(t, server.URL(), staffConfig).start()
	s.load("staff", 200)
	front, job := openTab(t, s.url), s.openUnlocked("/jobs/staff")

	check(t, server.Crash(t.Context()))
	front.awaitText("h1", "The target cannot be read")
	job.awaitText("#stale", "The target cannot be read")
	job.search("1")
	job.awaitText("#refusal", "The target cannot be read")

	check(t, server.Restart(t.Context()))
	front.awaitUpToDate("No load is failing")
	job.awaitUpToDate("Ann")
}

func TestDoubleClickMakesOneRun(t *testing.T) {
	t.Parallel()
	s := newSite(t, pgtest.URL(t), staffConfig).start()
	page := s.openUnlocked("/")
	clickAs := func(count int) {
		page.value(fmt.Sprintf(`document.querySelector("[data-run]")
			.dispatchEvent(new MouseEvent("click", {bubbles: true, detail: %d}))`, count))
	}
	clickAs(1)
	page.awaitText(".note", "Run 1: ok")
	clickAs(2) // a quick run has ended before the second click comes
	page.expect("the note", texts(".note"), "Run 1: ok")
	if next := s.load("staff", 200); next.RunID != 2 {
		t.Errorf("the next run is run %d", next.RunID)
	}
}

func TestFactIsRefusedAtItsButton(t *testing.T) {
	t.Parallel()
	s := newSite(t, pgtest.URL(t), staffConfig+shiftsConfig).start()
	s.write("shifts.csv", "shift,id\nearly,2\n")
	s.write("staff.csv", badStaff)
	s.load("staff", 422)
	s.load("shifts", 422)
	front, job := s.openUnlocked("/"), openTab(t, s.url+"/jobs/shifts")
	const fact = "[data-key=shifts] "
	front.awaitText(fact+".note", "cannot run while its dimension staff is failing")
	front.expect("the button is off", `document.querySelector("`+fact+`button").disabled`, "true")
	front.awaitText("h1", "1 of 2 loads is failing")
	job.awaitText(".note", "staff is failing")

	s.write("staff.csv", goodStaff)
	s.load("staff", 200)
	front.awaitText("h1", "No load is failing")
	job.await(`!/fail/i.test(document.body.innerText)`)
	front.click(fact + "button")
	front.awaitText(fact+".note", "Run 3: ok")
}

func TestFrontPageWithManyLoads(t *testing.T) {
	t.Parallel()
	s := newSite(t, pgtest.URL(t), manyLoads(200)).start()
	page := openTab(t, s.url)
	page.await(`document.querySelectorAll("article").length == 200`)
	page.value(`(document.querySelector("[data-key=crm_150] a").focus(),
		getSelection().selectAllChildren(document.activeElement))`)
	s.write("staff.csv", badStaff)
	s.load("crm_150", 422)
	page.awaitText("article", "crm_150")
	page.expect("selection and focus in the row that moved",
		"[getSelection(), document.activeElement.innerText]", "crm_150,crm_150")

	page.do(chromedp.SendKeys(chromedp.CSS("[name=filter]"), "M_07"))
	page.await(`document.querySelectorAll("article").length == 10 && document.activeElement.value == "M_07"`)
	page.awaitText("h1", "1 of 200 loads is failing")
	page.click("[data-key=crm_071] a")
	page.awaitText("main", "No runs yet")
	page.value("history.back()")
	page.await(`document.querySelectorAll("article").length == 10 &&
		document.querySelector("[name=filter]").value == "M_07"`)
}
