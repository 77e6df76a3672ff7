//go:build unix

package localpg

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
)

// installation makes a folder whose bin has programs that only print a version.
func installation(t *testing.T, version string) (bin string) {
	t.Helper()
	bin = filepath.Join(reachableDir(t), "bin")
	must(t, makeDir(bin, 0o755))
	for _, name := range []string{"postgres", "initdb", "pg_ctl", "psql"} {
		must(t, os.WriteFile(filepath.Join(bin, name), []byte("#!/bin/sh\necho 'postgres (PostgreSQL) "+version+"'\n"), 0o755))
	}
	return bin
}

// bareMachine has only the given servers, and offers version 17 for download
// from a local web server. It returns the count of downloads.
func bareMachine(t *testing.T, installed ...string) (downloads *int) {
	t.Helper()
	var archive bytes.Buffer
	zipper := gzip.NewWriter(&archive)
	packer := tar.NewWriter(zipper)
	top := reachableDir(t)
	must(t, os.Rename(filepath.Dir(installation(t, "17.1")), filepath.Join(top, "postgresql-17.1")))
	must(t, errors.Join(packer.AddFS(os.DirFS(top)), packer.Close(), zipper.Close()))
	downloads = new(int)
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		*downloads++
		_, _ = w.Write(archive.Bytes())
	}))
	t.Cleanup(web.Close)

	path := reachableDir(t)
	for _, name := range []string{"tar", "gzip"} {
		program, err := exec.LookPath(name)
		must(t, errors.Join(err, os.Symlink(program, filepath.Join(path, name))))
	}
	t.Setenv("PATH", path)
	t.Setenv(binSetting, "")
	t.Setenv("DIMLOAD_STATE_DIR", reachableDir(t))
	realFolders, realBuild := usualFolders, pinned
	t.Cleanup(func() { usualFolders, pinned = realFolders, realBuild })
	usualFolders = installed
	pinned = build{major: 17, version: "17.1", url: web.URL, sha256: fmt.Sprintf("%x", sha256.Sum256(archive.Bytes()))}
	return downloads
}

func find(t *testing.T, major int) (string, error) {
	t.Helper()
	runAs, err := serverAccount("")
	must(t, err)
	return findServer(t.Context(), runAs, major)
}

func wantServer(t *testing.T, major int, want string) {
	t.Helper()
	if got, err := find(t, major); got != want {
		t.Errorf("for version %d: got %q, %v; want %s", major, got, err, want)
	}
}

func TestInstalledServersComeFirst(t *testing.T) {
	old, current, beta := installation(t, "14.9"), installation(t, "16.2 (Debian)"), installation(t, "19beta1")
	downloads := bareMachine(t, old, current, beta)
	wantServer(t, 0, current)
	wantServer(t, 19, beta)
	_, err := find(t, 15)
	wantError(t, err, "PostgreSQL 15, which wrote the data", "has version 16", "install it with")

	t.Setenv("PATH", beta)
	wantServer(t, 0, beta)
	if *downloads != 0 {
		t.Errorf("%d downloads", *downloads)
	}
}

func TestTheSettingRulesOutOtherServers(t *testing.T) {
	old, current := installation(t, "14.9"), installation(t, "16.2")
	bareMachine(t, installation(t, "17.0"))
	t.Setenv(binSetting, current)
	wantServer(t, 0, current)
	if got, err := Tool("psql"); got != filepath.Join(current, "psql") {
		t.Errorf("psql is %q, %v", got, err)
	}
	t.Setenv(binSetting, old)
	_, err := find(t, 0)
	wantError(t, err, "15 or later", "has version 14", binSetting)
}

func TestDownloadHappensOnce(t *testing.T) {
	downloads := bareMachine(t, installation(t, "14.9"))
	var commands sync.WaitGroup
	for range 4 {
		commands.Go(func() { wantServer(t, 0, pinned.bin()) })
	}
	commands.Wait()
	wantServer(t, 0, pinned.bin())
	if *downloads != 1 {
		t.Errorf("%d downloads", *downloads)
	}
}

func TestDownloadWithAnotherChecksumIsRefused(t *testing.T) {
	bareMachine(t)
	pinned.sha256 = "0" + pinned.sha256
	_, err := find(t, 0)
	wantError(t, err, "not the pinned", "install it with")
	if left, _ := os.ReadDir(stateDir()); len(left) != 1 || left[0].Name() != downloadLock {
		t.Errorf("left behind: %v", left)
	}
	_, err = Tool("psql")
	wantError(t, err, "psql is not installed", "install it with")
}

func TestNothingIsDownloadedWithoutGlibc(t *testing.T) {
	downloads := bareMachine(t)
	pinned.loader = filepath.Join(t.TempDir(), "ld-linux.so")
	_, err := Open(t.Context(), reachableDir(t))
	wantError(t, err, "needs glibc", "install it with", "make the target a postgres:// URL")
	if *downloads != 0 {
		t.Errorf("%d downloads", *downloads)
	}
}
