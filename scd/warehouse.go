package scd

import (
	"errors"
	"sync"

	"github.com/KimMachineGun/automemlimit/memlimit"

	"github.com/dimload/dimload/internal/pg"
)

// Warehouse is a PostgreSQL database that holds dimensions. Each run makes its
// own connections, so a Warehouse is safe for concurrent use and needs no Close.
type Warehouse struct{ url string }

// Open checks a connection URL, without connecting.
func Open(url string) (*Warehouse, error) {
	if url == "" {
		return nil, errors.New("the target's URL is empty")
	}
	if _, err := pg.Config(url); err != nil {
		return nil, err
	}
	return &Warehouse{url: url}, nil
}

// URL returns the URL given to Open, password included.
func (w *Warehouse) URL() string { return w.url }

// Retryable reports whether a failed run may succeed later with nothing
// changed: after a lost connection, a restart, a deadlock or a long-held lock.
func Retryable(err error) bool { return pg.Retryable(err) }

// DefaultMemory is the default of Options.Memory: half of the container's
// memory, or else of the machine's.
func DefaultMemory() int64 { return defaultMemory() }

var defaultMemory = sync.OnceValue(func() int64 {
	limit, err := memlimit.ApplyFallback(memlimit.FromCgroup, memlimit.FromSystem)()
	if err != nil || limit == 0 {
		return 1 << 30
	}
	return int64(limit / 2)
})
