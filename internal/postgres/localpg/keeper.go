package localpg

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"syscall"

	"github.com/gofrs/flock"
)

// keeperName is the keeper's argv[0]. It differs from the program's own name so
// that killing dimload by name spares the process that cleans up after it.
const keeperName = "postgres-keeper"

// Any program that imports this package can be its own keeper, test binaries too.
func init() {
	if len(os.Args) == 1 && os.Args[0] == keeperName {
		keep(os.Stdin, os.Stdout)
		os.Exit(0)
	}
}

// startKeeper returns once the server takes connections. The keeper reads the
// cluster from its input, and takes the end of that input as the order to leave.
// It answers each with an error's text, which is empty for success.
func startKeeper(ctx context.Context, c cluster) (release func() error, err error) {
	self := "/proc/self/exe" // still right after an upgrade has replaced the file
	if runtime.GOOS != "linux" {
		if self, err = os.Executable(); err != nil {
			return nil, err
		}
	}
	cmd := &exec.Cmd{Path: self, Args: []string{keeperName}, SysProcAttr: detached()}
	orders, inErr := cmd.StdinPipe()
	output, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	answers := json.NewDecoder(output)
	leave := func() error { return errors.Join(orders.Close(), readAnswer(answers), cmd.Wait()) }

	started := make(chan error)
	go func() {
		err := errors.Join(json.NewEncoder(orders).Encode(c), readAnswer(answers))
		select {
		case started <- err:
		case <-ctx.Done():
			_ = leave()
		}
	}()
	select {
	case err = <-started:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	if err != nil {
		_ = leave()
		return nil, err
	}
	return leave, nil
}

func readAnswer(answers *json.Decoder) error {
	var failure string
	if err := answers.Decode(&failure); err != nil {
		return fmt.Errorf("the process %s ended early: %w", keeperName, err)
	}
	if failure != "" {
		return errors.New(failure)
	}
	return nil
}

// keep is the keeper's whole life.
func keep(orders io.Reader, answers io.Writer) {
	// It must outlive its parent, whatever ends that, and writes to a dead one.
	signal.Notify(make(chan os.Signal, 1), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	answer := func(err error) {
		failure := ""
		if err != nil {
			failure = err.Error()
		}
		_ = json.NewEncoder(answers).Encode(failure)
	}
	var c cluster
	if err := json.NewDecoder(orders).Decode(&c); err != nil {
		answer(err)
		return
	}
	k := keeper{c, flock.New(filepath.Join(c.Home, "gate.lock")), flock.New(filepath.Join(c.Home, "users.lock"))}
	answer(k.join(context.Background()))
	_, _ = io.Copy(io.Discard, orders)
	err := k.leave(context.Background())
	if c.Throwaway {
		err = errors.Join(err, os.RemoveAll(c.Home))
	}
	answer(err)
}

// keeper shares a server with the keepers of other commands. Each holds a shared
// lock on users. They join and leave one at a time, through gate, so that none
// joins a server that is about to stop.
type keeper struct {
	cluster
	gate, users *flock.Flock
}

func (k keeper) join(ctx context.Context) error {
	if err := k.gate.Lock(); err != nil {
		return err
	}
	defer k.gate.Close()
	// The folder is checked first: a socket in one that is not ours may be anybody's.
	if err := errors.Join(k.users.RLock(), k.RunAs.makePrivateDir(k.socketDir())); err != nil || k.running() {
		return err
	}
	if err := k.create(ctx); err != nil {
		return err
	}
	return k.start(ctx)
}

func (k keeper) leave(ctx context.Context) error {
	if err := errors.Join(k.gate.Lock(), k.users.Unlock()); err != nil {
		return err
	}
	defer k.gate.Close()
	if last, err := k.users.TryLock(); !last {
		return err
	}
	defer k.users.Close()
	// pg_ctl signals whatever postmaster.pid names, which after a crash or in a
	// copied folder is somebody else.
	if k.running() {
		mode := "fast"
		if k.Throwaway {
			mode = "immediate"
		}
		if err := k.stop(ctx, mode); err != nil {
			return err
		}
	}
	return os.RemoveAll(k.socketDir())
}
