package httpserver

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"time"

	"github.com/valyala/fasthttp"
)

const (
	// lingerTime is how long a client that is still sending has to read its refusal.
	lingerTime = 500 * time.Millisecond
	// newConnGrace is how long a stopping server waits for a connection's first request.
	newConnGrace = time.Second
)

// longAgo is a deadline that interrupts a read.
var longAgo = time.Unix(1, 0)

// A Conn is a client's connection. It has one request under way at a time.
type Conn struct {
	net.Conn
	server *Server
	ctx    context.Context
	cancel context.CancelFunc

	body   Body
	unread bool // the client may still be sending the last request

	watcher  *time.Timer // starts watch
	watching bool
	watched  chan struct{}
	ahead    []byte // what watch has read of the next request

	mu      sync.Mutex
	state   fasthttp.ConnState
	unwatch bool // watch has started too late
}

func newConn(s *Server, conn net.Conn) *Conn {
	c := &Conn{Conn: conn, server: s, state: fasthttp.StateNew, watched: make(chan struct{}, 1)}
	c.ctx, c.cancel = context.WithCancel(s.ctx)
	return c
}

// Context ends with the connection, or when Watch finds that the client has hung up.
func (c *Conn) Context() context.Context { return c.ctx }

// Body returns the body of the request under way.
func (c *Conn) Body() *Body { return &c.body }

// Interrupt makes a read of the body fail. Any goroutine may call it.
func (c *Conn) Interrupt() { _ = c.SetReadDeadline(longAgo) }

// Left reports whether the client has closed the connection, or its sending half.
// Watch may find that out too late, so this asks the kernel too.
func (c *Conn) Left() bool { return c.ctx.Err() != nil || closedByPeer(c.Conn) }

// Watch looks out for the client to hang up, from a delay on until the handler returns.
// That takes a goroutine and system calls, which a request that ends within the delay
// is spared. It does nothing unless the body has been read.
func (c *Conn) Watch(delay time.Duration) {
	if c.watching || !c.body.ended() || len(c.ahead) > 0 {
		return
	}
	c.watching = true
	if c.watcher == nil {
		c.watcher = time.AfterFunc(delay, c.watch)
	} else {
		c.watcher.Reset(delay)
	}
}

func (c *Conn) watch() {
	defer func() { c.watched <- struct{}{} }()
	c.mu.Lock()
	if !c.unwatch {
		_ = c.SetReadDeadline(time.Time{}) // if it fails, so does the read
	}
	c.mu.Unlock()
	next := make([]byte, 1)
	n, err := c.Conn.Read(next)
	c.ahead = next[:n]
	if err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
		c.cancel()
	}
}

func (c *Conn) stopWatching() {
	if c.watching && !c.watcher.Stop() {
		c.mu.Lock()
		c.unwatch = true
		c.Interrupt()
		c.mu.Unlock()
		<-c.watched
		c.unwatch = false
	}
	c.watching = false
}

// Read is for fasthttp, which sets a new deadline before each request.
func (c *Conn) Read(p []byte) (int, error) {
	if len(c.ahead) > 0 {
		n := copy(p, c.ahead)
		c.ahead = c.ahead[n:]
		return n, nil
	}
	if c.server.stopping.Err() != nil {
		c.hurry() // fasthttp may have just undone it
	}
	return c.Conn.Read(p)
}

func (c *Conn) enter(state fasthttp.ConnState) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.state = state
}

// hurry ends the wait for a request, once the server is stopping.
func (c *Conn) hurry() {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch c.state {
	case fasthttp.StateIdle:
		c.Interrupt()
	case fasthttp.StateNew:
		_ = c.SetReadDeadline(time.Now().Add(newConnGrace))
	}
}

// handshake starts TLS, if the listener has it.
func (c *Conn) handshake() error {
	secure, ok := c.Conn.(*tls.Conn)
	if !ok {
		return nil
	}
	_ = c.SetDeadline(time.Now().Add(headerTimeout))
	err := secure.Handshake()
	if plain, ok := errors.AsType[tls.RecordHeaderError](err); ok && plain.Conn != nil {
		_, _ = io.WriteString(plain.Conn, "HTTP/1.0 400 Bad Request\r\n\r\nClient sent an HTTP request to an HTTPS server.\n")
		linger(plain.Conn)
	}
	return err
}

// Close is for fasthttp.
func (c *Conn) Close() error {
	if c.unread {
		linger(c.Conn)
	}
	return c.Conn.Close()
}

// linger drops what the client still sends. To close with data unread would reset the
// connection, and the client might lose the reply.
func linger(conn net.Conn) {
	if half, ok := conn.(interface{ CloseWrite() error }); ok && half.CloseWrite() == nil {
		_ = conn.SetReadDeadline(time.Now().Add(lingerTime))
		_, _ = io.Copy(io.Discard, conn)
	}
}
