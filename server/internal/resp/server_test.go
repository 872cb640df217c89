package resp

import (
	"context"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/server/internal/service"
)

func TestBadInputEndsTheConnection(t *testing.T) {
	server := start(t, Config{})
	for input, want := range map[string]string{
		"*999999999999\r\n":                      "-FAILED too_large: …",
		"*1\r\n$999999999999\r\n":                "-FAILED too_large: …",
		"*1\r\n$9223372036854775807\r\n":         "-FAILED invalid: protocol error…",
		"*1\r\n$-1\r\n":                          "-FAILED invalid: protocol error…",
		"*1\r\n:1\r\n":                           "-FAILED invalid: protocol error…",
		"*1\r\n$1\r\nab\r\n":                     "-FAILED invalid: protocol error…",
		strings.Repeat("x", maxCommandBytes):     "-FAILED too_large: …",
		strings.Repeat("x ", maxArgs+1) + "\n":   "-FAILED too_large: …",
		"POST / HTTP/1.1\r\n\r\nINCR orders\r\n": "-FAILED invalid: this port speaks the Redis protocol…",
	} {
		p := dial(t, server)
		p.send(input)
		p.expect(want)
		p.expectClosed()
	}
	dial(t, server).talk("GET orders", "$-1")
}

func TestConnectionLimit(t *testing.T) {
	server := start(t, Config{MaxConns: 1})
	first := dial(t, server)
	first.talk("PING", "+PONG")
	second := dial(t, server)
	second.expect("-LOADING overloaded: max number of clients reached")
	second.expectClosed()

	first.talk("QUIT", "+OK")
	first.expectClosed()
	dial(t, server).talk("PING", "+PONG")
}

func TestTimeouts(t *testing.T) {
	const short, long = 50 * time.Millisecond, time.Hour
	// flood sends until the server hangs up.
	flood := func(t *testing.T, p *peer, data string, pause time.Duration) {
		for began := time.Now(); time.Since(began) < patience/2; time.Sleep(pause) {
			if _, err := p.conn.Write([]byte(data)); err != nil && time.Since(began) < patience/2 {
				return
			}
		}
		t.Error("the server never hung up")
	}
	t.Run("idle", func(t *testing.T) {
		dial(t, start(t, Config{IdleTimeout: short, StallTimeout: long})).expectClosed()
	})
	t.Run("a command that trickles in", func(t *testing.T) {
		flood(t, dial(t, start(t, Config{IdleTimeout: long, StallTimeout: short})), "x", time.Millisecond)
	})
	t.Run("replies that are never read", func(t *testing.T) {
		flood(t, dial(t, start(t, Config{IdleTimeout: long, StallTimeout: short})), strings.Repeat("INFO\n", 100), 0)
	})
	t.Run("no login", func(t *testing.T) {
		flood(t, dial(t, start(t, Config{IdleTimeout: long, StallTimeout: short, Service: needsSecret(t)})), "\n", time.Millisecond)
	})
}

func TestShutdownAnswersWhatItHasRead(t *testing.T) {
	node, asked, proceed := newLog(), make(chan struct{}), make(chan struct{})
	server := start(t, Config{Service: logOf(func(ctx context.Context, cmd fsm.Command) error {
		close(asked)
		<-proceed
		return node.Apply(cmd)
	}).Serve(t, service.Config{})})
	idle, busy := dial(t, server), dial(t, server)
	idle.talk("PING", "+PONG")
	busy.send(encode("INCR orders"))
	<-asked

	go server.Shutdown(context.Background())
	idle.expectClosed()
	close(proceed)
	busy.expect(":1")
	busy.expectClosed()
}

func TestShutdownGivesUpWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	server := start(t, Config{Service: logOf(func(ctx context.Context, _ fsm.Command) error {
		cancel()
		<-ctx.Done()
		return ctx.Err()
	}).Serve(t, service.Config{})})
	dial(t, server).send(encode("INCR orders"))
	<-ctx.Done()
	server.Shutdown(ctx)
	if len(server.conns) != 0 {
		t.Errorf("%d connections are left", len(server.conns))
	}
}

// A deadlineLog is a connection that takes every write, and notes the deadlines that it is given.
type deadlineLog struct {
	net.Conn
	set []time.Time
}

func (c *deadlineLog) Write(p []byte) (int, error)        { return len(p), nil }
func (c *deadlineLog) SetWriteDeadline(t time.Time) error { return c.SetDeadline(t) }

func (c *deadlineLog) SetDeadline(t time.Time) error {
	c.set = append(c.set, t)
	return nil
}

func TestABusyConnectionSeldomMovesItsDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		conn, server := new(deadlineLog), &Server{config: Config{IdleTimeout: defaultIdleTimeout, StallTimeout: defaultStallTimeout}}
		r := newReadAhead(&session{server: server}, conn)
		for range 1000 {
			time.Sleep(time.Millisecond)
			wanted := time.Now().Add(defaultIdleTimeout)
			_ = r.limitRead(wanted)
			_, _ = r.Write([]byte(":1\r\n"))
			if early := wanted.Sub(conn.set[len(conn.set)-1]); early < 0 || early > defaultStallTimeout/100 {
				t.Fatalf("the deadline is %v early", early)
			}
		}
		if len(conn.set) != 10 {
			t.Errorf("a thousand commands in a second set %d deadlines", len(conn.set))
		}

		// A command that came just before the deadline still has its time for the reply.
		time.Sleep(defaultIdleTimeout - time.Second)
		_, _ = r.Write([]byte(":1\r\n"))
		if left := time.Until(conn.set[len(conn.set)-1]); left != defaultStallTimeout {
			t.Errorf("the reply had %v", left)
		}
	})
}
