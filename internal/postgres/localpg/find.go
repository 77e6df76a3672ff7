package localpg

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
)

const (
	oldestMajor = 15
	binSetting  = "DIMLOAD_PG_BIN"
)

// usualFolders are where packages put the server, off PATH.
var usualFolders = []string{
	"/usr/lib/postgresql/*/bin",                          // Debian, Ubuntu
	"/usr/pgsql-*/bin",                                   // Red Hat and its kin
	"/usr/libexec/postgresql*",                           // Alpine
	"/usr/lib/postgresql[0-9]*/bin",                      // SUSE
	"/opt/homebrew/opt/postgresql*/bin",                  // Homebrew
	"/usr/local/opt/postgresql*/bin",                     // Homebrew on Intel
	"/home/linuxbrew/.linuxbrew/opt/postgresql*/bin",     // Homebrew on Linux
	"/opt/local/lib/postgresql*/bin",                     // MacPorts
	"/Applications/Postgres.app/Contents/Versions/*/bin", // Postgres.app
	"/Library/PostgreSQL/*/bin",                          // EDB's installer
	`C:\Program Files\PostgreSQL\*\bin`,                  // EDB's installer
	"/usr/local/pgsql/bin",                               // built from source
}

// folders lists where PostgreSQL's programs may be, best first.
func folders() []string {
	if dir := os.Getenv(binSetting); dir != "" {
		return []string{dir}
	}
	dirs := filepath.SplitList(os.Getenv("PATH"))
	for _, pattern := range usualFolders {
		matches, _ := filepath.Glob(pattern)
		slices.Reverse(matches) // the newest version first
		dirs = append(dirs, matches...)
	}
	// A relative entry in PATH would run whatever lies in the working folder.
	return slices.DeleteFunc(append(dirs, pinned.bin()), func(dir string) bool { return !filepath.IsAbs(dir) })
}

// Tool returns the path of one of PostgreSQL's client programs, such as psql.
func Tool(name string) (string, error) {
	for _, dir := range folders() {
		if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil {
			return path, nil
		}
	}
	if dir := os.Getenv(binSetting); dir != "" {
		return "", fmt.Errorf("%s is %s, which has no %s; correct it or unset it", binSetting, dir, name)
	}
	return "", fmt.Errorf("%s is not installed; %s", name, installAdvice(0, true))
}

// Programs returns the folder of the server that Temp would run, which it downloads if need be.
func Programs(ctx context.Context) (string, error) {
	runAs, err := serverAccount("")
	if err != nil {
		return "", err
	}
	return findServer(ctx, runAs, 0)
}

// findServer returns the folder of a server that runAs can run: one of the given
// major version, or any that is new enough if that is 0.
func findServer(ctx context.Context, runAs *account, major int) (string, error) {
	wanted := fmt.Sprintf("PostgreSQL %d or later", oldestMajor)
	if major != 0 {
		wanted = fmt.Sprintf("PostgreSQL %d, which wrote the data,", major)
	}
	passedOver := ""
	for _, dir := range folders() {
		dir, err := filepath.Abs(dir)
		if err != nil || !holdsServer(dir) {
			continue
		}
		switch found, err := serverVersion(ctx, runAs, dir); {
		case ctx.Err() != nil:
			return "", context.Cause(ctx)
		case err != nil:
			passedOver += fmt.Sprintf(" (the one in %s does not run: %v)", dir, err)
		case found == major, major == 0 && found >= oldestMajor:
			return dir, nil
		default:
			passedOver += fmt.Sprintf(" (%s has version %d)", dir, found)
		}
	}
	if dir := os.Getenv(binSetting); dir != "" {
		return "", fmt.Errorf("%s is not in %s%s; correct %s or unset it", wanted, dir, passedOver, binSetting)
	}
	if major == 0 || major == pinned.major {
		err := pinned.download(ctx, runAs)
		if err == nil {
			return pinned.bin(), nil
		}
		passedOver += fmt.Sprintf(" and could not be downloaded (%v)", err)
	}
	return "", fmt.Errorf("%s is not installed%s; %s", wanted, passedOver, installAdvice(major, false))
}

func holdsServer(dir string) bool {
	return !slices.ContainsFunc([]string{"postgres", "initdb", "pg_ctl"}, func(program string) bool {
		_, err := exec.LookPath(filepath.Join(dir, program))
		return err != nil
	})
}

var versionText = regexp.MustCompile(`\(PostgreSQL\) (\d+)`)

func serverVersion(ctx context.Context, runAs *account, dir string) (int, error) {
	out, err := cluster{Home: dir, Bin: dir, RunAs: runAs}.command(ctx, "postgres", "--version").CombinedOutput()
	if match := versionText.FindSubmatch(out); match != nil {
		return strconv.Atoi(string(match[1]))
	}
	if len(out) > 0 || err == nil {
		return 0, fmt.Errorf("it printed %q", out)
	}
	return 0, err
}
