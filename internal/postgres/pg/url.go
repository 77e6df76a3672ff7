package pg

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgproto3"
)

// ErrURL means that a connection URL cannot be parsed. pgx's own error may
// quote the password, so it is dropped.
var ErrURL = errors.New("not a PostgreSQL URL; write postgres://user:password@host:5432/database, " +
	"with special characters in the password percent-encoded")

// Config parses url into settings that also work through PgBouncer's
// transaction mode.
func Config(url string) (*pgx.ConnConfig, error) {
	config, err := pgx.ParseConfig(url)
	if unreadable, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fmt.Errorf("%w; check the connection's sslrootcert, sslcert, sslkey and service", unreadable)
	}
	if err != nil || holdsPartOfPassword(config) {
		return nil, ErrURL
	}
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, 10*time.Second)
	if err := applyOptions(config); err != nil {
		return nil, err
	}
	config.DefaultQueryExecMode = pgx.QueryExecModeExec
	config.RuntimeParams["client_encoding"] = "UTF8"
	// pgx reads 8 KB at a time, and a bulk read then spends its time in system calls.
	config.BuildFrontend = func(r io.Reader, w io.Writer) *pgproto3.Frontend {
		return pgproto3.NewFrontend(bufio.NewReaderSize(r, 128<<10), w)
	}
	return config, nil
}

// endOfURL matches the host and the port or database that follow a password.
var endOfURL = regexp.MustCompile(`@[^ ]*[:/]`)

// holdsPartOfPassword reports that an unescaped "@", "/" or "?" has moved the rest
// of a password into the host, the database or an option, which messages show.
func holdsPartOfPassword(config *pgx.ConnConfig) bool {
	for name, value := range config.RuntimeParams {
		if endOfURL.MatchString(name + value) {
			return true
		}
	}
	isSocket := strings.HasPrefix(config.Host, "/")
	return strings.Contains(config.Database, "@") || !isSocket && strings.Contains(config.Host, "@")
}

// harmlessValues has the options of libpq that pgx lacks, each with the values
// that ask for nothing more than pgx does. Any other value would go unmet.
var harmlessValues = map[string][]string{
	"gssencmode": {"disable", "prefer"}, "gsslib": {"gssapi", "sspi"}, "gssdelegation": {"0"},
	"sslcompression": {"0", "1"}, "requiressl": {"0"}, "load_balance_hosts": {"disable", "random"},
	"sslcrl": {}, "sslcrldir": {}, "sslkeylogfile": {}, "requirepeer": {},
	"oauth_issuer": {}, "oauth_client_id": {}, "oauth_client_secret": {}, "oauth_scope": {},
	"scram_client_key": {}, "scram_server_key": {},
}

// options are the parameters of a URL that pgx would send to the server as settings.
type options map[string]string

// take returns an option, and keeps it from the server.
func (o options) take(name string) string {
	value := o[name]
	delete(o, name)
	return value
}

// applyOptions follows the options that libpq knows and pgx does not.
func applyOptions(config *pgx.ConnConfig) error {
	given := options(config.RuntimeParams)
	for name, harmless := range harmlessValues {
		value := given.take(name)
		if value != "" && !slices.Contains(harmless, value) {
			return fmt.Errorf("dimload cannot do what the connection's option %s asks for; remove it", name)
		}
	}
	given["application_name"] = cmp.Or(given["application_name"], given.take("fallback_application_name"), "dimload")
	return cmp.Or(applyPatience(config, given), applyTLSVersions(config, given), applyAddresses(config, given))
}

var tlsVersions = map[string]uint16{
	"": 0, "tlsv1": tls.VersionTLS10, "tlsv1.1": tls.VersionTLS11,
	"tlsv1.2": tls.VersionTLS12, "tlsv1.3": tls.VersionTLS13,
}

func applyTLSVersions(config *pgx.ConnConfig, given options) error {
	least, leastKnown := tlsVersions[strings.ToLower(given.take("ssl_min_protocol_version"))]
	most, mostKnown := tlsVersions[strings.ToLower(given.take("ssl_max_protocol_version"))]
	if !leastKnown || !mostKnown {
		return errors.New("ssl_min_protocol_version and ssl_max_protocol_version take a version such as TLSv1.3")
	}
	attempts := []*tls.Config{config.TLSConfig}
	for _, fallback := range config.Fallbacks {
		attempts = append(attempts, fallback.TLSConfig)
	}
	for _, attempt := range attempts {
		if attempt != nil {
			attempt.MinVersion, attempt.MaxVersion = least, most
		}
	}
	return nil
}

// applyAddresses follows hostaddr, which gives each host's address in place of a name lookup.
func applyAddresses(config *pgx.ConnConfig, given options) error {
	list := given.take("hostaddr")
	if list == "" {
		return nil
	}
	hosts := []string{config.Host}
	for _, fallback := range config.Fallbacks {
		hosts = append(hosts, fallback.Host)
	}
	hosts = slices.Compact(hosts)
	addresses := strings.Split(list, ",")
	if len(addresses) != len(hosts) || strings.HasPrefix(config.Host, "/") {
		return errors.New("the connection's option hostaddr needs one host for each address; " +
			"give the address as the host")
	}
	config.LookupFunc = func(_ context.Context, host string) ([]string, error) {
		at := slices.Index(hosts, host)
		if at < 0 {
			return []string{host}, nil // a request to cancel names the address itself
		}
		return addresses[at : at+1], nil
	}
	return nil
}
