package pgtest

import (
	"crypto/rand"
	"errors"
	"net"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
)

// Proxy stands between a test's clients and its database, on loopback, and
// delays or cuts their connections. It counts the protocol messages of all
// connections, in both directions, from each one's startup message on.
type Proxy struct {
	url    string
	server *pgconn.Config
	// secret is the database name that clients must ask for. Without it, any
	// user of the machine could reach a private server through the proxy.
	secret  string
	workers sync.WaitGroup

	mu        sync.Mutex
	links     map[*link]struct{}
	closed    bool
	delay     time.Duration
	messages  int
	cutAfter  int // the message after which to cut, or 0
	cutCommit int // the replies to COMMIT still to come, up to the one to lose, or 0
	cuts      int
	version   string
}

// link is one client's connection, and the proxy's own to the server for it.
type link struct {
	client, server net.Conn
	cut            bool // guarded by Proxy.mu
	// goesOn means that the client's last query begins another transaction right after its COMMIT.
	goesOn atomic.Bool
}

// NewProxy starts a proxy to the database at target, for the length of the test.
// It speaks no TLS on either side.
func NewProxy(t testing.TB, target string) *Proxy {
	t.Helper()
	server := parse(t, target)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	p := &Proxy{server: server, secret: rand.Text(), links: map[*link]struct{}{}}
	p.url = (&url.URL{
		Scheme: "postgres", User: userOf(server), Host: listener.Addr().String(), Path: p.secret, RawQuery: "sslmode=disable",
	}).String()
	p.workers.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			p.workers.Go(func() { p.serve(client) })
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		p.locked(func() {
			p.closed = true
			for l := range p.links {
				_, _ = l.client.Close(), l.server.Close()
			}
		})
		p.workers.Wait()
	})
	return p
}

// URL reaches the database through the proxy.
func (p *Proxy) URL() string { return p.url }

// SetDelay holds each later message back by delay, in each direction: 10 ms
// makes a round trip of 20 ms. Messages travel together, as on a long wire.
func (p *Proxy) SetDelay(delay time.Duration) { p.locked(func() { p.delay = delay }) }

// CutAfter delivers n more messages, then cuts every open connection, once.
// New connections work. An n of 0 calls off a cut that has not happened.
func (p *Proxy) CutAfter(n int) {
	p.locked(func() {
		if p.cutAfter = 0; n > 0 {
			p.cutAfter = p.messages + n
		}
	})
}

// CutCommitReply lets the nth COMMIT from now succeed on the server, then cuts
// every open connection in place of its reply. An n of 0 calls that off.
// It does not count "commit; begin", which a run sends to wake the WAL writer as often as its writes last.
func (p *Proxy) CutCommitReply(n int) { p.locked(func() { p.cutCommit = n }) }

// SetVersion makes the server announce another version to later connections.
func (p *Proxy) SetVersion(version string) { p.locked(func() { p.version = version }) }

// Messages is how many messages have passed so far.
func (p *Proxy) Messages() (n int) {
	p.locked(func() { n = p.messages })
	return n
}

// Cuts is how many of the cuts that were asked for have happened.
func (p *Proxy) Cuts() (n int) {
	p.locked(func() { n = p.cuts })
	return n
}

func (p *Proxy) locked(f func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	f()
}

func (p *Proxy) serve(client net.Conn) {
	defer client.Close()
	_ = client.SetReadDeadline(time.Now().Add(5 * time.Second))
	first, err := p.readStartup(client)
	if err != nil {
		return
	}
	_ = client.SetReadDeadline(time.Time{})
	network, address := pgconn.NetworkAddress(p.server.Host, p.server.Port)
	server, err := net.Dial(network, address)
	if err != nil {
		return
	}
	defer server.Close()

	l, closed := &link{client: client, server: server}, false
	p.locked(func() { p.links[l], closed = struct{}{}, p.closed })
	defer p.locked(func() { delete(p.links, l) })
	if closed {
		return
	}
	var up sync.WaitGroup
	up.Go(func() { p.relay(l, client, server, first) })
	p.relay(l, server, client, nil)
	up.Wait()
}

// readStartup returns the client's first message, with the real database's name.
func (p *Proxy) readStartup(client net.Conn) ([]byte, error) {
	// Clients wait for an answer to it, so the Backend cannot read ahead.
	message, err := pgproto3.NewBackend(client, client).ReceiveStartupMessage()
	if err != nil {
		return nil, err
	}
	switch message := message.(type) {
	case *pgproto3.CancelRequest:
		return message.Encode(nil)
	case *pgproto3.StartupMessage:
		if message.Parameters["database"] == p.secret {
			message.Parameters["database"] = p.server.Database
			return message.Encode(nil)
		}
	}
	return nil, errors.New("not a client of this proxy")
}

// admit decides whether a message passes, and makes the cut that it sets off.
func (p *Proxy) admit(l *link, commitReply bool) (delay time.Duration, ok bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if l.cut {
		return 0, false
	}
	if commitReply && p.cutCommit > 0 {
		if p.cutCommit--; p.cutCommit == 0 {
			p.cutAll()
			return 0, false
		}
	}
	if p.messages++; p.messages == p.cutAfter {
		p.cutAll()
	}
	return p.delay, true
}

func (p *Proxy) cutAll() {
	p.cuts++
	for l := range p.links {
		l.cut = true
		// This wakes the relays that wait for a message.
		_, _ = l.client.SetReadDeadline(time.Now()), l.server.SetReadDeadline(time.Now())
	}
}
