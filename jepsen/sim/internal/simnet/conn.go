package simnet

import (
	"io"
	"net"
	"net/netip"
	"os"
	"slices"
	"syscall"
	"time"
)

var errReset error = syscall.ECONNRESET

// A stream is one direction of a connection. It belongs to the network's lock.
// It has no window, so a write never waits.
type stream struct {
	from, to *Process
	segments []segment
	lost     bool // nothing more arrives
	closed   bool // by its reader
	deadline time.Time
	changed  chan struct{}
}

// A segment is data, or the end of the stream.
type segment struct {
	data []byte
	err  error
	due  time.Time
}

func (s *stream) push(next segment, transit time.Duration) {
	next.due = time.Now().Add(transit)
	s.segments = append(s.segments, next)
	s.signal()
}

func (s *stream) signal() {
	select {
	case s.changed <- struct{}{}:
	default:
	}
}

type conn struct {
	network *Network
	in, out *stream
	timer   *time.Timer
}

func (n *Network) pair(a, b *Process) (atA, atB *conn) {
	there, back := &stream{from: a, to: b, changed: make(chan struct{}, 1)}, &stream{from: b, to: a, changed: make(chan struct{}, 1)}
	atA, atB = &conn{network: n, in: back, out: there}, &conn{network: n, in: there, out: back}
	n.conns[atA], n.conns[atB] = struct{}{}, struct{}{}
	return atA, atB
}

func (c *conn) Read(p []byte) (int, error) {
	for {
		size, until, err := c.tryRead(p)
		switch {
		case size > 0 || err != nil || len(p) == 0:
			return size, err
		case until.IsZero():
			<-c.in.changed
			continue
		case c.timer == nil:
			c.timer = time.AfterFunc(time.Until(until), c.in.signal)
		default:
			c.timer.Reset(time.Until(until))
		}
		<-c.in.changed
		c.timer.Stop()
	}
}

// tryRead reads what has arrived, or else says until when to wait, if not for a change.
func (c *conn) tryRead(p []byte) (size int, until time.Time, err error) {
	c.network.mu.Lock()
	defer c.network.mu.Unlock()
	s, now := c.in, time.Now()
	switch {
	case s.closed:
		return 0, until, net.ErrClosed
	case !s.deadline.IsZero() && !now.Before(s.deadline):
		return 0, until, &net.OpError{Op: "read", Net: "tcp", Err: os.ErrDeadlineExceeded}
	case len(s.segments) == 0 || s.lost || !c.network.passes(s.from, s.to):
		return 0, s.deadline, nil
	}
	next := &s.segments[0]
	switch {
	case now.Before(next.due) && !s.deadline.IsZero() && s.deadline.Before(next.due):
		return 0, s.deadline, nil
	case now.Before(next.due):
		return 0, next.due, nil
	case next.err != nil:
		return 0, until, next.err
	}
	size = copy(p, next.data)
	if next.data = next.data[size:]; len(next.data) == 0 {
		s.segments = slices.Delete(s.segments, 0, 1)
	}
	return size, until, nil
}

func (c *conn) Write(p []byte) (int, error) {
	n := c.network
	n.mu.Lock()
	defer n.mu.Unlock()
	switch out := c.out; {
	case c.in.closed:
		return 0, net.ErrClosed
	case len(p) == 0:
	case !out.closed:
		out.push(segment{data: slices.Clone(p)}, n.transit(out.from, out.to))
	case n.machines[out.to.addr] != nil: // its kernel knows of no such connection
		c.in.push(segment{err: errReset}, 2*n.latency(out.from, out.to))
	}
	return len(p), nil
}

func (c *conn) Close() error {
	c.network.mu.Lock()
	defer c.network.mu.Unlock()
	c.close(true)
	return nil
}

func (c *conn) close(tellPeer bool) {
	if !c.in.closed && tellPeer {
		c.out.push(segment{err: io.EOF}, c.network.transit(c.out.from, c.out.to))
	}
	c.in.closed = true
	c.in.signal()
	delete(c.network.conns, c)
}

func (c *conn) SetReadDeadline(t time.Time) error {
	c.network.mu.Lock()
	defer c.network.mu.Unlock()
	c.in.deadline = t
	c.in.signal()
	return nil
}

func (c *conn) SetDeadline(t time.Time) error  { return c.SetReadDeadline(t) }
func (*conn) SetWriteDeadline(time.Time) error { return nil }
func (c *conn) LocalAddr() net.Addr {
	return net.TCPAddrFromAddrPort(netip.AddrPortFrom(c.in.to.addr, 0))
}
func (c *conn) RemoteAddr() net.Addr {
	return net.TCPAddrFromAddrPort(netip.AddrPortFrom(c.in.from.addr, 0))
}
