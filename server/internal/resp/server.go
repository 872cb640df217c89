// Package resp serves sequences over the Redis protocol, so that any Redis
// client can take IDs with INCR and INCRBY.
package resp

import (
	"cmp"
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ticketd/ticketd/server/internal/metrics"
	"github.com/ticketd/ticketd/server/internal/service"
)

const (
	defaultMaxConns     = 10_000
	defaultIdleTimeout  = 5 * time.Minute
	defaultStallTimeout = 10 * time.Second

	// maxRefusals bounds the connections past the limit that are being told so.
	// That can take a while, since under TLS it needs a handshake.
	maxRefusals = 64
	acceptPause = 50 * time.Millisecond
)

// Config sets up a Server. The limits may be left out.
type Config struct {
	Service *service.Service
	Metrics *metrics.Set

	MaxConns     int
	IdleTimeout  time.Duration // between commands
	StallTimeout time.Duration // to log in, to finish sending a command, and to take a reply
}

// A Server answers Redis clients on one listener.
type Server struct {
	config   Config
	listener net.Listener
	// Increments that share a grant, as those of a pipeline do, count as one request.
	incrs, gets *metrics.Meter

	ctx      context.Context // ends when a shutdown runs out of patience
	abandon  context.CancelFunc
	stopping atomic.Bool
	running  sync.WaitGroup
	refusals chan struct{}

	mu    sync.Mutex
	conns map[net.Conn]struct{}
}

// Serve answers on listener, which may be a TLS one, until Shutdown.
func Serve(listener net.Listener, config Config) *Server {
	config.MaxConns = cmp.Or(config.MaxConns, defaultMaxConns)
	config.IdleTimeout = cmp.Or(config.IdleTimeout, defaultIdleTimeout)
	config.StallTimeout = cmp.Or(config.StallTimeout, defaultStallTimeout)
	s := &Server{config: config, listener: listener, refusals: make(chan struct{}, maxRefusals), conns: map[net.Conn]struct{}{}}
	s.incrs, s.gets = config.Metrics.Meter("redis INCR"), config.Metrics.Meter("redis GET")
	s.ctx, s.abandon = context.WithCancel(context.Background())
	s.running.Go(s.accept)
	return s
}

// Shutdown answers the commands that have been read and closes all connections.
// When ctx ends it stops waiting for those answers.
func (s *Server) Shutdown(ctx context.Context) {
	defer s.abandon()
	s.stopping.Store(true)
	s.listener.Close()
	s.eachConn(func(conn net.Conn) { _ = conn.SetReadDeadline(time.Now()) })
	stop := context.AfterFunc(ctx, func() {
		s.abandon()
		s.eachConn(func(conn net.Conn) { conn.Close() })
	})
	defer stop()
	s.running.Wait()
}

func (s *Server) accept() {
	for id := int64(1); ; id++ {
		conn, err := s.listener.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil: // out of file descriptors, most likely
			time.Sleep(acceptPause)
		case s.admit(conn):
			s.running.Go(func() {
				defer s.release(conn)
				newSession(s, conn, id).run()
			})
		default:
			s.refuse(conn)
		}
	}
}

func (s *Server) admit(conn net.Conn) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.conns) >= s.config.MaxConns {
		return false
	}
	s.conns[conn] = struct{}{}
	return true
}

func (s *Server) release(conn net.Conn) {
	s.mu.Lock()
	delete(s.conns, conn)
	s.mu.Unlock()
	conn.Close()
}

func (s *Server) refuse(conn net.Conn) {
	select {
	case s.refusals <- struct{}{}:
		s.running.Go(func() {
			_ = conn.SetDeadline(time.Now().Add(time.Second))
			// Clients know these exact words from Redis, and try again on them.
			_, _ = conn.Write([]byte("-ERR max number of clients reached\r\n"))
			conn.Close()
			<-s.refusals
		})
	default:
		conn.Close()
	}
}

func (s *Server) eachConn(do func(net.Conn)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for conn := range s.conns {
		do(conn)
	}
}
