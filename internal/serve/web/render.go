package web

import (
	"bytes"
	"context"
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"html/template"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"github.com/rs/zerolog"

	"github.com/dimload/dimload/internal/cli/display"
)

var (
	//go:embed page/*.html
	templateFiles embed.FS
	//go:embed page/style.css
	style string
	//go:embed page/patch.js
	patchScript string
	//go:embed page/live.js
	liveScript string
	//go:embed page/actions.js
	actionsScript string
	script        = patchScript + liveScript + actionsScript

	// The style and the script are part of each page, so that even the one that
	// asks for the token needs no open route.
	contentPolicy = fmt.Sprintf("default-src 'none'; style-src %s; script-src %s; img-src data:; connect-src 'self'; "+
		"form-action 'none'; base-uri 'none'; frame-ancestors 'none'", digest(style), digest(script))

	// The templates are parsed on first use, since every command would otherwise wait for that.
	templates = sync.OnceValue(parseTemplates)
)

func parseTemplates() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"style":    func() template.CSS { return template.CSS(style) }, //nolint:gosec // our own embedded file
		"script":   func() template.JS { return template.JS(script) },  //nolint:gosec // our own embedded file
		"jobPath":  jobPath,
		"keyPath":  keyPath,
		"counted":  display.Count,
		"opening":  opening,
		"count":    humanize.Comma,
		"took":     took,
		"relative": func(t time.Time) string { return relative(time.Until(t)) },
		"stamp":    stamp,
		"join":     strings.Join,
		"blank":    func(text *string) bool { return *text == "" },
		"part":     frame.part,
	}).ParseFS(templateFiles, "page/*.html"))
}

func digest(text string) string {
	// A browser hashes the text with plain line ends, whichever the checkout gave it.
	sum := sha256.Sum256([]byte(strings.ReplaceAll(text, "\r\n", "\n")))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

// content is an answer. It is sent as JSON under /api/, and elsewhere through the template that it names.
type content interface{ template() string }

func (refusal) template() string { return "refusal.html" }
func (locked) template() string  { return "locked.html" }

// view gathers the answer to a request.
type view func(context.Context, *http.Request, Catalog) (content, error)

// frame is what a template is given.
type frame struct {
	Content  any
	Zone     *time.Location
	Unlocked bool
}

// part passes a part of the content to another template.
func (f frame) part(content any) frame {
	f.Content = content
	return f
}

func (s *Site) show(gather view) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var answer content
		err := s.read(r.Context(), readTimeout, func(ctx context.Context) (err error) {
			answer, err = gather(ctx, r, s.Catalog())
			return err
		})
		if err != nil {
			s.refuse(w, r, err)
			return
		}
		s.write(w, r, http.StatusOK, answer)
	})
}

func (s *Site) write(w http.ResponseWriter, r *http.Request, status int, answer content) {
	if isAPI(r) {
		writeJSON(w, status, answer)
		return
	}
	var page bytes.Buffer
	given := frame{answer, s.Catalog().Zone, s.hasToken(r)}
	if err := templates().ExecuteTemplate(&page, answer.template(), given); err != nil {
		zerolog.Ctx(r.Context()).Error().Err(err).Msg("a page could not be made")
		http.Error(w, "the page could not be made; see the log", http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = page.WriteTo(w)
}

func isAPI(r *http.Request) bool { return strings.HasPrefix(r.URL.Path, "/api/") }

func writeJSON(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}

func jobPath(name string) string { return "/jobs/" + url.PathEscape(name) }

// keyPath is the address of a key's history.
func keyPath(name string, key []*string) string {
	query := url.Values{}
	for _, part := range key {
		query.Add("key", string(display.ValueOf(part)))
	}
	return jobPath(name) + "/history?" + query.Encode()
}

// opening returns the start of a value that is too long to show at once, and "" for any other.
func opening(text *string) string {
	const longest, mostLines, shown = 120, 3, 60
	if utf8.RuneCountInString(*text) <= longest && strings.Count(*text, "\n") < mostLines {
		return ""
	}
	return fmt.Sprintf("%.*s…", shown, strings.Join(strings.Fields(*text), " "))
}

func took(seconds float64) string {
	switch {
	case seconds < 1:
		return fmt.Sprintf("%.0f ms", seconds*1000)
	case seconds < 60:
		return fmt.Sprintf("%.1f s", seconds)
	}
	return fmt.Sprintf("%d min %d s", int(seconds)/60, int(seconds)%60)
}

func relative(ahead time.Duration) string {
	ahead = ahead.Round(time.Second)
	switch {
	case ahead > 0:
		return "in " + roughly(ahead)
	case ahead < 0:
		return roughly(-ahead) + " ago"
	}
	return "now"
}

// roughly returns a length of time in one unit.
func roughly(d time.Duration) string {
	switch {
	case d < 90*time.Second:
		return fmt.Sprintf("%.0f s", d.Seconds())
	case d < 90*time.Minute:
		return fmt.Sprintf("%.0f min", d.Minutes())
	case d < 48*time.Hour:
		return fmt.Sprintf("%.0f h", d.Hours())
	}
	return fmt.Sprintf("%.0f days", d.Hours()/24)
}

func stamp(zone *time.Location, t time.Time) string { return t.In(zone).Format(time.DateTime) }
