package httpserver

import (
	"context"
	"io"
	"log/slog"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/valyala/fasthttp"
)

// pipes is a listener in memory, so that tests can run on a simulated clock.
type pipes struct {
	net.Listener
	conns chan net.Conn
}

func (p pipes) Accept() (net.Conn, error) {
	if conn, ok := <-p.conns; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (p pipes) Close() error { close(p.conns); return nil }

func (p pipes) send(request string) net.Conn {
	client, server := net.Pipe()
	p.conns <- server
	go func() { _, _ = io.WriteString(client, request) }()
	return client
}

func echo(conn *Conn, request *fasthttp.RequestCtx) {
	body, err := io.ReadAll(conn.Body())
	conn.Watch(time.Second)
	switch {
	case err != nil, !request.IsPost():
		request.SetStatusCode(fasthttp.StatusBadRequest)
		return
	case string(body) == "panic":
		panic("on purpose")
	case string(body) == "sleep":
		select {
		case <-time.After(time.Minute):
		case <-conn.Context().Done():
			return
		}
	}
	request.SetBody(body)
}

func start(maxConns int) (*Server, pipes) {
	listener := pipes{conns: make(chan net.Conn, 8)}
	return Serve(listener, Config{Handler: echo, MaxConns: maxConns, Logger: slog.New(slog.DiscardHandler)}), listener
}

const post = "POST / HTTP/1.1\r\nHost: h\r\nContent-Length: 5\r\n\r\n"

// expectEnd reads until the server closes the connection.
func expectEnd(t *testing.T, conn net.Conn, after time.Duration, want string) {
	t.Helper()
	start := time.Now()
	got, _ := io.ReadAll(conn)
	if took := time.Since(start); took != after || !strings.Contains(string(got), want) || want == "" && len(got) > 0 {
		t.Errorf("closed after %v with %q, want %v and %q", took, got, after, want)
	}
}

func TestWhenAConnectionIsClosed(t *testing.T) {
	for name, c := range map[string]struct {
		request, reply string
		after          time.Duration
	}{
		"silent":         {"", "", headerTimeout},
		"half a header":  {post[:20], "", headerTimeout},
		"half a body":    {post + "he", "400 Bad", bodyTimeout},
		"idle":           {post + "hello", "Date: Sat, 01 Jan 2000 00:00:00 GMT\r\n\r\nhello", idleTimeout},
		"a second, slow": {post + "hello" + post[:20], "hello", headerTimeout},
		"a slow handler": {post + "sleep", "sleep", time.Minute + idleTimeout},
		"a panic":        {post + "panic", "", 0},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s, listener := start(1)
				expectEnd(t, listener.send(c.request), c.after, c.reply)
				s.Shutdown(t.Context())
			})
		})
	}
}

func TestAClientThatDoesNotReadLosesItsPlaceToTheNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, listener := start(1)
		listener.send(post + "hello")
		expectEnd(t, listener.send(post+"again"), writeTimeout+idleTimeout, "again")
		s.Shutdown(t.Context())
	})
}

func TestTheWatchKeepsWhatItReadsOfTheNextRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, listener := start(1)
		conn := listener.send(post + "sleep")
		time.Sleep(30 * time.Second)
		go func() { _, _ = io.WriteString(conn, post+"again") }()
		expectEnd(t, conn, 30*time.Second+idleTimeout, "again")
		s.Shutdown(t.Context())
	})
}

func TestShutdownWaitsOnlyForRequests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, listener := start(8)
		idle, silent, busy := listener.send(post+"hello"), listener.send(""), listener.send(post+"sleep")
		_, _ = idle.Read(make([]byte, 1024))
		synctest.Wait()
		ctx, cancel := context.WithTimeout(t.Context(), 6*time.Second)
		defer cancel()
		go s.Shutdown(ctx)
		expectEnd(t, idle, 0, "")
		expectEnd(t, silent, newConnGrace, "")
		time.Sleep(6 * time.Second)
		expectEnd(t, busy, 0, "")
	})
}

// The time for writing one reply is shorter than a connection may idle before the next.
func TestAConnectionThatHasIdledIsStillAnswered(t *testing.T) {
	for name, c := range map[string]struct{ request, reply string }{
		"Expect":    {"POST / HTTP/1.1\r\nHost: h\r\nExpect: 100-continue\r\nConnection: close\r\nContent-Length: 5\r\n\r\nagain", "again"},
		"malformed": {"hello\r\n\r\n", "400 Bad"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s, listener := start(1)
				conn := listener.send(post + "hello")
				_, _ = conn.Read(make([]byte, 1024))
				time.Sleep(idleTimeout - time.Second)
				go func() { _, _ = io.WriteString(conn, c.request) }()
				expectEnd(t, conn, 0, c.reply)
				s.Shutdown(t.Context())
			})
		})
	}
}

func TestAReplyDoesNotWaitForTheRequestBehindIt(t *testing.T) {
	for name, behind := range map[string]string{"slow": post + "sleep", "unfinished": post, "panicking": post + "panic"} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s, listener := start(1)
				conn, began, reply := listener.send(post+"hello"+behind), time.Now(), make([]byte, 1024)
				if n, err := conn.Read(reply); !strings.Contains(string(reply[:n]), "hello") || time.Since(began) > 0 {
					t.Errorf("after %v: %q and %v", time.Since(began), reply[:n], err)
				}
				conn.Close()
				s.Shutdown(t.Context())
			})
		})
	}
}
