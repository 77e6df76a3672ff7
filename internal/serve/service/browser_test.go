//go:build browser

package service

import (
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

const markup = `<img src=x onerror=document.title='pwned'>`

func TestPageInABrowser(t *testing.T) {
	t.Parallel()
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
	page.click("tbody a.warn")
	page.awaitText("#rejects", markup)
	page.await(`!document.querySelector("img")`)

	page.do(chromedp.Navigate(s.url + "/jobs/staff"))
	page.await(`document.getElementById("lock")`)
	page.do(chromedp.SendKeys(chromedp.CSS("[name=key]"), "1\r"))
	page.awaitText(".history mark", markup)
	page.await(`document.querySelectorAll("mark").length == 1 && document.querySelectorAll(".timeline rect").length == 2 && !document.querySelector("img")`)

	page.do(chromedp.Reload())
	page.awaitText("main", "Ann")
	page.click("#lock")
	page.await(`document.getElementById("ask").open && !document.body.innerText.includes("Ann")`)
}

func TestOtherSitesInTheSameBrowser(t *testing.T) {
	t.Parallel()
	s := newSite(t, pgtest.URL(t), staffConfig).start()
	page := s.openUnlocked("/")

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

// faintText lists the texts whose contrast with what lies behind them is under WCAG's 4.5:1.
const faintText = `(() => {
	const canvas = new OffscreenCanvas(1, 1).getContext("2d", {willReadFrequently: true});
	const luminance = (colors) => {
		for (const color of colors) { canvas.fillStyle = color; canvas.fillRect(0, 0, 1, 1); }
		const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map((c) => c / 255)
			.map((c) => c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4);
		return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
	};
	const behind = (e) => e ? [...behind(e.parentElement), getComputedStyle(e).backgroundColor] : [];
	const hasText = (e) => [...e.childNodes].some((n) => n.nodeType == Node.TEXT_NODE && n.data.trim());
	return [...document.querySelectorAll("main *")].filter(hasText).filter((e) => {
		const ratio = luminance([...behind(e), getComputedStyle(e).color]) / luminance(behind(e));
		return Math.max(ratio, 1 / ratio) < 4.5;
	}).map((e) => e.outerHTML).join();
})()`

// TestPagesFitTheWindow also checks their contrast, and keeps a picture of each when it is run with -artifacts.
func TestPagesFitTheWindow(t *testing.T) {
	t.Parallel()
	s := showcaseSite(t)
	page := s.openUnlocked("/")
	for name, path := range map[string]string{
		"overview": "/", "job": "/jobs/employees", "failing": "/jobs/staff",
		"run": "/jobs/employees/runs/28", "history": "/jobs/employees/history?key=20",
	} {
		page.do(chromedp.Navigate(s.url + path))
		page.await(`document.getElementById("lock") && !document.getElementById("refusal") &&
			!document.body.innerText.includes("ing…")`)
		for _, look := range []struct {
			scheme string
			width  int64
		}{{"light", 1280}, {"dark", 1280}, {"light", 390}, {"dark", 390}} {
			_, err := chromedp.Call(page.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
				Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: look.scheme}}})
			check(t, err)
			page.do(chromedp.EmulateViewport(look.width, 560))
			page.await("document.documentElement.scrollWidth <= innerWidth")
			page.expect("faint text", faintText, "")
			picture, err := chromedp.Run(page.ctx, chromedp.FullScreenshot(100))
			check(t, err)
			check(t, os.WriteFile(filepath.Join(t.ArtifactDir(), fmt.Sprintf("%s-%s-%d.png", name, look.scheme, look.width)), picture, 0o600))
		}
	}
}
