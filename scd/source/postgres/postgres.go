package postgres

import (
	"context"
	"errors"
	"fmt"

	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/source"
	"github.com/dimload/dimload/scd/source/internal/selection"
)

// Source is a table or a query. It is read once, in a read-only transaction.
type Source struct {
	// URL is the database. The default is the target.
	URL string
	// Table is "table" or "schema.table". Query is a SELECT. Set one of them.
	Table, Query string
	// Filter is an SQL condition on the rows, without WHERE.
	Filter string
	// OrderBy orders the rows that share a key: columns, each perhaps followed by "desc".
	OrderBy []string
	// RowSecurity reads only the rows that row-level security shows to the role.
	// By default a policy that applies is an error, since hidden rows look deleted.
	RowSecurity bool `json:",omitzero"`
	// Capture takes each committed change of the table from the server's log, through a publication
	// and a replication slot that the first load makes. It is for a dimension's only source.
	Capture bool `json:",omitzero"`
	// UnlimitedWAL accepts a server whose max_slot_wal_keep_size is unlimited. A slot
	// that is no longer read then keeps its log until the disk is full.
	UnlimitedWAL bool `json:",omitzero"`
}

// Open implements source.Source.
func (s Source) Open(ctx context.Context, req source.Request) (source.Reader, error) {
	if s.Capture {
		return s.openCaptured(ctx, req)
	}
	r, err := s.open(ctx, req)
	if err != nil {
		return nil, err
	}
	return r, nil
}

func (s Source) open(ctx context.Context, req source.Request) (*reader, error) {
	session, err := s.Session(ctx, req)
	if err != nil {
		return nil, err
	}
	r := &reader{Session: session}
	if err := r.track(s, req); err != nil {
		_ = r.Close()
		return nil, fmt.Errorf("open %s: %w", r.info.Name, explain(err))
	}
	return r, nil
}

// Session connects and learns the source's columns. The context covers the whole session.
func (s Source) Session(ctx context.Context, req source.Request) (*Session, error) {
	settings := selection.Settings{Table: s.Table, Query: s.Query, Filter: s.Filter, OrderBy: s.OrderBy}
	if err := settings.Validate(); err != nil {
		return nil, err
	}
	database := pg.Reach(s.URL, req.Target, req.Connect)
	if database == nil {
		return nil, errors.New("a database source needs a URL, or a target to read from")
	}
	info := settings.Info()
	// A load may hold the lock that this read waits for, which the server cannot
	// see as a deadlock. Synchronised scans would start in the middle of a table.
	setup := fmt.Sprintf("%s; set local synchronize_seqscans = off; set local row_security = %t",
		pg.LockTimeoutSQL(req.LockTimeout), s.RowSecurity)
	if needsSnapshot(req) {
		setup += "; set transaction isolation level repeatable read"
	}
	begun, err := readBegun(ctx, database, req)
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", info.Name, err)
	}
	tx, err := database.BeginStream(ctx, setup)
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", info.Name, err)
	}
	session := &Session{tx: tx, info: info, begun: begun}
	session.ctx, session.cancel = context.WithCancel(ctx)
	if err := s.prepare(ctx, session, settings, req); err != nil {
		_ = session.Close()
		return nil, fmt.Errorf("open %s: %w", info.Name, explain(err))
	}
	return session, nil
}

func (s Source) prepare(ctx context.Context, session *Session, settings selection.Settings, req source.Request) (err error) {
	tx, info := session.tx, &session.info
	if err := session.shareSnapshot(ctx, req.Shared); err != nil {
		return err
	}
	from := settings.Subquery()
	if s.Table != "" {
		if session.table, err = findTable(ctx, tx, s.Table); err != nil {
			return err
		}
		from = session.table.SQL()
	}
	if s.Filter == "" {
		info.Rows = session.table.Rows
	}

	// A stored table has the same values under any settings.
	runsUsersSQL := s.Query != "" || s.Filter != "" || s.RowSecurity || session.table.Kind == "v"
	if runsUsersSQL {
		if err := pg.UseRoleSettings(ctx, tx); err != nil {
			return err
		}
	}
	if err := session.describe(ctx, from, req); err != nil {
		return err
	}
	if session.spelling, err = newSpelling(ctx, tx, info.Columns, runsUsersSQL); err != nil {
		return err
	}
	// Before version 12, floats within arrays and other types have too many digits.
	info.Printed = pg.Version(tx.Conn()) >= shortFloatsVersion
	session.values = make(row.Row, len(info.Columns))
	session.statement, err = selection.New(dialect{}, settings, from, info.Columns, req)
	return err
}

// explain adds what to try to a server's error.
func explain(err error) error {
	if pg.HidesRows(err) {
		return fmt.Errorf("%w; hidden rows would pass for deleted ones, so read as a role with BYPASSRLS, "+
			"or set the source's row_security to true to take only the rows that this role sees", err)
	}
	return pg.Explain(err)
}
