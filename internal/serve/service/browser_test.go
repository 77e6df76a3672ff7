//go:build browser

package service

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/dimload/dimload/internal/testing/pgtest"
	"github.com/dimload/dimload/scd"
)

// tab is a page in headless Chromium.
type tab struct {
	tb  testing.TB
	ctx context.Context
}

// openTab starts a browser that can reach nothing but loopback. An exception, or a
// breach of the page's content policy, fails the test.
func openTab(tb testing.TB, url string) *tab {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.DisableGPU, chromedp.WSURLReadTimeout(time.Minute),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP rebound.example 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	ctx, stopBrowser := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	messages, done := chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(done)
		for message, err := range messages {
			if err != nil {
				return
			}
			if message.IsException() || strings.Contains(message.Text, "Content Security Policy") {
				tb.Errorf("in the console: %v", message)
			}
		}
	}()
	tb.Cleanup(func() { closeTab(); stopBrowser(); <-done })
	t := &tab{tb, ctx}
	t.do(chromedp.Navigate(url))
	return t
}

func (t *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	t.tb.Helper()
	ctx, cancel := context.WithTimeout(t.ctx, time.Minute)
	defer cancel()
	check(t.tb, chromedp.Do(ctx, steps...))
}

// await waits until a JavaScript expression is true, across navigations.
func (t *tab) await(expression string) {
	t.tb.Helper()
	eventually(t.tb, expression, func() bool {
		holds, _ := chromedp.Run(t.ctx, chromedp.Evaluate[bool]("Boolean("+expression+")"))
		return holds
	})
}

func (t *tab) awaitText(selector, text string) {
	t.tb.Helper()
	t.await(fmt.Sprintf("document.querySelector(%q).innerText.includes(%q)", selector, text))
}

func (t *tab) click(selector string) {
	t.tb.Helper()
	t.do(chromedp.Click(chromedp.CSS(selector)))
}

func (t *tab) unlock(token string) {
	t.tb.Helper()
	t.do(chromedp.WaitVisible(chromedp.CSS("#token")), chromedp.SetValue(chromedp.CSS("#token"), token))
	t.click("#submit-token")
}

const markup = `<img src=x onerror=document.title='pwned'>`

func TestPageInABrowser(t *testing.T) {
	s := newSite(t, pgtest.URL(t), staffConfig+"    max_rejects: 1\n").start()
	page := openTab(t, s.url)
	page.awaitText(".state", "never run")

	page.click("[data-run]")
	page.unlock("wrong")
	page.awaitText("#ask", "not the token")
	page.unlock(token)
	page.awaitText(".job:not(.head)", "2 changes in 2 rows")

	s.write("staff.csv", "id,name,pay\n1,"+markup+",100\n2,Bo,"+markup+"\n")
	s.load("staff", 200)
	page.awaitText(".job:not(.head)", "1 change in 2 rows") // with no reload
	page.click(".name a")
	page.await(`document.querySelectorAll(".plot rect.new").length == 1 && document.querySelectorAll(".plot rect.changed").length == 1`)
	page.click("tbody a.bad")
	page.awaitText("#rejects", markup)
	page.await(`!document.querySelector("img")`)

	page.do(chromedp.Navigate(s.url + "/jobs/staff"))
	page.await(`document.getElementById("lock")`)
	page.do(chromedp.SendKeys(chromedp.CSS("[name=key]"), "1\r"))
	page.awaitText("mark", markup)
	page.await(`document.querySelectorAll("mark").length == 1 && document.querySelectorAll(".timeline rect").length == 2 && !document.querySelector("img")`)

	page.do(chromedp.Reload())
	page.awaitText("main", "Ann")
	page.click("#lock")
	page.await(`document.getElementById("ask").open && !document.body.innerText.includes("Ann")`)
}

