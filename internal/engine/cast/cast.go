// Package cast lets lookups, expressions and keys, which go row by row, read text as
// the types that only PostgreSQL can.
package cast

import (
	"context"
	"fmt"
	"sync"

	"github.com/dimload/dimload/dynlookup"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/source"
)

// memoBytes bounds the answers that a Server remembers, each counted with entryBytes beside its text.
const (
	memoBytes  = 16 << 20
	entryBytes = 128
)

// Server asks a database about each value once. It connects only if it is asked.
type Server struct {
	ctx context.Context
	// caster is nil if there is no database to ask.
	caster *pg.Caster

	mu   sync.Mutex
	memo map[question]pg.Cast
	size int
}

type question struct{ declared, text string }

// NewServer returns the server at url, or else the request's target. The context covers its whole use.
func NewServer(ctx context.Context, url string, req source.Request) *Server {
	return At(ctx, pg.Reach(url, req.Target, req.Connect))
}

// At returns the server of a database, which may be nil.
func At(ctx context.Context, database *pg.Database) *Server {
	s := &Server{ctx: ctx, memo: map[question]pg.Cast{}}
	if database != nil {
		s.caster = pg.NewCaster(database)
	}
	return s
}

// Cast is a dynlookup.Cast.
func (s *Server) Cast(t row.Type, v row.Value) (row.Value, error) {
	answer, err := s.ask(t, t.Name, v)
	if err != nil {
		return nil, err
	}
	if answer.Fault != nil {
		// The server's reason quotes the value, which a Problem must not.
		problem := fmt.Sprintf("it cannot be read as %s", t)
		return nil, &dynlookup.RowError{Problem: problem, Found: answer.Fault.Error()}
	}
	return answer.Value, nil
}

// Fit returns a value that Parse gave as its type prints it, or nil if the type cannot hold it whole.
func (s *Server) Fit(t row.Type, v row.Value) (row.Value, error) {
	if t.Kind != row.KindOther || t.IsPrinted(v) && t.Unbounded() == t {
		return v, nil
	}
	answer, err := s.ask(t, t.Name, v)
	if err != nil || answer.Fault != nil {
		return nil, err
	}
	return answer.Value, nil
}

// Admits reports whether a value of a base type is a label of the declared enum, or passes the declared domain's checks.
func (s *Server) Admits(base row.Type, declared string, v row.Value) (bool, error) {
	answer, err := s.ask(base, declared, v)
	return err == nil && answer.Fault == nil, err
}

func (s *Server) ask(t row.Type, declared string, v row.Value) (pg.Cast, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	asked := question{declared, string(v)}
	if answer, known := s.memo[asked]; known {
		return answer, nil
	}
	if s.caster == nil {
		return pg.Cast{}, fmt.Errorf("read a value as %s: only PostgreSQL can do that; "+
			"name a target, or give the column the type text", t)
	}
	answers := []pg.Cast{{Value: v}}
	if err := s.caster.Cast(s.ctx, t, declared, answers); err != nil {
		return pg.Cast{}, fmt.Errorf("read a value as %s: %w", declared, err)
	}
	s.size += entryBytes + 2*len(v)
	if s.size > memoBytes {
		clear(s.memo)
		s.size = 0
	}
	s.memo[asked] = answers[0]
	return answers[0], nil
}

// Close gives the connection back, if there is one.
func (s *Server) Close() error {
	if s.caster != nil {
		s.caster.Close()
	}
	return nil
}
