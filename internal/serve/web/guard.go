package web

import (
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
)

// access is who may use a route.
type access int

const (
	// localOrToken is for what holds no row values and no error texts.
	localOrToken access = iota
	tokenOnly
)

func (s *Site) guard(need access, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// A wrong token is refused even where none is needed, so that its holder finds out.
		if s.hasToken(r) || need == localOrToken && s.isLocal(r) && r.Header.Get("Authorization") == "" {
			next.ServeHTTP(w, r)
			return
		}
		w.Header().Set("WWW-Authenticate", `Bearer realm="dimload"`)
		s.write(w, r, http.StatusUnauthorized, locked{"This needs the token: send `Authorization: Bearer TOKEN`."})
	})
}

// locked is the answer to a request that lacks the token.
type locked struct {
	Reason string `json:"error"`
}

func (s *Site) hasToken(r *http.Request) bool {
	scheme, given, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	// Digests have one length, so the comparison's time tells nothing.
	got, want := sha256.Sum256([]byte(given)), sha256.Sum256([]byte(s.Token))
	return given != "" && strings.EqualFold(scheme, "Bearer") && subtle.ConstantTimeCompare(got[:], want[:]) == 1
}

// isLocal reports whether a request comes from this machine and was meant for it.
// A site that has pointed its own name at loopback still sends that name as Host,
// and a proxy passes on the requests of others.
func (s *Site) isLocal(r *http.Request) bool {
	for _, header := range []string{"Forwarded", "X-Forwarded-For", "X-Real-Ip", "Via"} {
		if r.Header.Get(header) != "" {
			return false
		}
	}
	host := (&url.URL{Host: r.Host}).Hostname()
	address, err := netip.ParseAddr(host)
	return s.Loopback && (strings.EqualFold(host, "localhost") || err == nil && address.IsLoopback())
}

func withSafeHeaders(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", contentPolicy)
		h.Set("Cross-Origin-Resource-Policy", "same-origin")
		h.Set("Cross-Origin-Opener-Policy", "same-origin")
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Referrer-Policy", "same-origin")
		h.Set("Cache-Control", "no-store")
		next.ServeHTTP(w, r)
	})
}
