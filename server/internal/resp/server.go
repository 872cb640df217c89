// Package resp serves sequences over the Redis protocol, so that any Redis
// client can take IDs with INCR and INCRBY, and find a live node through Sentinel.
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
	// defaultCutOffAfter is less than a command waits for a leader, so a client
	// whose command has waited in vain is sent elsewhere at once.
	defaultCutOffAfter = 3 * time.Second

	// maxRefusals bounds the connections past the limit that are being told so.
	// That can take a while, since under TLS it needs a handshake.
	maxRefusals = 64
	acceptPause = 50 * time.Millisecond
)

// Config sets up a Server. SentinelName and the limits may be left out.
type Config struct {
	Service *service.Service
	Metrics *metrics.Set

	Nodes        Nodes
	Addr         string // at which clients reach this node
	SentinelName string

	MaxConns     int
	IdleTimeout  time.Duration // between commands
	StallTimeout time.Duration // to log in, to finish sending a command, and to take a reply
	CutOffAfter  time.Duration // without a leader, until the Sentinel sends clients elsewhere
}

// A Server answers Redis clients on one listener.
type Server struct {
	config   Config
	listener net.Listener
	// Increments that share a grant, as those of a pipeline do, count as one request.
	incrs, gets, execs *metrics.Meter

	ctx      context.Context // ends when a shutdown stops waiting for answers
	abandon  context.CancelFunc
	stopping context.Context // ends when a shutdown begins
	stop     context.CancelFunc
	running  sync.WaitGroup
	// These hold an element for each connection that is being served, or refused.
	conns, refusals chan struct{}
	// anonymous holds one for each subscriber without a token. They never time out, so they get only half.
	anonymous   chan struct{}
	connectedAt atomic.Pointer[time.Time] // when the node was last seen not to be cut off
	announced   atomic.Pointer[announcement]
}

// Serve answers on listener, which may be a TLS one, until Shutdown.
func Serve(listener net.Listener, config Config) *Server {
	config.SentinelName = cmp.Or(config.SentinelName, DefaultSentinelName)
	config.MaxConns = cmp.Or(config.MaxConns, defaultMaxConns)
	config.IdleTimeout = cmp.Or(config.IdleTimeout, defaultIdleTimeout)
	config.StallTimeout = cmp.Or(config.StallTimeout, defaultStallTimeout)
	config.CutOffAfter = cmp.Or(config.CutOffAfter, defaultCutOffAfter)
	s := &Server{config: config, listener: listener, refusals: make(chan struct{}, maxRefusals), conns: make(chan struct{}, config.MaxConns)}
	s.incrs, s.gets, s.execs = config.Metrics.Meter("redis INCR"), config.Metrics.Meter("redis GET"), config.Metrics.Meter("redis EXEC")
	s.ctx, s.abandon = context.WithCancel(context.Background())
	s.stopping, s.stop = context.WithCancel(context.Background())
	s.anonymous = make(chan struct{}, config.MaxConns/2)
	s.watchMaster()
	s.running.Go(s.accept)
	return s
}

// Shutdown answers the commands that have been read and closes all connections.
// When ctx ends it stops waiting for those answers.
func (s *Server) Shutdown(ctx context.Context) {
	defer s.abandon()
	s.stop()
	s.listener.Close()
	defer context.AfterFunc(ctx, s.abandon)()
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
		default:
			s.admit(conn, id)
		}
	}
}

func (s *Server) admit(conn net.Conn, id int64) {
	select {
	case s.conns <- struct{}{}:
		s.running.Go(func() {
			defer conn.Close()
			defer context.AfterFunc(s.stopping, func() { _ = conn.SetReadDeadline(time.Now()) })()
			defer context.AfterFunc(s.ctx, func() { conn.Close() })()
			newSession(s, conn, id).run()
			<-s.conns
		})
	default:
		s.refuse(conn)
	}
}

func (s *Server) refuse(conn net.Conn) {
	select {
	case s.refusals <- struct{}{}:
		s.running.Go(func() {
			_ = conn.SetDeadline(time.Now().Add(time.Second))
			// Clients take LOADING for a server that cannot serve yet, and try again or ask the next
			// Sentinel. Redis says ERR here, which phpredis would return as false.
			_, _ = conn.Write([]byte("-LOADING overloaded: max number of clients reached\r\n"))
			conn.Close()
			<-s.refusals
		})
	default:
		conn.Close()
	}
}
