package transport

import (
	"net"
	"sync"
	"time"

	"github.com/hashicorp/raft"
)

// raftStream shows Raft its channel as a listener and a dialer.
type raftStream struct {
	mux       *Mux
	self      Address
	accepted  chan net.Conn
	closed    chan struct{}
	closeOnce sync.Once
}

func (s *raftStream) handOver(conn *Conn) {
	select {
	case s.accepted <- &servingConn{Conn: conn}:
	case <-s.closed:
		conn.Close()
	}
}

func (s *raftStream) Accept() (net.Conn, error) {
	select {
	case conn := <-s.accepted:
		return conn, nil
	case <-s.closed:
		return nil, net.ErrClosed
	}
}

func (s *raftStream) Close() error {
	s.closeOnce.Do(func() { close(s.closed) })
	return nil
}

func (s *raftStream) Dial(to raft.ServerAddress, _ time.Duration) (net.Conn, error) {
	conn, err := s.mux.Dial(s.mux.ctx, raftChannel, Address(to))
	if err != nil {
		return nil, err
	}
	return &callingConn{Conn: conn}, nil
}

func (s *raftStream) Addr() net.Addr { return raftAddr(s.self) }

type raftAddr Address

func (raftAddr) Network() string  { return "tcp" }
func (a raftAddr) String() string { return string(a) }

// Raft gives a whole call one deadline, which is too short for a slow link, and
// none at all to the node that is called. These connections allow a call as long
// as it needs, provided that it keeps moving. Calls on one connection take turns.
const (
	stallLimit = 5 * time.Second
	writePiece = 64 << 10
	// A reply may take as much longer as its request needs at this rate, in bytes a
	// second: the request may still be in the kernel's buffers, and must be stored.
	slowestLink = 128 << 10
)

// A callingConn sends requests and reads their replies.
type callingConn struct {
	net.Conn
	unanswered time.Duration // the bytes sent since the last reply, as time on the slowest link
}

func (c *callingConn) Write(p []byte) (written int, err error) {
	for n := 0; written < len(p) && err == nil; written += n {
		_ = c.SetWriteDeadline(time.Now().Add(stallLimit)) // if it fails, so does the write
		n, err = c.Conn.Write(p[written:min(len(p), written+writePiece)])
	}
	c.unanswered += time.Duration(written) * (time.Second / slowestLink)
	return written, err
}

func (c *callingConn) Read(p []byte) (int, error) {
	_ = c.SetReadDeadline(time.Now().Add(stallLimit + c.unanswered))
	c.unanswered = 0
	return c.Conn.Read(p)
}

// A servingConn reads requests and sends their replies. It may be idle for long,
// but not in the middle of a request. Raft reads a snapshot in its main loop, so a
// leader that hung while sending one would keep this node from ever voting.
type servingConn struct {
	net.Conn
	inRequest bool
}

func (c *servingConn) Read(p []byte) (int, error) {
	var deadline time.Time
	if c.inRequest {
		deadline = time.Now().Add(stallLimit)
	}
	_ = c.SetReadDeadline(deadline)
	n, err := c.Conn.Read(p)
	c.inRequest = true
	if err != nil {
		c.Close() // or Raft would wait once more, to drain the rest
	}
	return n, err
}

func (c *servingConn) Write(p []byte) (int, error) {
	c.inRequest = false
	return c.Conn.Write(p)
}
