// Package httpserver serves HTTP/1.1 with fasthttp, which takes far less CPU for a
// request than net/http. It adds what fasthttp leaves to its user: a context that ends
// when the client hangs up, a late "100 Continue", recovery from panics, and a stop
// that leaves no goroutine behind.
//
// fasthttp reads each request into the buffers of the one before. Copy whatever is kept.
package httpserver

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/valyala/fasthttp"
)

const (
	headerTimeout = 10 * time.Second
	bodyTimeout   = 30 * time.Second
	writeTimeout  = 90 * time.Second
	idleTimeout   = 2 * time.Minute

	maxHeaderBytes = 20 << 10
	acceptPause    = 50 * time.Millisecond
)

// Config is what a Server works with.
type Config struct {
	// Handler answers a request. It must change nothing before it has read the body,
	// since it may have to start again; see [ErrBodyNotSent].
	Handler func(*Conn, *fasthttp.RequestCtx)
	// MaxConns bounds the open connections. More wait in the kernel's queue.
	MaxConns int
	Logger   *slog.Logger
}

// A Server accepts connections itself. The loop in fasthttp turns away those past its
// limit, gives up at the first error, and leaves a goroutine asleep when it stops.
type Server struct {
	config   Config
	listener net.Listener
	http     *fasthttp.Server
	header   atomic.Pointer[datedHeader]

	slots    chan struct{}   // one for each connection
	stopping context.Context // ends when Shutdown begins
	stop     context.CancelFunc
	ctx      context.Context // ends when Shutdown gives up on the requests
	abandon  context.CancelFunc
	running  sync.WaitGroup
}

// Serve starts a server, which takes the listener over.
func Serve(listener net.Listener, config Config) *Server {
	s := &Server{config: config, listener: listener, slots: make(chan struct{}, config.MaxConns)}
	s.ctx, s.abandon = context.WithCancel(context.Background())
	s.stopping, s.stop = context.WithCancel(context.Background())
	s.http = &fasthttp.Server{
		Handler:        s.handle,
		HeaderReceived: awaitBody,
		ExpectHandler:  s.expect,
		ErrorHandler:   s.reject,
		ConnState:      func(conn net.Conn, state fasthttp.ConnState) { conn.(*Conn).enter(state) },
		Logger:         slog.NewLogLogger(config.Logger.Handler(), slog.LevelDebug),

		ReadTimeout:    headerTimeout,
		WriteTimeout:   writeTimeout,
		IdleTimeout:    idleTimeout,
		ReadBufferSize: maxHeaderBytes,

		// The handler reads the body. fasthttp waits only for this much of it.
		StreamRequestBody:            true,
		MaxRequestBodySize:           1,
		DisablePreParseMultipartForm: true,

		NoDefaultDate:         true, // see datedHeader
		NoDefaultServerHeader: true,
		NoDefaultContentType:  true,
		SecureErrorLogMessage: true,
	}
	s.running.Go(s.accept)
	return s
}

func (s *Server) accept() {
	for {
		select {
		case s.slots <- struct{}{}:
		case <-s.stopping.Done():
			return
		}
		conn, err := s.listener.Accept()
		if err == nil {
			s.running.Go(func() {
				s.serve(conn)
				<-s.slots
			})
			continue
		}
		<-s.slots
		if errors.Is(err, net.ErrClosed) {
			return
		}
		select { // out of file descriptors, most likely
		case <-time.After(acceptPause):
		case <-s.stopping.Done():
			return
		}
	}
}

func (s *Server) serve(conn net.Conn) {
	c := newConn(s, conn)
	defer c.cancel()
	defer context.AfterFunc(s.stopping, c.hurry)()
	defer context.AfterFunc(s.ctx, func() { conn.Close() })()
	err := c.handshake()
	if err == nil {
		err = s.http.ServeConn(c)
	} else {
		c.Close()
	}
	if err != nil {
		s.config.Logger.Debug("an HTTP connection has failed", "client", conn.RemoteAddr(), "error", err)
	}
}

// Shutdown answers the requests under way and closes all connections. When ctx
// ends it stops waiting for those answers.
func (s *Server) Shutdown(ctx context.Context) {
	defer s.abandon()
	s.stop()
	s.listener.Close()
	done := make(chan struct{})
	go func() {
		s.running.Wait()
		close(done)
	}()
	select {
	case <-done:
	case <-ctx.Done():
	}
}