func TestOtherSitesInTheSameBrowser(t *testing.T) {
	s := newSite(t, pgtest.URL(t), staffConfig).start()
	page := openTab(t, s.url)
	page.click("#unlock")
	page.unlock(token)
	page.await(`document.getElementById("lock")`)

	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `<!doctype html><script>Promise.allSettled([
			fetch("%[1]s/api/jobs"),
			fetch("%[1]s/api/jobs/staff/runs?wait=true", {method: "POST", mode: "no-cors", credentials: "include"}),
			fetch("%[1]s/api/jobs/staff/runs?wait=true", {method: "POST", headers: {Authorization: "Bearer %[2]s"}}),
		]).then((all) => document.title = all.map((one) => one.status).join())</script>`, s.url, token)
	}))
	defer other.Close()
	page.do(chromedp.Navigate(other.URL))
	page.await(`document.title == "rejected,rejected,rejected"`)
	s.expect("GET /api/jobs", 200, `"state":"new"`)

	page.do(chromedp.Navigate(strings.Replace(s.url, "127.0.0.1", "rebound.example", 1)))
	page.await(`document.getElementById("locked") && !document.body.innerText.includes("staff")`)
}

const showcase = `
timezone: Europe/Oslo
dimensions:
  employees:
    source: {file: employees.csv}
    table: dw.employees
    key: [emp_id]
    missing: close
    max_rejects: 5
    columns: {emp_id: {type: integer}, salary: {type: integer}, phone: {change: overwrite}}
    schedule: "0 2 * * *"
  staff:
    source: {file: staff.csv}
    table: dw.staff
    key: [id]
    columns: {pay: {type: integer}}
    schedule: "30 2 * * 1-5"
  price_lists_by_region_and_channel:
    source: {file: staff.csv}
    key: [id, name]
`

// showcaseSite has a month of nightly loads, and a dimension that is failing.
func showcaseSite(t *testing.T) *site {
	s := newSite(t, pgtest.URL(t), showcase)
	warehouse, first := open(t, s.target), time.Now().UTC().Truncate(24*time.Hour).AddDate(0, 0, -27)
	badRows := map[int]string{11: strings.Repeat("x,,,,,\n", 6), 27: "900,Employee 900,Sales,Oslo,n/a,555-0900\n"}
	for day := range 28 {
		text := "emp_id,name,team,city,salary,phone\n"
		for id := 1 + day/3; id < 400+day*2+day%3; id++ {
			text += fmt.Sprintf("%d,Employee %[1]d,%s,%s,%d,555-%04d\n", id, []string{"Sales", "Finance", "Research"}[(day+id*id)/70%3],
				[]string{"Oslo", "Bergen"}[(day+id*7)/300%2], 52000+(day+id)/(9+id*id%397)*1500, id+(day+id)/120)
		}
		s.write("employees.csv", text+badRows[day])
		_, err := warehouse.Load(t.Context(), s.dimension("employees"), scd.Options{At: first.AddDate(0, 0, day)})
		if (err != nil) != (day == 11) {
			t.Fatalf("day %d: %v", day, err)
		}
	}
	pgtest.Exec(t, s.target, `update dimload.runs set started_at = now() - (28 - id) * interval '1 day';
		insert into dimload.schedules values ('employees', now())`)
	s.start().load("staff", 200)
	s.write("staff.csv", badStaff)
	s.load("staff", 422)
	return s
}

// TestPagesFitTheWindow keeps a picture of each when it is run with -artifacts.
func TestPagesFitTheWindow(t *testing.T) {
	s := showcaseSite(t)
	page := openTab(t, s.url)
	page.click("#unlock")
	page.unlock(token)
	page.await(`document.getElementById("lock")`)
	for name, path := range map[string]string{
		"overview": "/", "job": "/jobs/employees", "failing": "/jobs/staff", "run": "/jobs/employees/runs/28", "history": "/jobs/employees/history?key=20",
	} {
		page.do(chromedp.Navigate(s.url + path))
		page.await(`document.getElementById("lock") && !document.getElementById("refusal")`)
		for _, look := range []struct {
			scheme string
			width  int64
		}{{"light", 1280}, {"dark", 1280}, {"light", 375}, {"dark", 375}} {
			_, err := chromedp.Call(page.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
				Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: look.scheme}}})
			check(t, err)
			page.do(chromedp.EmulateViewport(look.width, 560))
			page.await("document.documentElement.scrollWidth <= innerWidth")
			picture, err := chromedp.Run(page.ctx, chromedp.FullScreenshot(100))
			check(t, err)
			check(t, os.WriteFile(filepath.Join(t.ArtifactDir(), fmt.Sprintf("%s-%s-%d.png", name, look.scheme, look.width)), picture, 0o600))
		}
	}
}
