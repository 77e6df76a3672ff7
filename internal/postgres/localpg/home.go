package localpg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// dataSetting names a folder that holds a lasting server in place of .dimload.
const dataSetting = "DIMLOAD_DATA_DIR"

// Home returns where the lasting server of the config in configDir is, or will be.
func Home(configDir string) string {
	return filepath.Join(cmp.Or(os.Getenv(dataSetting), filepath.Join(configDir, ".dimload")), "postgres")
}

// lastingCluster finds or makes the home of a config's server: a folder at Home
// or, if the server's account cannot reach that, a link there to a folder in the state folder.
func lastingCluster(ctx context.Context, configDir string) (cluster, error) {
	beside, err := filepath.Abs(Home(configDir))
	if err != nil {
		return cluster{}, err
	}
	c := cluster{Home: beside}
	if err := checkOwner(beside); err != nil {
		return c, err
	}
	if c.RunAs, err = serverAccount(c.dataDir()); err != nil {
		return c, err
	}
	major, err := c.dataVersion()
	if err != nil {
		return c, err
	}
	if c.Bin, err = findServer(ctx, c.RunAs, major); err != nil {
		return c, fmt.Errorf("%w; or make the target a postgres:// URL", err)
	}
	if _, err := os.Lstat(beside); errors.Is(err, os.ErrNotExist) {
		if err := c.makeHome(ctx); err != nil {
			return c, fmt.Errorf("make a folder for the data: %w; name one that can be written in %s", err, dataSetting)
		}
	}
	if c.Home, err = filepath.EvalSymlinks(beside); err != nil {
		return c, fmt.Errorf("%s points to data that is not there (%w); restore it, or remove the link to start empty", beside, err)
	}
	if !c.reaches(ctx, c.Home) {
		return c, fmt.Errorf("PostgreSQL does not run as root, and its account cannot reach %s; move that folder to %s and leave a symbolic link in its place",
			c.Home, stateDir())
	}
	return c, nil
}

// makeHome may race with other commands: the first folder or link made wins.
func (c cluster) makeHome(ctx context.Context) error {
	parent, mode := filepath.Dir(c.Home), c.RunAs.folderMode()
	if err := makeDir(parent, mode); err != nil {
		return err
	}
	// A folder that the user has named may hold more than dimload's files.
	if os.Getenv(dataSetting) == "" {
		if err := os.WriteFile(filepath.Join(parent, ".gitignore"), []byte("*\n"), 0o600); err != nil {
			return err
		}
	}
	if c.reaches(ctx, parent) {
		return makeDir(c.Home, mode)
	}
	if err := makeStateDir(mode); err != nil {
		return err
	}
	dir, err := makeTempDir(stateDir(), "data-", mode)
	if err != nil {
		return err
	}
	if err = os.Symlink(dir, c.Home); errors.Is(err, os.ErrExist) {
		return os.Remove(dir)
	}
	return err
}

// dataVersion is the major version that wrote the data, or 0 if there is none yet.
func (c cluster) dataVersion() (int, error) {
	text, err := os.ReadFile(filepath.Join(c.dataDir(), "PG_VERSION"))
	if errors.Is(err, os.ErrNotExist) {
		return 0, nil
	}
	if err != nil {
		return 0, fmt.Errorf("%w; run dimload as the folder's owner, or name another folder in %s", err, dataSetting)
	}
	major, err := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil {
		return 0, fmt.Errorf("PG_VERSION in %s is damaged; restore the folder from a backup", c.dataDir())
	}
	return major, nil
}

// stateDir holds downloads, and the data that cannot lie beside its config.
func stateDir() string {
	if dir := os.Getenv("DIMLOAD_STATE_DIR"); dir != "" {
		return dir
	}
	if cache, err := os.UserCacheDir(); err == nil && os.Geteuid() != 0 {
		// Only root's data ever lies here, so clearing a cache loses none.
		return filepath.Join(cache, "dimload-local")
	}
	return "/var/lib/dimload-local"
}

func makeStateDir(mode os.FileMode) error {
	if err := cmp.Or(os.MkdirAll(filepath.Dir(stateDir()), mode), makeDir(stateDir(), mode)); err != nil {
		return fmt.Errorf("%w; set DIMLOAD_STATE_DIR to another folder", err)
	}
	return nil
}
