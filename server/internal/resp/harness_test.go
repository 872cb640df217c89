package resp

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/server/internal/metrics"
	"github.com/ticketd/ticketd/server/internal/service"
	"github.com/ticketd/ticketd/server/internal/service/servicetest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const patience = 30 * time.Second

// newLog returns a state with one sequence of each sort.
func newLog() *servicetest.Log {
	return servicetest.NewLog(
		&fsm.PutSequence{Name: "orders", Start: 1, Step: 1, Max: -1},
		&fsm.PutSequence{Name: "odd", Start: 1, Step: 2, Max: -1},
		&fsm.PutSequence{Name: "small", Start: 1, Step: 1, Max: 20, MaxBlock: 8},
		&fsm.PutSequence{Name: "huge", Start: 1<<63 - 3, Step: 1, Max: -1},
		&fsm.PutSequence{Name: "chats", Start: 1, Step: 1, Max: -1, Partitioned: true},
		&fsm.PutSequence{Name: "invoices", Start: 1, Step: 1, Max: -1, Partitioned: true, RedisPrefix: "invoice:"},
	)
}

// logOf returns a log whose commands all go to do.
func logOf(do func(context.Context, fsm.Command) error) *servicetest.Log {
	log := newLog()
	log.Around = do
	return log
}

// needsSecret returns a service that has the admin token "secret".
func needsSecret(t *testing.T) *service.Service {
	return newLog().Serve(t, service.Config{AdminTokens: []string{"secret"}})
}

var testMetrics = metrics.New()

func start(t *testing.T, config Config) *Server {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	if config.Metrics = testMetrics; config.Service == nil {
		config.Service = newLog().Serve(t, service.Config{})
	}
	if config.Addr = "10.0.0.1:7403"; config.Nodes == nil {
		config.Nodes = newNodes()
	}
	server := Serve(listener, config)
	t.Cleanup(func() { server.Shutdown(t.Context()) })
	return server
}

// A peer is a client that sends raw bytes.
type peer struct {
	t    *testing.T
	conn net.Conn
	in   *bufio.Reader
}

func dial(t *testing.T, server *Server) *peer {
	t.Helper()
	conn, err := net.Dial("tcp", server.listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(patience))
	return &peer{t: t, conn: conn, in: bufio.NewReader(conn)}
}

// encode writes commands as client libraries do.
func encode(commands ...string) string {
	var data []byte
	for _, command := range commands {
		words := strings.Fields(command)
		data = fmt.Appendf(data, "*%d\r\n", len(words))
		for _, word := range words {
			data = fmt.Appendf(data, "$%d\r\n%s\r\n", len(word), word)
		}
	}
	return string(data)
}

func (p *peer) send(data string) {
	p.t.Helper()
	if _, err := io.WriteString(p.conn, data); err != nil {
		p.t.Fatal(err)
	}
}

// reply reads one reply, and joins its lines with spaces.
func (p *peer) reply() string {
	p.t.Helper()
	line, err := p.in.ReadString('\n')
	if err != nil {
		p.t.Fatalf("no reply: %v", err)
	}
	line = strings.TrimSuffix(line, "\r\n")
	n, _ := strconv.Atoi(line[1:])
	switch {
	case line[0] == '$' && n >= 0:
		text := make([]byte, n+2)
		if _, err := io.ReadFull(p.in, text); err != nil {
			p.t.Fatal(err)
		}
		return string(text[:n])
	case line[0] == '%':
		n *= 2
	case line[0] != '*' && line[0] != '>':
		return line
	}
	for range n {
		line += " " + p.reply()
	}
	return line
}

// expect reads replies. One that ends in "…" is matched by its beginning.
func (p *peer) expect(replies ...string) {
	p.t.Helper()
	for _, want := range replies {
		got := p.reply()
		if prefix, open := strings.CutSuffix(want, "…"); got != want && (!open || !strings.HasPrefix(got, prefix)) {
			p.t.Fatalf("got %q, want %q", got, want)
		}
	}
}

// talk sends each command and expects the reply after it.
func (p *peer) talk(script ...string) {
	p.t.Helper()
	for i := 0; i < len(script); i += 2 {
		p.send(encode(script[i]))
		p.expect(script[i+1])
	}
}

func (p *peer) expectClosed() {
	p.t.Helper()
	if more, err := p.in.ReadString('\n'); more != "" || errors.Is(err, os.ErrDeadlineExceeded) {
		p.t.Fatalf("the connection is still open: read %q, %v", more, err)
	}
}
