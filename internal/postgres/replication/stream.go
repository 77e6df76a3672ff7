package replication

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/dimload/dimload/internal/postgres/pg"
)

const (
	// statusEvery is how often the server hears from the stream unprompted.
	statusEvery = time.Second
	// senderTimeout frees the slot of a client whose machine has vanished.
	senderTimeout = "60s"
	// silenceLimit ends a stream whose server has vanished. A busy one may be silent for long.
	silenceLimit = 5 * time.Minute
	// closePatience is how long the server gets to take the last confirmation and free the slot.
	closePatience = 5 * time.Second
)

// OldestVersion is the first major version whose log can be read.
const OldestVersion = 15

// ErrInUse means that another stream has the slot.
var ErrInUse = errors.New("the replication slot is in use")

// UnconvertibleError ends a stream at a transaction with text that the server cannot give as UTF-8.
// Only a stream that starts after the transaction gets past it.
type UnconvertibleError struct{ LSN LSN }

// Error leaves the server's words out, since they quote bytes of a column that may be excluded.
func (e *UnconvertibleError) Error() string {
	return "the transaction at " + e.LSN.String() + " has text that the server cannot convert to UTF-8"
}

// Request says what to stream.
type Request struct {
	Slot, Publication string
	// From is the position of the first transaction. The server starts no earlier than the slot's.
	From LSN
	// Copy reads a temporary copy of the slot, which works while another stream has the slot itself.
	Copy bool
}

// Stream is an open replication connection.
type Stream struct {
	// Slot is the one that is read: the request's, or its copy.
	Slot string

	from     LSN
	conn     net.Conn
	frontend *pgproto3.Frontend
	// ended is closed after err is set.
	ended chan struct{}
	err   error

	// mutex guards these, and writing to conn.
	mutex    sync.Mutex
	received LSN
	heardAt  time.Time
}

// Open takes a slot. Receive must follow, and then Close.
func Open(ctx context.Context, config *pgconn.Config, req Request) (*Stream, error) {
	config = config.Copy()
	config.RuntimeParams["replication"] = "database"
	build := config.BuildFrontend
	config.BuildFrontend = func(r io.Reader, w io.Writer) *pgproto3.Frontend { return build(&gatherer{Reader: r}, w) }
	conn, err := pgconn.ConnectConfig(ctx, config)
	if err != nil {
		return nil, fmt.Errorf("open a replication connection: %w; the source's URL must lead to the server itself, "+
			"not to a pooler, and max_wal_senders must have room", err)
	}
	slot, err := start(ctx, conn, req)
	var hijacked *pgconn.HijackedConn
	if err == nil {
		// A PgConn cannot be written to while it is being read.
		hijacked, err = conn.Hijack()
	}
	if err != nil {
		_ = conn.Close(ctx) // it has its error already
		return nil, err
	}
	s := &Stream{Slot: slot, from: req.From, conn: hijacked.Conn, frontend: hijacked.Frontend}
	s.ended, s.heardAt = make(chan struct{}), time.Now()
	return s, nil
}

func start(ctx context.Context, conn *pgconn.PgConn, req Request) (slot string, err error) {
	const objectInUse = "55006"
	slot = req.Slot
	setup := pg.SessionValuesSQL() + "; set statement_timeout = 0"
	setup += "; set wal_sender_timeout = " + pg.Literal(senderTimeout)
	if req.Copy {
		slot += "_copy_" + strings.ToLower(rand.Text()[:8])
		setup += fmt.Sprintf("; select pg_copy_logical_replication_slot(%s, %s, true)",
			pg.Literal(req.Slot), pg.Literal(slot))
	}
	if err = conn.Exec(ctx, setup).Close(); err == nil {
		err = pglogrepl.StartReplication(ctx, conn, slot, req.From, pglogrepl.StartReplicationOptions{
			Mode:       pglogrepl.LogicalReplication,
			PluginArgs: []string{"proto_version '1'", "publication_names " + pg.Literal(req.Publication)},
		})
	}
	switch {
	case pg.Code(err) == objectInUse:
		return "", ErrInUse
	case err != nil:
		return "", fmt.Errorf("read the replication slot %s: %w", req.Slot, pg.Explain(err))
	}
	return slot, nil
}

