// Package psql hands a connection string over to PostgreSQL's own client.
package psql

import (
	"maps"
	"net/url"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"

	"github.com/dimload/dimload/internal/postgres/localpg"
	"github.com/dimload/dimload/internal/postgres/pg"
)

// Command returns psql, connected to target, with more arguments.
func Command(target string, args []string) (*exec.Cmd, error) {
	connection, env, err := split(target)
	if err != nil {
		return nil, err
	}
	path, err := localpg.Tool("psql")
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(path, append([]string{"--dbname", connection}, args...)...)
	cmd.Env = append(os.Environ(), env...)
	return cmd, nil
}

// split moves two things from a connection string to the environment: the
// password, since any user can read a process's arguments, and server settings
// such as search_path, which pgx accepts there and libpq does not.
func split(target string) (connection string, env []string, err error) {
	config, err := pg.Config(target)
	if err != nil {
		return "", nil, err
	}
	if config.Password != "" {
		env = append(env, "PGPASSWORD="+config.Password)
	}
	// psql asks for the passphrase of a key, for which there is no variable.
	moved, options := []string{"password", "sslpassword"}, config.RuntimeParams["options"]
	for _, name := range slices.Sorted(maps.Keys(config.RuntimeParams)) {
		if name == "client_encoding" || name == "application_name" {
			continue
		}
		if moved = append(moved, name); name != "options" {
			options += " -c " + name + "=" + strings.NewReplacer(`\`, `\\`, " ", `\ `).Replace(config.RuntimeParams[name])
		}
	}
	if options != "" {
		env = append(env, "PGOPTIONS="+strings.TrimSpace(options))
	}
	return without(target, moved), env, nil
}

var (
	urlParts = regexp.MustCompile(`(?s)^(postgres(?:ql)?://)(?:([^:/@]*)(?::[^/]*)?(@))?([^?]*)\??(.*)$`)
	keyword  = regexp.MustCompile(`(?s)([^\s=]+)\s*=\s*(?:'(?:\\.|[^'\\])*'|(?:\\.|[^\s\\])*)`)
)

// without removes parameters from a URL or from a keyword=value string.
func without(target string, names []string) string {
	var kept []string
	parts := urlParts.FindStringSubmatch(target)
	if parts == nil {
		for _, pair := range keyword.FindAllStringSubmatch(target, -1) {
			if !slices.Contains(names, pair[1]) {
				kept = append(kept, pair[0])
			}
		}
		return strings.Join(kept, " ")
	}
	for pair := range strings.SplitSeq(parts[5], "&") {
		name, _, _ := strings.Cut(pair, "=")
		if name, _ = url.QueryUnescape(name); name != "" && !slices.Contains(names, name) {
			kept = append(kept, pair)
		}
	}
	return strings.TrimSuffix(strings.Join(parts[1:5], "")+"?"+strings.Join(kept, "&"), "?")
}
