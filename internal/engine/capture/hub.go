package capture

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/dimload/dimload/internal/postgres/pg"
)

const (
	// checkEvery is how often a service moves its slots on, and looks for one that has come free.
	checkEvery = 5 * time.Second
	// settlePatience bounds each of those, and the last of a command.
	settlePatience = 30 * time.Second
)

// ErrElsewhere means that another service follows the slot of a continuous load.
var ErrElsewhere = errors.New("another process reads the replication slot")

// Hub lets the loads into one target share their streams. It is safe for concurrent use.
type Hub struct {
	target *pg.Database

	mutex sync.Mutex
	// loaded has the dimensions whose changes are kept when a stream is opened for another.
	loaded []string
	lines  map[origin]*line
	// readers has where each dimension last read.
	readers map[string]lineReader
	// wrote means that a load other than a dry run has used a stream.
	wrote bool
}

// lineReader is the table of a dimension that reads through a line.
type lineReader struct {
	*line
	table int32
}

// NewHub returns a Hub for loads of the named dimensions. The caller closes it.
func NewHub(target *pg.Database, dimensions ...string) *Hub {
	return &Hub{target: target, loaded: dimensions, lines: map[origin]*line{}, readers: map[string]lineReader{}}
}

type sharing struct {
	hub        *Hub
	continuous bool
}

type sharingKey struct{}

// Share returns a context whose loads use the hub's streams.
func (h *Hub) Share(ctx context.Context) context.Context {
	return context.WithValue(ctx, sharingKey{}, sharing{hub: h})
}

// Follow is Share for a continuous load. That leaves no record if it has nothing
// to do, and ends with ErrElsewhere if another process has the slot.
func (h *Hub) Follow(ctx context.Context) context.Context {
	return context.WithValue(ctx, sharingKey{}, sharing{hub: h, continuous: true})
}

// line returns the line through which a dimension reads an origin.
func (h *Hub) line(name string, table int32, o origin, writes bool) *line {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if h.lines[o] == nil {
		h.lines[o] = newLine(o)
	}
	h.readers[name], h.wrote = lineReader{h.lines[o], table}, h.wrote || writes
	return h.lines[o]
}

func (h *Hub) loads(name string) bool {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	return slices.Contains(h.loaded, name)
}

func (h *Hub) allLines() (lines []*line, wrote bool) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	return slices.Collect(maps.Values(h.lines)), h.wrote
}

// Standing is what a hub knows of a dimension's changes.
type Standing uint8

// The standings.
const (
	// Due means that there are changes, or that only a load can tell.
	Due Standing = iota
	// Idle means that the stream has brought none.
	Idle
	// Elsewhere means that another process follows its slot.
	Elsewhere
)

// Standing tells whether a continuous load of a dimension would have anything to do. It asks no database.
func (h *Hub) Standing(name string) Standing {
	h.mutex.Lock()
	r, hasRead := h.readers[name]
	h.mutex.Unlock()
	if !hasRead {
		return Due
	}
	f := r.feed.Load()
	switch {
	case r.elsewhere.Load():
		return Elsewhere
	case f.isOpen() && f.subscriptions[r.table] != nil && f.subscriptions[r.table].pending() == 0:
		return Idle
	}
	return Due
}

// Keep moves the slots on until ctx ends. It is for a service, whose streams stay open between loads.
func (h *Hub) Keep(ctx context.Context) {
	ticker := time.NewTicker(checkEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			h.eachLine(ctx, func(ctx context.Context, l *line, _ bool) error { return l.check(ctx, h.target) })
		}
	}
}

// Reset closes the streams, and has the next ones serve other dimensions.
func (h *Hub) Reset(ctx context.Context, dimensions ...string) {
	h.Close(ctx)
	h.mutex.Lock()
	defer h.mutex.Unlock()
	h.loaded = dimensions
}

// Close confirms what the loads have committed, and closes the streams.
func (h *Hub) Close(ctx context.Context) {
	h.eachLine(context.WithoutCancel(ctx), func(ctx context.Context, l *line, wrote bool) error {
		return l.close(ctx, h.target, wrote)
	})
}

// eachLine only logs a failure: the slot keeps its changes, and a later load moves it on.
func (h *Hub) eachLine(ctx context.Context, f func(ctx context.Context, l *line, wrote bool) error) {
	bounded, cancel := context.WithTimeout(ctx, settlePatience)
	defer cancel()
	lines, wrote := h.allLines()
	var running sync.WaitGroup
	for _, l := range lines {
		running.Go(func() {
			if err := f(bounded, l, wrote); err != nil && ctx.Err() == nil {
				zerolog.Ctx(ctx).Warn().Err(err).Str("slot", l.slot).Msg("the replication slot was not moved on")
			}
		})
	}
	running.Wait()
}
