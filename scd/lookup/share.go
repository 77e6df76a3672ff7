package lookup

import (
	"context"
	"sync"
)

// scope holds the caches of one run. They are built under its context, since
// they outlive the reader that first asks for them.
type scope struct {
	ctx    context.Context
	caches sync.Map
}

type scopeKey struct{}

// Share returns a context under which lookups that can share a cache do so. It
// stands for one run: a cache that it holds is never read again from its source.
// Call done at the run's end. Within another Share, it adds nothing.
func Share(ctx context.Context) (shared context.Context, done func()) {
	if ctx.Value(scopeKey{}) != nil {
		return ctx, func() {}
	}
	ctx, cancel := context.WithCancel(ctx)
	return context.WithValue(ctx, scopeKey{}, &scope{ctx: ctx}), cancel
}

// shared calls open once for each key in the context's scope.
func shared[T any](ctx context.Context, key string, open func(context.Context) (T, error)) (T, error) {
	s, ok := ctx.Value(scopeKey{}).(*scope)
	if !ok {
		return open(ctx)
	}
	stored, _ := s.caches.LoadOrStore(key, sync.OnceValues(func() (T, error) { return open(s.ctx) }))
	once, _ := stored.(func() (T, error))
	return once()
}

// runContext returns the context of the run that ctx belongs to, or ctx itself outside a Share.
func runContext(ctx context.Context) context.Context {
	if s, ok := ctx.Value(scopeKey{}).(*scope); ok {
		return s.ctx
	}
	return ctx
}
