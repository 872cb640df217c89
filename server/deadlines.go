package server

import (
	"cmp"
	"maps"
	"net"
	"slices"
	"sync"
	"time"
)

// sweepInterval is how often distant deadlines are looked at.
const sweepInterval = time.Second

// lazyListener makes its connections' deadlines cheap. A server moves them five
// times a request, nearly always to a time that never comes, and each move costs
// the runtime a timer. These connections only note a distant deadline; a sweep
// sets it for real when it draws near.
type lazyListener struct {
	net.Listener

	mu    sync.Mutex
	conns map[*lazyConn]struct{}
	sweep *time.Timer // runs while there are connections
}

func withLazyDeadlines(listener net.Listener) net.Listener {
	return &lazyListener{Listener: listener, conns: map[*lazyConn]struct{}{}}
}

func (l *lazyListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	c := &lazyConn{Conn: conn, listener: l, horizon: nextHorizon()}
	c.read.set, c.write.set = conn.SetReadDeadline, conn.SetWriteDeadline
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.conns[c] = struct{}{}; l.sweep == nil {
		l.sweep = time.AfterFunc(sweepInterval, l.sweepAll)
	}
	return c, nil
}

// nextHorizon lies well past the next sweep.
func nextHorizon() time.Time { return time.Now().Add(2 * sweepInterval) }

func (l *lazyListener) sweepAll() {
	l.mu.Lock()
	conns := slices.Collect(maps.Keys(l.conns))
	if len(conns) > 0 {
		l.sweep.Reset(sweepInterval)
	} else {
		l.sweep = nil
	}
	l.mu.Unlock()

	horizon := nextHorizon()
	for _, c := range conns {
		c.mu.Lock()
		c.horizon = horizon
		// These fail only on a closed connection.
		_, _ = c.read.move(c.read.at, horizon), c.write.move(c.write.at, horizon)
		c.mu.Unlock()
	}
}

type lazyConn struct {
	net.Conn
	listener *lazyListener

	mu          sync.Mutex
	horizon     time.Time // deadlines beyond it are only noted
	read, write deadline
}

type deadline struct {
	at    time.Time
	armed bool // the connection underneath has it
	set   func(time.Time) error
}

func (d *deadline) move(to, horizon time.Time) error {
	wasArmed := d.armed
	d.at, d.armed = to, !to.IsZero() && to.Before(horizon)
	switch {
	case d.armed:
		return d.set(to)
	case wasArmed:
		return d.set(time.Time{})
	}
	return nil
}

func (c *lazyConn) SetReadDeadline(t time.Time) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.read.move(t, c.horizon)
}

func (c *lazyConn) SetWriteDeadline(t time.Time) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.write.move(t, c.horizon)
}

func (c *lazyConn) SetDeadline(t time.Time) error {
	return cmp.Or(c.SetReadDeadline(t), c.SetWriteDeadline(t))
}

// NetConn returns the connection underneath.
func (c *lazyConn) NetConn() net.Conn { return c.Conn }

func (c *lazyConn) Close() error {
	c.listener.mu.Lock()
	delete(c.listener.conns, c)
	c.listener.mu.Unlock()
	return c.Conn.Close()
}
