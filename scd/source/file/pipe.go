package file

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"

	"github.com/dimload/dimload/scd/source/file/internal/record"
)

var (
	errSpent = errors.New("it has been read already, and a pipe can be read only once; save it as a file")
	errHeld  = fmt.Errorf("a pipe or a packed file in this format is held in memory, "+
		"and this one is past the limit of %d GiB; save it as a plain file", record.MaxHeld>>30)
)

// pipes has, by path, the pipes that are open.
var pipes sync.Map

// pipe is input that cannot be rewound. It holds on to what was read until the
// rows are, so that it can be opened again like a file. Nothing goes to disk,
// where excluded values must not be.
type pipe struct {
	path string

	mu    sync.Mutex
	file  *os.File
	held  []byte
	spent bool
}

func pipeAt(path string) *pipe {
	stored, _ := pipes.LoadOrStore(path, &pipe{path: path})
	return stored.(*pipe) //nolint:forcetypeassert // nothing else is stored
}

func (p *pipe) spend() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.spent = true
}

// closeIfSpent frees a named pipe for its next writer.
func (p *pipe) closeIfSpent() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.spent {
		p.held = nil
		if p.path != Stdin {
			pipes.Delete(p.path)
			_ = p.file.Close() // it was only read
		}
	}
}

// replay returns a reader from the first byte.
func (p *pipe) replay(ctx context.Context) io.Reader { return &replay{pipe: p, ctx: ctx} }

type replay struct {
	*pipe
	ctx    context.Context
	offset int
	buffer []byte
}

func (r *replay) Read(dst []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.spent && r.offset == 0:
		return 0, errSpent
	case r.offset < len(r.held):
		n := copy(dst, r.held[r.offset:])
		r.offset += n
		return n, nil
	case len(r.held) > record.MaxHeld:
		return 0, errHeld
	}
	n, err := r.wait(dst)
	r.offset += n
	if !r.spent {
		r.held = append(r.held, dst[:n]...)
	}
	return n, err
}

// wait reads aside, since nothing interrupts a read from a silent pipe.
func (r *replay) wait(dst []byte) (int, error) {
	if len(r.buffer) < len(dst) {
		r.buffer = make([]byte, len(dst))
	}
	var (
		n            int
		err          error
		file, buffer = r.file, r.buffer[:len(dst)]
		done         = make(chan struct{})
	)
	go func() {
		defer close(done)
		if r.path == Stdin {
			file = os.Stdin
		} else if file == nil {
			file, err = os.Open(r.path)
			if err != nil {
				return
			}
		}
		n, err = file.Read(buffer)
	}()
	select {
	case <-done:
		r.file = file
		return copy(dst, buffer[:n]), err
	case <-r.ctx.Done():
		r.spent = true
		return 0, r.ctx.Err()
	}
}
