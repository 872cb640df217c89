package resp

import (
	"io"
	"net"
	"strconv"
	"sync"
	"time"

	"github.com/ticketd/ticketd/internal/problem"
	"github.com/ticketd/ticketd/server/internal/access"
)

const (
	// stuckAfter is how often a write under way is looked at. One that is seen twice is stuck.
	stuckAfter = 50 * time.Millisecond
	chunkBytes = 1 << 20 // one slot of access.ReadAhead
	// slackShare is the part of the shorter time-out by which a deadline may come early.
	slackShare = 100
)

var errReadAhead = problem.New(problem.TooLarge,
	"too many commands were sent before any reply was read: a node holds 64 MiB of them at most. This command and those after it were not run; send shorter pipelines")

// A readAhead is a connection that goes on reading while a write is stuck. Most
// clients send a whole pipeline before they read, so with a long one each side
// would otherwise wait for the other to read. What is read ahead is only stored:
// a command runs, and takes IDs, once there is room for its reply.
//
// Read and Write are for one goroutine.
type readAhead struct {
	net.Conn
	server *Server
	admit  func() (access.Slot, error) // for one chunk; called only during a Write
	// sentAway is set if the session ends while its client may still be sending.
	sentAway bool
	// deadline is set for both directions. It is zero if either has another, or none.
	deadline time.Time
	slack    time.Duration

	mu              sync.Mutex
	watch           *time.Timer
	watching        bool
	writing         bool
	writes, watched uint64        // how many have begun, now and at the last look
	stop, stopped   chan struct{} // of the goroutine that reads ahead, if there is one

	// These belong to that goroutine until it has stopped.
	chunks     []chunk
	overflowed bool
}

type chunk struct {
	data []byte
	slot access.Slot
}

func newReadAhead(s *session, conn net.Conn) *readAhead {
	r := &readAhead{Conn: conn, server: s.server, watching: true}
	r.slack = min(s.server.config.IdleTimeout, s.server.config.StallTimeout) / slackShare
	r.admit = func() (access.Slot, error) {
		caller, err := s.authenticate()
		if err != nil {
			return access.Slot{}, err
		}
		return caller.Admit(s.server.ctx, access.ReadAhead, strconv.FormatInt(s.id, 10))
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.watch = time.AfterFunc(stuckAfter, r.look)
	return r
}

// limitRead sets a deadline for Read, and for what TLS writes inside it. Moving a deadline costs
// a timer, which a busy connection would pay for every command. So one that is nearly right stays.
func (r *readAhead) limitRead(deadline time.Time) error {
	if !r.deadline.IsZero() {
		early := deadline.Sub(r.deadline)
		if 0 <= early && early < r.slack {
			return nil
		}
	}
	r.deadline = deadline
	return r.SetDeadline(deadline)
}

// forgetDeadline must follow any other change of a deadline.
func (r *readAhead) forgetDeadline() { r.deadline = time.Time{} }

func (r *readAhead) Read(p []byte) (int, error) {
	if r.overflowed {
		return 0, errReadAhead
	}
	for len(r.chunks) > 0 {
		first := &r.chunks[0]
		if n := copy(p, first.data); n > 0 {
			first.data = first.data[n:]
			return n, nil
		}
		first.slot.Release()
		*first, r.chunks = chunk{}, r.chunks[1:]
	}
	return r.Conn.Read(p)
}

// Write gives the client StallTimeout to take p. That usually costs no timer: on a busy
// connection the watch is running already, and brings a far deadline forward if the write is stuck.
func (r *readAhead) Write(p []byte) (int, error) {
	if r.overflowed || time.Until(r.deadline) < r.server.config.StallTimeout {
		r.forgetDeadline()
		r.extendWrite()
	}
	r.mu.Lock()
	r.writes++
	r.writing = true
	if !r.watching {
		r.watching = true
		r.watch.Reset(stuckAfter)
	}
	r.mu.Unlock()

	n, err := r.Conn.Write(p)

	r.mu.Lock()
	stop, stopped := r.stop, r.stopped
	r.writing, r.stop = false, nil
	r.mu.Unlock()
	if stop != nil {
		close(stop)
		r.forgetDeadline()
		_ = r.SetReadDeadline(time.Now()) // the session sets its own before it reads
		<-stopped
		if r.overflowed {
			r.discard()
		}
	}
	return n, err
}

func (r *readAhead) look() {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case !r.writing:
		r.watching = false
	case r.watched != r.writes:
		r.watched = r.writes
		r.watch.Reset(stuckAfter)
	case !r.overflowed:
		stop, stopped := make(chan struct{}), make(chan struct{})
		r.watching, r.stop, r.stopped = false, stop, stopped
		r.extendWrite()
		_ = r.SetReadDeadline(time.Time{}) // the write's deadline ends the reading too
		go func() {
			defer close(stopped)
			r.store(stop)
		}()
	}
}

// store reads until the write has ended.
func (r *readAhead) store(stop <-chan struct{}) {
	for r.makeRoom() {
		last := &r.chunks[len(r.chunks)-1]
		n, err := r.Conn.Read(last.data[len(last.data):cap(last.data)])
		last.data = last.data[:len(last.data)+n]
		if err != nil {
			return
		}
	}
	select {
	case <-stop: // the client does read, if slowly
	case <-time.After(r.server.config.StallTimeout / 2):
		// The client will read nothing, not even an error, until it has sent the rest.
		r.overflowed = true
		r.dropChunks()
		r.extendWrite()
		_, _ = io.Copy(io.Discard, r.Conn)
	}
}

func (r *readAhead) makeRoom() bool {
	if n := len(r.chunks); n > 0 && len(r.chunks[n-1].data) < cap(r.chunks[n-1].data) {
		return true
	}
	slot, err := r.admit()
	if err == nil {
		r.chunks = append(r.chunks, chunk{make([]byte, 0, chunkBytes), slot})
		r.extendWrite() // a client that is still sending has not stalled
	}
	return err == nil
}

func (r *readAhead) extendWrite() {
	_ = r.SetWriteDeadline(time.Now().Add(r.server.config.StallTimeout)) // if it fails, so does the write
}

// discard drops all further input. To close a connection with input unread would
// reset it, and lose the replies that are on their way.
func (r *readAhead) discard() {
	_ = r.SetReadDeadline(time.Time{})
	r.server.running.Go(func() { _, _ = io.Copy(io.Discard, r.Conn) }) // it ends when the connection is closed
}

// release ends the connection's use. If the client may still be sending, it waits for the client
// to close: input that arrived after this side had closed would reset the connection too.
func (r *readAhead) release() {
	r.dropChunks()
	half, ok := r.Conn.(interface{ CloseWrite() error })
	if !ok || !r.overflowed && !r.sentAway {
		return
	}
	err := half.CloseWrite()
	if err == nil {
		_ = r.SetReadDeadline(time.Now().Add(r.server.config.StallTimeout)) // if it fails, so does the read
		_, _ = io.Copy(io.Discard, r.Conn)
	}
}

func (r *readAhead) dropChunks() {
	for _, chunk := range r.chunks {
		chunk.slot.Release()
	}
	r.chunks = nil
}
