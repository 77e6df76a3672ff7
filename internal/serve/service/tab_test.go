//go:build browser

package service

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
)

// browser starts the headless Chromium that all tests share. It can reach nothing but loopback.
var browser = sync.OnceValues(func() (context.Context, error) {
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.DisableGPU, chromedp.WSURLReadTimeout(time.Minute),
		chromedp.IgnoreCertErrors, // the tests' TLS proxy signs its own certificate
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP rebound.example 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	ctx, stopProcess := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, disconnect := chromedp.NewContext(ctx)
	stopBrowser = func() {
		disconnect()
		stopProcess()
	}
	return ctx, chromedp.Do(ctx)
})

// tab is a page in the browser.
type tab struct {
	tb  testing.TB
	ctx context.Context
}

// openTab opens a window of its own. An exception, or a breach of the page's content policy, fails the test.
func openTab(tb testing.TB, url string) *tab {
	shared, err := browser()
	check(tb, err)
	ctx, closeTab := chromedp.NewContext(shared, chromedp.WithNewWindow(true))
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
	t := &tab{tb, ctx}
	tb.Cleanup(func() {
		if tb.Failed() {
			tb.Logf("the page shows:\n%.3000s", t.value("document.body.innerText"))
		}
		closeTab()
		<-done
	})
	// Each window acts as the one in front, whichever others are open.
	focused := emulation.SetFocusEmulationEnabledParams{Enabled: true}
	_, err = chromedp.Call(ctx, emulation.SetFocusEmulationEnabled, focused)
	check(tb, err)
	t.do(chromedp.EmulateViewport(1280, 800), chromedp.Navigate(url))
	return t
}

func (s *site) openUnlocked(path string) *tab {
	s.tb.Helper()
	t := openTab(s.tb, s.url+path)
	if t.value(`document.getElementById("ask").open`) == "false" {
		t.click("#unlock")
	}
	t.unlock(token)
	t.await(`document.getElementById("lock")`)
	return t
}

func (t *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	t.tb.Helper()
	ctx, cancel := context.WithTimeout(t.ctx, time.Minute)
	defer cancel()
	check(t.tb, chromedp.Do(ctx, steps...))
}

// value returns what a JavaScript expression gives, as text.
func (t *tab) value(expression string) string {
	t.tb.Helper()
	text, err := chromedp.Run(t.ctx, chromedp.Evaluate[string]("String("+expression+")"))
	check(t.tb, err)
	return text
}

func (t *tab) expect(what, expression, want string) {
	t.tb.Helper()
	if got := t.value(expression); got != want {
		t.tb.Errorf("%s: got %q, want %q", what, got, want)
	}
}

// await waits until a JavaScript expression is true, across navigations.
func (t *tab) await(expression string) {
	t.tb.Helper()
	eventually(t.tb, expression, func() bool {
		holds, _ := chromedp.Run(t.ctx, chromedp.Evaluate[bool]("Boolean("+expression+")"))
		return holds
	})
}

// shows is an expression for whether the first element that matches has a text in sight.
func shows(selector, text string) string {
	return fmt.Sprintf("document.querySelector(%q).innerText.includes(%q)", selector, text)
}

// texts is an expression for the texts of all the elements that match, joined by commas.
func texts(selector string) string {
	return fmt.Sprintf(`[...document.querySelectorAll(%q)].map((e) => e.innerText.trim().replace(/\s+/g, " "))`, selector)
}

func (t *tab) awaitText(selector, text string) {
	t.tb.Helper()
	t.await(shows(selector, text))
}

// click waits until an element is in sight. It does not aim a pointer, since an update may move the element meanwhile.
func (t *tab) click(selector string) {
	t.tb.Helper()
	t.await(fmt.Sprintf("document.querySelector(%q).checkVisibility({visibilityProperty: true})", selector))
	t.value(fmt.Sprintf("document.querySelector(%q).click()", selector))
}

func (t *tab) unlock(token string) {
	t.tb.Helper()
	t.do(chromedp.WaitVisible(chromedp.CSS("#token")), chromedp.SetValue(chromedp.CSS("#token"), token))
	t.click("#submit-token")
}

// search fills in the form that finds a key, sends it, and waits for the answer.
func (t *tab) search(parts ...string) {
	t.tb.Helper()
	for i, part := range parts {
		t.value(fmt.Sprintf(`document.querySelectorAll("[name=key]")[%d].value = %q`, i, part))
	}
	t.value(`window.before = document.querySelector("main")`)
	t.click("#find")
	t.await(`document.querySelector("main") != window.before`)
}
