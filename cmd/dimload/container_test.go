//go:build unix

package main

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// sealed runs dimload as a container platform does: with no home, in a folder that it cannot write to,
// and, where the tests run as root, under a user id that has no name.
type sealed struct {
	stage
	program, work, state string
}

func newSealed(t *testing.T) sealed {
	t.Parallel()
	s := sealed{stage: stage{t: t}}
	// The test's own folders, and so its program, are closed to other users.
	top, err := os.MkdirTemp("", "dimload-sealed-")
	s.check(err)
	s.program, s.work, s.state = filepath.Join(top, "dimload"), filepath.Join(top, "work"), filepath.Join(top, "state")
	t.Cleanup(func() {
		s.check(os.Chmod(s.work, 0o755))
		s.check(os.RemoveAll(top))
	})
	self, err := os.Executable()
	s.check(err)
	code, err := os.ReadFile(self)
	s.check(err)
	// A program cannot be run while any process has it open for writing, as another test's child briefly may.
	syscall.ForkLock.RLock()
	err = os.WriteFile(s.program, code, 0o755)
	syscall.ForkLock.RUnlock()
	s.check(err)
	s.check(os.Mkdir(s.work, 0o755))
	s.check(os.Mkdir(s.state, 0o755))
	const config = `
lookups:
  grades: {source: {file: in.csv}, match: [id = id], return: [grade], cache: persistent}
dimensions:
  dim: {source: {file: in.csv}, key: [id]}
`
	s.check(os.WriteFile(filepath.Join(s.work, "dimload.yaml"), []byte(config), 0o644))
	s.check(os.WriteFile(filepath.Join(s.work, "in.csv"), []byte("id,grade\n1,A\n"), 0o644))
	s.check(os.WriteFile(filepath.Join(s.work, "ids.csv"), []byte("id\n1\n"), 0o644))
	s.check(os.Chmod(top, 0o755))
	s.check(os.Chmod(s.state, 0o777))
	s.check(os.Chmod(s.work, 0o555))
	return s
}

func (s sealed) command(line string, env ...string) *exec.Cmd {
	cmd := exec.CommandContext(s.t.Context(), s.program, strings.Fields(line)...)
	// The service starts while its target is down.
	cmd.Dir, cmd.Env = s.work, append(env, "DIMLOAD_TARGET=postgres:///none?host="+s.state)
	if os.Geteuid() == 0 {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 1000650000}}
	}
	return cmd
}

func (s sealed) refuses(cmd *exec.Cmd, words ...string) {
	s.t.Helper()
	output, err := cmd.CombinedOutput()
	for _, word := range words {
		if err == nil || !strings.Contains(string(output), word) {
			s.t.Errorf("%s: got %v, want a refusal with %q:\n%s", cmd.Args[1:], err, word, output)
		}
	}
}

// imageEnvironment returns the Dockerfile's variables, with the test's folder for the image's.
func (s sealed) imageEnvironment() (env []string) {
	for word := range strings.FieldsSeq(readPage(s.t, "Dockerfile")) {
		if strings.HasPrefix(word, "DIMLOAD_") {
			env = append(env, strings.Replace(word, "/var/lib/dimload", s.state, 1))
		}
	}
	return env
}

func TestAnyUserCanServeFromAReadOnlyFolder(t *testing.T) {
	s := newSealed(t)
	output, err := s.command("lookup grades --source ids.csv", s.imageEnvironment()...).CombinedOutput()
	if err != nil || string(output) != "id,grade\n1,A\n" {
		t.Errorf("lookup: %v\n%s", err, output)
	}

	serve := s.command("serve --listen 127.0.0.1:0", s.imageEnvironment()...)
	log, err := serve.StderrPipe()
	s.check(err)
	s.check(serve.Start())
	for lines := bufio.NewScanner(log); lines.Scan(); {
		t.Log(lines.Text())
		if strings.Contains(lines.Text(), `"message":"serving"`) {
			s.check(serve.Process.Signal(syscall.SIGTERM))
		}
	}
	s.check(serve.Wait())
}

func TestAFolderThatCannotBeWrittenIsNamedWithItsSetting(t *testing.T) {
	s := newSealed(t)
	const serve = "serve --listen 127.0.0.1:0"
	s.refuses(s.command(serve), ".dimload", "DIMLOAD_TOKEN_FILE")
	s.refuses(s.command("lookup grades --source ids.csv"), ".dimload", "cache_dir")

	closed := filepath.Join(s.state, "closed")
	s.check(os.Mkdir(closed, 0))
	s.refuses(s.command(serve, "DIMLOAD_TOKEN_FILE="+closed+"/token"), closed, "DIMLOAD_TOKEN_FILE")
}
