package mysql

import (
	"cmp"
	"errors"
	"net"
	"net/url"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/dimload/dimload/internal/tcp"
)

// These errors quote nothing, since a mistyped URL has its password anywhere.
var (
	errURL = errors.New("not a MySQL URL; write mysql://user:password@host:3306/database, " +
		"with special characters in the password percent-encoded")
	errOption = errors.New("a MySQL URL takes only the options socket=PATH, time_zone=UTC, and tls=true, false, " +
		"skip-verify or preferred")
)

// IsURL reports whether a URL is one for this package.
func IsURL(address string) bool {
	scheme, _, _ := strings.Cut(strings.ToLower(address), "://")
	return scheme == "mysql" || scheme == "mariadb"
}

func parseURL(address string) (*mysql.Config, error) {
	u, err := url.Parse(address)
	if err != nil || !IsURL(address) || u.Host == "" && u.RawQuery == "" {
		return nil, errURL
	}
	// An unescaped "/", "?" or "#" in a password moves its rest into these.
	if strings.Contains(u.Path+u.RawQuery+u.Fragment, "@") {
		return nil, errURL
	}
	options, err := url.ParseQuery(u.RawQuery)
	if err != nil {
		return nil, errOption
	}
	config := mysql.NewConfig()
	config.User, config.DBName = u.User.Username(), strings.TrimPrefix(u.Path, "/")
	config.Passwd, _ = u.User.Password()
	config.Net, config.Addr = "tcp", net.JoinHostPort(cmp.Or(u.Hostname(), "localhost"), cmp.Or(u.Port(), "3306"))
	config.Timeout, config.Logger, config.TLSConfig = 10*time.Second, &mysql.NopLogger{}, "preferred"
	config.DialFunc = tcp.NewDialer(config.Timeout, tcp.DefaultPatience).Dial
	for name, values := range options {
		value := values[0]
		switch {
		case len(values) > 1:
			return nil, errOption
		case name == "time_zone" && value == "UTC":
			config.Params = map[string]string{name: "'+00:00'"}
		case name == "socket":
			config.Net, config.Addr = "unix", value
		case name == "tls" && (value == "true" || value == "false" || value == "skip-verify" || value == "preferred"):
			config.TLSConfig = value
		default:
			return nil, errOption
		}
	}
	return config, nil
}
