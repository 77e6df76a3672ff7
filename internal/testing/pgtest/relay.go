package pgtest

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
)

// parcel is a message on its way.
type parcel struct {
	message []byte
	due     time.Time
}

// relay carries one direction of a link, starting with first if there is one.
func (p *Proxy) relay(l *link, from, to net.Conn, first []byte) {
	wire := make(chan parcel, 1<<14)
	var delivery sync.WaitGroup
	delivery.Go(func() { deliver(wire, to) })
	defer delivery.Wait()
	defer close(wire)

	reader := bufio.NewReaderSize(from, 1<<16)
	for message := first; ; message = nil {
		if message == nil {
			var err error
			if message, err = readMessage(reader); err != nil {
				return
			}
		}
		if from == l.client && message[0] == 'Q' {
			l.goesOn.Store(bytes.Contains(message, []byte("commit; begin")))
		}
		delay, ok := p.admit(l, from == l.server && isCommitReply(message) && !l.goesOn.Load())
		if !ok {
			return
		}
		if from == l.server && bytes.HasPrefix(message[5:], []byte("server_version\x00")) {
			p.locked(func() {
				if p.version != "" {
					message, _ = (&pgproto3.ParameterStatus{Name: "server_version", Value: p.version}).Encode(nil)
				}
			})
		}
		wire <- parcel{message, time.Now().Add(delay)}
	}
}

// deliver writes messages when they are due, then ends the stream. It closes only
// its own direction, so that what was admitted before a cut still arrives.
func deliver(wire <-chan parcel, to net.Conn) {
	writer := bufio.NewWriterSize(to, 1<<16)
	for next := range wire {
		if wait := time.Until(next.due); wait > 0 {
			_ = writer.Flush()
			time.Sleep(wait)
		}
		// After an error the writer discards, which keeps the wire moving.
		_, _ = writer.Write(next.message)
		if len(wire) == 0 {
			_ = writer.Flush()
		}
	}
	_ = to.(interface{ CloseWrite() error }).CloseWrite()
}

// readMessage reads a type byte, a length that counts itself, and the rest.
func readMessage(reader *bufio.Reader) ([]byte, error) {
	header, err := reader.Peek(5)
	if err != nil {
		return nil, err
	}
	message := make([]byte, 1+binary.BigEndian.Uint32(header[1:]))
	_, err = io.ReadFull(reader, message)
	return message, err
}

// isCommitReply spots the CommandComplete message of a COMMIT that succeeded.
func isCommitReply(message []byte) bool {
	return bytes.Equal(message, []byte("C\x00\x00\x00\x0bCOMMIT\x00"))
}