// Receive starts to hand changes over.
func (s *Stream) Receive(handler Handler) {
	go s.keepAlive()
	go func() {
		err := s.receive(&decoder{handler: handler, relations: map[uint32]*Relation{}})
		s.err = fmt.Errorf("read the replication slot %s: %w", s.Slot, pg.Explain(err))
		_ = s.conn.Close() // this frees the slot at once
		close(s.ended)
	}()
}

func (s *Stream) receive(d *decoder) error {
	for {
		message, err := s.frontend.Receive()
		if err != nil {
			return pg.Transient{Err: err}
		}
		switch m := message.(type) {
		case *pgproto3.CopyData:
			if err := s.take(m.Data, d); err != nil {
				return err
			}
		case *pgproto3.ErrorResponse:
			const untranslatableCharacter, characterNotInRepertoire = "22P05", "22021"
			if m.Code == untranslatableCharacter || m.Code == characterNotInRepertoire {
				return &UnconvertibleError{LSN: max(d.change.LSN, s.from)}
			}
			return pgconn.ErrorResponseToPgError(m)
		case *pgproto3.CopyDone, *pgproto3.CommandComplete:
			return pg.Transient{Err: errors.New("the server is shutting down")}
		}
	}
}

func (s *Stream) take(data []byte, d *decoder) error {
	if len(data) == 0 {
		return io.ErrUnexpectedEOF
	}
	if data[0] == pglogrepl.XLogDataByteID {
		s.hear(0)
		logged, err := pglogrepl.ParseXLogData(data[1:])
		if err != nil {
			return err
		}
		return d.decode(logged.WALData)
	}
	keepalive, err := pglogrepl.ParsePrimaryKeepaliveMessage(data[1:])
	if err != nil {
		return err
	}
	s.hear(keepalive.ServerWALEnd)
	d.handler.Reached(keepalive.ServerWALEnd)
	if keepalive.ReplyRequested {
		_ = s.sendStatus(0, false) // the next read fails too
	}
	return nil
}

func (s *Stream) hear(position LSN) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.received, s.heardAt = max(s.received, position), time.Now()
}

func (s *Stream) keepAlive() {
	ticker := time.NewTicker(statusEvery)
	defer ticker.Stop()
	for {
		select {
		case <-s.ended:
			return
		case <-ticker.C:
		}
		s.mutex.Lock()
		silent := time.Since(s.heardAt) > silenceLimit
		s.mutex.Unlock()
		if silent || s.sendStatus(0, true) != nil {
			_ = s.conn.Close() // the reader reports it
			return
		}
	}
}

// Confirm lets the server forget the transactions before a position.
func (s *Stream) Confirm(position LSN) error { return s.sendStatus(position, false) }

// sendStatus confirms a position, or nothing for 0. pglogrepl's own message cannot confirm nothing. A client
// that repeats an old position instead keeps the server from shutting down, which waits for it to catch up.
func (s *Stream) sendStatus(confirmed LSN, wantsReply bool) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	clock := time.Since(time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)).Microseconds()
	status := []byte{pglogrepl.StandbyStatusUpdateByteID}
	// The positions are those written, flushed and applied.
	for _, position := range []LSN{max(s.received, confirmed), confirmed, confirmed} {
		status = binary.BigEndian.AppendUint64(status, uint64(position))
	}
	status = binary.BigEndian.AppendUint64(status, uint64(clock))
	reply := byte(0)
	if wantsReply {
		reply = 1
	}
	return s.send(&pgproto3.CopyData{Data: append(status, reply)})
}

func (s *Stream) send(message pgproto3.FrontendMessage) error {
	encoded, encodeErr := message.Encode(nil)
	deadlineErr := s.conn.SetWriteDeadline(time.Now().Add(silenceLimit))
	_, err := s.conn.Write(encoded)
	return cmp.Or(encodeErr, deadlineErr, err)
}

// Ended is closed once the stream has ended, and the handler is no longer called.
func (s *Stream) Ended() <-chan struct{} { return s.ended }

// Err says why a stream has ended.
func (s *Stream) Err() error { return s.err }

// Close ends the stream. It waits for the server to hang up, which has then freed the slot.
func (s *Stream) Close() {
	impatient := time.AfterFunc(closePatience, func() { _ = s.conn.Close() })
	defer impatient.Stop()
	s.mutex.Lock()
	_ = s.send(&pgproto3.Terminate{}) // a connection that is lost has ended as well
	s.mutex.Unlock()
	<-s.ended
}
