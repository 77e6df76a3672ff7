package pgtest

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"testing"

	"golang.org/x/sys/unix"
)

// PrivateOnTCP starts a server for one test alone that also listens on loopback.
// It returns the superuser's URL there, which has a random password.
func PrivateOnTCP(t testing.TB, settings ...string) string {
	t.Helper()
	server := Private(t, settings...)
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	address, password := free.Addr().(*net.TCPAddr), rand.Text()
	Exec(t, server.URL(), "alter role postgres password '"+password+"'")
	Exec(t, server.URL(), "alter system set listen_addresses = '127.0.0.1'")
	Exec(t, server.URL(), "alter system set port = "+strconv.Itoa(address.Port))

	const rules = "local all all trust\nhost all all 127.0.0.1/32 scram-sha-256\n"
	usual := parse(t, server.URL())
	socket := func(port int) string { return filepath.Join(usual.Host, fmt.Sprint(".s.PGSQL.", port)) }
	err = errors.Join(
		server.Stop(t.Context()),
		os.WriteFile(filepath.Join(server.Dir(), "data", "pg_hba.conf"), []byte(rules), 0o600),
		// The port also names the Unix socket, by which the server is found and stopped.
		os.Symlink(socket(address.Port), socket(int(usual.Port))),
		free.Close(),
		server.Restart(t.Context()),
	)
	if err != nil {
		t.Fatal(err)
	}
	return fmt.Sprintf("postgres://postgres:%s@%s/postgres?sslmode=disable", password, address)
}

// Cable carries a test's connections to a server on TCP, until it is pulled. Unlike a cut by
// the Proxy, that tells neither end: their packets are lost, as when a machine vanishes.
type Cable struct {
	t        testing.TB
	url      string
	listener net.Listener

	mu   sync.Mutex
	ends []*net.TCPConn
}

// NewCable lays a cable to the database at target, for the length of the test.
func NewCable(t testing.TB, target string) *Cable {
	t.Helper()
	address, err := url.Parse(target)
	if err != nil {
		t.Fatal("not a PostgreSQL URL")
	}
	// The cable sends no keepalives, which the ends would take for signs of life.
	listener, err := (&net.ListenConfig{KeepAlive: -1}).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server := address.Host
	address.Host = listener.Addr().String()
	c := &Cable{t: t, url: address.String(), listener: listener}

	var accepting sync.WaitGroup
	accepting.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			c.connect(client.(*net.TCPConn), server)
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		accepting.Wait()
		for _, end := range c.ends {
			_ = end.Close()
		}
	})
	return c
}

// URL reaches the database through the cable.
func (c *Cable) URL() string { return c.url }

func (c *Cable) connect(client *net.TCPConn, address string) {
	conn, err := (&net.Dialer{KeepAlive: -1}).Dial("tcp", address)
	if err != nil {
		_ = client.Close()
		return
	}
	server := conn.(*net.TCPConn)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.ends = append(c.ends, client, server)
	go carry(client, server)
	go carry(server, client)
}

func carry(from, to *net.TCPConn) {
	_, _ = io.Copy(to, from) // the ends report what goes wrong
	_ = to.CloseWrite()
}

// Pull loses every further packet of the connections that are open, and refuses new ones.
func (c *Cable) Pull() {
	_ = c.listener.Close()
	c.mu.Lock()
	defer c.mu.Unlock()
	// No packet has a time to live of 255. TCP drops the others unanswered, and this needs no privilege.
	for _, end := range c.ends {
		var refused error
		raw, err := end.SyscallConn()
		if err == nil {
			err = raw.Control(func(fd uintptr) {
				refused = unix.SetsockoptInt(int(fd), unix.IPPROTO_IP, unix.IP_MINTTL, 255)
			})
		}
		if err := errors.Join(err, refused); err != nil {
			c.t.Errorf("pull the cable: %v", err)
		}
	}
}
