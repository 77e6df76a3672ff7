//go:build browser

package service

import (
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/dimload/dimload/internal/testing/pgtest"
)

func TestVersionDatedAheadIsToCome(t *testing.T) {
	t.Parallel()
	s := newSite(t, pgtest.URL(t), staffConfig+"    effective_at: since\n").start()
	nextYear := time.Now().AddDate(1, 0, 0).Format(time.DateOnly)
	s.write("staff.csv", "id,name,pay,since\n1,Ann,90,2020-01-01\n1,Ann,100,2021-01-01\n1,Ann,150,"+nextYear+"\n")
	s.load("staff", 200)
	page := s.openUnlocked("/jobs/staff/history?key=1")
	page.expect("the versions", texts("td.lead"), "3 to come,2 in force,1")
	page.expect("the timeline",
		`[...document.querySelectorAll(".timeline rect")].map((r) => r.classList)`, "future,current,past")
	page.awaitText(".axis", nextYear)
}

// crowdedLabels counts the timeline's labels that touch the next one, or is -1 if there are fewer than four.
const crowdedLabels = `(() => {
	const boxes = [...document.querySelectorAll(".timeline text")]
		.map((e) => e.getBoundingClientRect()).filter((b) => b.width);
	return boxes.length < 4 ? -1 : boxes.filter((box, i) => i > 0 && box.right + 4 > boxes[i - 1].left).length;
})()`

func TestLongHistoryIsPagedFromTheNewest(t *testing.T) {
	t.Parallel()
	s := newSite(t, pgtest.URL(t), staffConfig+"    effective_at: since\n").start()
	s.write("staff.csv", "id,name,pay,since\n"+dailyRaises(1, 520)+dailyRaises(2, 40))
	s.load("staff", 200)
	page := s.openUnlocked("/jobs/staff/history?key=1")
	page.awaitText(".history", "471 to 520 of 520 versions")
	page.awaitText("td.lead", "520 in force")
	page.click("[rel=next]")
	page.awaitText(".history", "421 to 470 of 520 versions")
	const rightEnd = `Math.round(parseFloat(document.querySelector(".timeline rect").getAttribute("x")) +
		parseFloat(document.querySelector(".timeline rect").getAttribute("width")))`
	page.expect("where the last version ends, in percent", rightEnd, "100")

	for _, key := range []string{"1", "2"} {
		page.search(key)
		for _, width := range []int64{1280, 1081, 390} {
			page.do(chromedp.EmulateViewport(width, 800))
			page.expect("labels that run together", crowdedLabels, "0")
		}
	}
}

func TestSearchReadsKeysAsALoadDoes(t *testing.T) {
	t.Parallel()
	s := newSite(t, pgtest.URL(t), `
dimensions:
  staff:
    source: {file: staff.csv, date_format: DD/MM/YYYY}
    key: [site, id, day]
    columns: {id: {type: integer}, day: {type: date}}
`).start()
	s.write("staff.csv", "site,id,day,name\nA1,1,03/04/2024,Ann\nCaf\u00e9,2,03/04/2024,Bo\n,3,03/04/2024,Cy\n")
	s.load("staff", 200)
	page := s.openUnlocked("/jobs/staff")
	for typed, name := range map[[3]string]string{
		{"A1 "}: "Ann", {"Cafe\u0301"}: "Bo", {"", "3"}: "Cy",
		{"A1", " 001", "03/04/2024"}: "Ann", {"A1", "1", "2024-04-03"}: "Ann",
	} {
		page.search(typed[:]...)
		page.expect(strings.Join(typed[:], "|"), texts("[data-label=name]"), name)
	}
	page.search("A1", "abc", "")
	page.expect("the reason", texts("#reason"),
		`the key column id has the type integer, and "abc" cannot be read as that`)
	page.expect("the form", `[...document.querySelectorAll("[name=key]")].map((e) => e.value)`, "A1,abc,")
}

func TestHistoryIsReadableOnAPhone(t *testing.T) {
	t.Parallel()
	s := newSite(t, pgtest.URL(t), staffConfig).start()
	for _, name := range []string{"Ann", strings.Repeat("a very long name ", 500), strings.Repeat("x", 110)} {
		s.write("staff.csv", "id,name,pay,team,city\n1,"+name+",100,Research,Bergen\n")
		s.load("staff", 200)
	}
	page := s.openUnlocked("/jobs/staff/history?key=1")
	page.do(chromedp.EmulateViewport(390, 800))
	const unreadable = `[...document.querySelectorAll("td")].map((e) => e.getBoundingClientRect())
		.filter((box) => box.right > innerWidth || box.height > innerHeight / 2 || !box.width).length`
	page.expect("cells that are out of sight or too tall", unreadable, "0")
	page.click("summary")
	s.write("staff.csv", "id,name,pay,team,city\n1,Ann,100,Research,Bergen\n")
	s.load("staff", 200)
	page.awaitText(".history", "4 versions")
	page.expect("the whole value, still open", `document.querySelector("details[open] > bdi").innerText.length`, "8499")
	page.expect("cells that are out of sight or too tall", unreadable, "0")
}

func TestPagesShowWhatRunsChanged(t *testing.T) {
	t.Parallel()
	s := newSite(t, pgtest.URL(t), staffConfig+"    missing: close\n").start()
	for _, rows := range []string{"1,Ann,100\n2,Bo,200\n", "1,Ann,110\n2,Bob,210\n", "1,Ann,120\n3," + markup + ",300\n"} {
		s.write("staff.csv", "id,name,pay\n"+rows)
		s.load("staff", 200)
	}
	page := s.openUnlocked("/jobs/staff")
	page.awaitText("#columns", "In runs 2 to 3")
	page.expect("versions by column", texts("#columns tbody tr"), "pay 3 2,name 1 0")
	page.click("tr[data-key='3'] a")
	page.await(`document.querySelector("#changes table")`)
	page.expect("the values", texts("#changes .cells"), "pay 110 → 120,name Bob pay 210,name "+markup+" pay 300")
	page.expect("the actions", texts("#changes .series"), "changed,deleted,new")
	page.click("#changes tr:nth-child(2) a")
	page.awaitText(".history", "then deleted")
}
