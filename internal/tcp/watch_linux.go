package tcp

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// watched is a connection that closes itself once its data goes unanswered.
//
// Linux sends no keepalives while it has data to send, and tries that for about 15 minutes.
// Its TCP_USER_TIMEOUT would also cut a live server that has stopped reading, as one does when
// a COPY waits for a lock. That server's machine still answers, which is what this looks for.
type watched struct {
	net.Conn
	patience time.Duration
	gaveUp   atomic.Bool
}

func watch(conn *net.TCPConn, patience time.Duration) net.Conn {
	w := &watched{Conn: conn, patience: patience}
	w.lookLater(conn, sighting{heardAt: time.Now()})
	return w
}

// sighting is the state of a connection at one look.
type sighting struct {
	// received counts packets, and heardAt is when it was last seen to rise.
	received uint32
	heardAt  time.Time
	// unanswered means that data has had to be sent again, or that the question whether there is room for it is open.
	unanswered bool
}

// lookLater goes on looking until the connection is closed.
func (w *watched) lookLater(conn *net.TCPConn, last sighting) {
	time.AfterFunc(w.patience/10, func() {
		info, err := readInfo(conn)
		if err != nil {
			return
		}
		now := sighting{received: info.Segs_in, heardAt: last.heardAt}
		now.unanswered = info.Retransmits > 0 || info.Probes > 0 && info.Notsent_bytes > 0
		if now.received != last.received {
			now.heardAt = time.Now()
		}
		silent := time.Since(now.heardAt) >= w.patience
		if silent && !now.unanswered && info.Notsent_bytes > 0 {
			// After a long wait, Linux asks whether there is room only every two minutes.
			now.unanswered = !w.machineAnswers()
		}
		// One look alone may fall between a question and its answer.
		if silent && last.unanswered && now.unanswered {
			w.gaveUp.Store(true)
			_ = conn.SetLinger(0) // drop what is unsent
			_ = conn.Close()
			return
		}
		w.lookLater(conn, now)
	})
}

// machineAnswers asks the server's machine for another connection. A refusal is an answer too.
func (w *watched) machineAnswers() bool {
	conn, err := net.DialTimeout("tcp", w.RemoteAddr().String(), w.patience/10)
	if err == nil {
		_ = conn.Close()
	}
	return err == nil || errors.Is(err, unix.ECONNREFUSED)
}

func readInfo(conn *net.TCPConn) (info *unix.TCPInfo, err error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return nil, err
	}
	closed := raw.Control(func(fd uintptr) {
		info, err = unix.GetsockoptTCPInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_INFO)
	})
	return info, cmp.Or(closed, err)
}

func (w *watched) Read(p []byte) (int, error) {
	n, err := w.Conn.Read(p)
	return n, w.explain("read", err)
}

func (w *watched) Write(p []byte) (int, error) {
	n, err := w.Conn.Write(p)
	return n, w.explain("write", err)
}

func (w *watched) explain(operation string, err error) error {
	if err == nil || !w.gaveUp.Load() {
		return err
	}
	silence := fmt.Errorf("the server's machine has not answered for %s", w.patience)
	return &net.OpError{Op: operation, Net: "tcp", Addr: w.RemoteAddr(), Err: silence}
}
