package xlsx

import (
	"errors"
	"fmt"
	"io"
)

const (
	blockSize = 128 << 10
	// blocksAhead is how many blocks are in use: one is read while the others are filled.
	blocksAhead = 4
)

// readAhead inflates a part on a goroutine of its own, beside the scanner.
type readAhead struct {
	source io.ReadCloser
	// Blocks go round from free to filled and back. The goroutine closes filled when it ends.
	free    chan []byte
	filled  chan block
	stop    chan struct{}
	stopped bool

	current block
	offset  int
}

// block is some of a part, and the error that follows it.
type block struct {
	data []byte
	err  error
}

func newReadAhead(source io.ReadCloser) *readAhead {
	r := &readAhead{
		source: source, free: make(chan []byte, blocksAhead), filled: make(chan block, blocksAhead), stop: make(chan struct{}),
	}
	for range blocksAhead {
		r.free <- make([]byte, blockSize)
	}
	go r.run()
	return r
}

func (r *readAhead) run() {
	defer close(r.filled)
	for {
		select {
		case <-r.stop:
			return
		case room := <-r.free:
			next := r.fill(room[:blockSize])
			r.filled <- next
			if next.err != nil {
				return
			}
		}
	}
}

// fill is not io.ReadFull, which reports a part's end and its being cut short alike.
func (r *readAhead) fill(room []byte) (next block) {
	// No caller could recover from a panic on this goroutine.
	defer func() {
		if cause := recover(); cause != nil {
			next.err = fmt.Errorf("inflate: %v", cause)
		}
	}()
	for len(next.data) < len(room) && next.err == nil {
		var n int
		n, next.err = r.source.Read(room[len(next.data):])
		next.data = room[:len(next.data)+n]
	}
	return next
}

func (r *readAhead) Read(p []byte) (int, error) {
	for r.offset == len(r.current.data) {
		if r.current.err != nil {
			return 0, r.current.err
		}
		if r.current.data != nil {
			r.free <- r.current.data
		}
		r.current, r.offset = <-r.filled, 0
	}
	n := copy(p, r.current.data[r.offset:])
	r.offset += n
	return n, nil
}

// Close waits for the goroutine to end. It may be called again.
func (r *readAhead) Close() error {
	if r.stopped {
		return nil
	}
	r.stopped = true
	close(r.stop)
	for range r.filled {
	}
	r.current, r.offset = block{err: errors.New("the part is closed")}, 0
	return r.source.Close()
}
