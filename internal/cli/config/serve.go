package config

import (
	"cmp"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// Serve holds the settings of `dimload serve`.
type Serve struct {
	place
	// The address of the page, as host:port. The default is 127.0.0.1:8080.
	Listen string `yaml:"listen"`
	// The token that shows rows and errors, and starts runs. The default is DIMLOAD_TOKEN, else the content of token_file.
	Token string `yaml:"token"`
	// The file that holds the token. It is made if it is absent. The default is DIMLOAD_TOKEN_FILE, else .dimload/token.
	TokenFile string `yaml:"token_file"`
	// How many loads may run at once. The default is 4.
	MaxLoads *int `yaml:"max_loads"`
	// The time limit of a load, such as 30m. The default is 6h.
	Timeout string `yaml:"timeout"`
	// How often a passing fault is retried before it counts as a failure. The default is 5.
	Retries *int `yaml:"retries"`
	// How long running loads may go on after SIGTERM. The default is 25s.
	Grace string `yaml:"grace"`
	// A URL to which failures and recoveries are posted, in a body that Slack accepts.
	Webhook string `yaml:"webhook"`
}

// Service is Serve, checked and with its defaults.
type Service struct {
	Listen, Token, TokenFile, Webhook string
	MaxLoads, Retries                 int
	Timeout, Grace                    time.Duration
}

// Service returns the settings of `dimload serve`.
func (c *Config) Service() (Service, error) {
	s := c.Serve
	if err := s.unset(); err != nil {
		return Service{}, err
	}
	out := Service{
		Listen:    cmp.Or(s.Listen, "127.0.0.1:8080"),
		Token:     strings.TrimSpace(cmp.Or(s.Token, os.Getenv("DIMLOAD_TOKEN"))),
		TokenFile: cmp.Or(os.Getenv("DIMLOAD_TOKEN_FILE"), filepath.Join(c.Dir(), ".dimload", "token")),
		Webhook:   strings.TrimSpace(s.Webhook),
		MaxLoads:  *cmp.Or(s.MaxLoads, new(4)),
		Retries:   *cmp.Or(s.Retries, new(5)),
	}
	if s.TokenFile != "" {
		out.TokenFile = c.resolve(s.TokenFile)
	}
	var timeoutErr, graceErr error
	out.Timeout, timeoutErr = s.duration("timeout", cmp.Or(s.Timeout, "6h"), time.Millisecond)
	out.Grace, graceErr = s.duration("grace", cmp.Or(s.Grace, "25s"), 0)
	switch {
	case !IsAddress(out.Listen):
		return out, s.at("listen").errorf("found %q; write host:port, such as 127.0.0.1:8080", out.Listen)
	case out.MaxLoads < 1:
		return out, s.at("max_loads").errorf("found %d; write 1 or more", out.MaxLoads)
	case out.Retries < 0:
		return out, s.at("retries").errorf("found %d; write 0 or more", out.Retries)
	case out.Webhook != "" && !isHTTP(out.Webhook):
		// The URL is a secret, so it is not quoted.
		return out, s.at("webhook").errorf("write a URL that begins with https:// or http://")
	}
	return out, cmp.Or(timeoutErr, graceErr)
}

func (s Serve) duration(name, text string, least time.Duration) (time.Duration, error) {
	d, err := time.ParseDuration(text)
	if err != nil || d < least {
		return 0, s.at(name).errorf("found %q; write a length of time such as 30s, 15m or 2h", text)
	}
	return d, nil
}

// IsAddress reports whether text has the form host:port.
func IsAddress(text string) bool {
	_, port, _ := net.SplitHostPort(text)
	_, err := strconv.ParseUint(port, 10, 16)
	return err == nil
}

func isHTTP(text string) bool {
	u, err := url.Parse(text)
	return err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != ""
}
