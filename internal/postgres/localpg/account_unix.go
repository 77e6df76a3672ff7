//go:build unix

package localpg

import (
	"errors"
	"fmt"
	"os"
	"os/user"
	"strconv"
	"syscall"
)

// serverAccount keeps to the owner of dataDir, if that folder exists.
func serverAccount(dataDir string) (*account, error) {
	if os.Geteuid() != 0 {
		return nil, nil
	}
	if info, err := os.Stat(dataDir); err == nil {
		if a := owner(info); a.UID != 0 {
			return &a, nil
		}
		return nil, fmt.Errorf("%s belongs to root, and PostgreSQL does not run as root; give it back with chown -R postgres", dataDir)
	}
	for _, name := range []string{"postgres", "_postgres", "nobody"} {
		if u, err := user.Lookup(name); err == nil {
			// macOS gives nobody the id -2.
			uid, uidErr := strconv.ParseInt(u.Uid, 10, 64)
			gid, gidErr := strconv.ParseInt(u.Gid, 10, 64)
			return &account{uint32(uid), uint32(gid)}, errors.Join(uidErr, gidErr)
		}
	}
	return nil, errors.New("PostgreSQL does not run as root, and there is no user postgres or nobody; add one, or run dimload as an ordinary user")
}

func owner(info os.FileInfo) account {
	stat := info.Sys().(*syscall.Stat_t)
	return account{stat.Uid, stat.Gid}
}

// checkOwner refuses another user's server. Root would leave files in it that
// its owner could not open.
func checkOwner(home string) error {
	for _, stat := range []func(string) (os.FileInfo, error){os.Lstat, os.Stat} {
		if info, err := stat(home); err == nil && int(owner(info).UID) != os.Geteuid() {
			return fmt.Errorf("%s belongs to the user with id %d; run dimload as that user", home, owner(info).UID)
		}
	}
	return nil
}

// makePrivateDir makes a folder that only the account can enter. One that is
// already there must be just that, since anybody can take a name in /tmp.
func (a *account) makePrivateDir(dir string) error {
	uid := os.Geteuid()
	err := os.Mkdir(dir, 0o700)
	if a != nil {
		uid = int(a.UID)
		if err == nil {
			err = os.Lchown(dir, uid, int(a.GID))
		}
	}
	if !errors.Is(err, os.ErrExist) {
		return err
	}
	info, err := os.Lstat(dir)
	if err == nil && (!info.IsDir() || info.Mode().Perm() != 0o700 || int(owner(info).UID) != uid) {
		return fmt.Errorf("%s is not a private folder of the server's user; remove it", dir)
	}
	return err
}

func (a *account) attributes() *syscall.SysProcAttr {
	if a == nil {
		return nil
	}
	return &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: a.UID, Gid: a.GID}}
}

// detached takes a process out of reach of signals to its parent's group.
func detached() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

// shortTempDir ignores TMPDIR, which may be long, closed to the server's
// account, or different for two commands that must find one socket.
func shortTempDir() string { return "/tmp" }
