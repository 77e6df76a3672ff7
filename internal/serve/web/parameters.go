package web

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize/english"
)

// accepting refuses a request that has other parameters than the known ones, or a
// body. A caller who sends dry_run=true must not get a real load.
func (s *Site) accepting(next http.Handler, known ...string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if reason := checkParameters(r, known); reason != "" {
			s.refuse(w, r, refusal{http.StatusBadRequest, reason})
			return
		}
		next.ServeHTTP(w, r)
	})
}

// checkParameters says what is wrong with a request's parameters, or returns "".
func checkParameters(r *http.Request, known []string) string {
	takes := "This address takes no parameters."
	if len(known) > 0 {
		takes = "This address takes only " + english.WordSeries(known, "and") + ", in the query string."
	}
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return "The query string is malformed. " + takes
	}
	for _, name := range slices.Sorted(maps.Keys(query)) {
		if !slices.Contains(known, name) {
			return fmt.Sprintf("The parameter %q is unknown. %s", name, takes)
		}
		if name != "key" && len(query[name]) > 1 {
			return fmt.Sprintf("Give %s only once.", name)
		}
	}
	if hasBody(r) {
		return "The request has a body. " + takes
	}
	return ""
}

// number reads a parameter that counts or numbers something. One that is absent is 0.
func number(r *http.Request, name string) (int, error) {
	text := cmp.Or(r.URL.Query().Get(name), "0")
	n, err := strconv.ParseUint(text, 10, 30)
	if err != nil {
		return 0, refusal{http.StatusBadRequest, fmt.Sprintf("%s is %q; write a whole number from 0.", name, text)}
	}
	return int(n), nil
}

// hasBody overlooks the empty JSON object that some clients send with every POST.
func hasBody(r *http.Request) bool {
	const enough = 16
	body, err := io.ReadAll(io.LimitReader(r.Body, enough))
	text := strings.TrimSpace(string(body))
	return err != nil || len(body) == enough || text != "" && text != "{}"
}
