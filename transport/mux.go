package transport

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/ticketd/ticketd/internal/clusterkey"
)

const (
	dialTimeout      = time.Second
	handshakeTimeout = 2 * time.Second
	maxConnections   = 1024
)

// Config is what a Mux needs to know.
type Config struct {
	Listener net.Listener
	Dial     func(ctx context.Context, hostPort string) (net.Conn, error)
	Self     func() Identity
	// Resolve returns where a node is now, or "" if the address at hand must do.
	Resolve func(id string) (hostPort string)
	// Succeeded is called when a peer says that its cluster has replaced ours.
	Succeeded func(successor string)
	// PredecessorCalled is told of each call from a predecessor's node during a probation.
	PredecessorCalled func(cluster string, leads bool)
	// Keys, unless nil, put every connection under mutual TLS. KeyMismatch is
	// then told of each peer that fails it.
	Keys        *clusterkey.Ring
	KeyMismatch func(reason string)
	Logger      *slog.Logger
}

// A Mux accepts and makes a node's connections to its peers.
type Mux struct {
	config   Config
	handlers map[Channel]func(*Conn)
	ctx      context.Context // ends at Close
	cancel   context.CancelFunc
	running  sync.WaitGroup

	mu   sync.Mutex
	open map[net.Conn]string // with the peer's ID, for those that Raft has dialled
}

// NewMux returns a Mux that accepts nothing until Start.
func NewMux(config Config) *Mux {
	m := &Mux{config: config, handlers: map[Channel]func(*Conn){}, open: map[net.Conn]string{}}
	m.ctx, m.cancel = context.WithCancel(context.Background())
	return m
}

// Handle gives each connection on a channel to handler, which must close it.
// Call it before Start.
func (m *Mux) Handle(channel Channel, handler func(*Conn)) { m.handlers[channel] = handler }

// Start begins to accept connections.
func (m *Mux) Start() {
	m.running.Go(func() {
		for m.ctx.Err() == nil {
			raw, err := m.config.Listener.Accept()
			if err != nil {
				m.pause(10 * time.Millisecond) // out of descriptors, or closing
			} else if conn, err := m.track(raw, "", (*clusterkey.Ring).Server); err == nil {
				m.running.Go(func() { m.accept(conn) })
			}
		}
	})
}

// Close ends every connection and waits for the handlers.
func (m *Mux) Close() {
	m.cancel()
	m.config.Listener.Close()
	m.mu.Lock()
	for raw := range m.open {
		raw.Close()
	}
	m.mu.Unlock()
	m.running.Wait()
}

// PeerRestarted ends Raft's calls to a peer's earlier process. If that vanished
// with its host, nothing else would end them for minutes.
func (m *Mux) PeerRestarted(id string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for raw, peer := range m.open {
		if peer == id {
			raw.Close()
		}
	}
}

// pause waits for d and reports whether the Mux is still open.
func (m *Mux) pause(d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-m.ctx.Done():
		return false
	}
}

func (m *Mux) track(raw net.Conn, raftPeer string, secure func(*clusterkey.Ring, net.Conn) net.Conn) (*Conn, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.ctx.Err() != nil || len(m.open) >= maxConnections {
		raw.Close()
		return nil, fmt.Errorf("this node is stopping, or has %d peer connections", maxConnections)
	}
	m.open[raw] = raftPeer
	stream := raw
	if m.config.Keys != nil {
		stream = secure(m.config.Keys, raw)
	}
	// Close the raw connection, because TLS would first wait to send its closing alert.
	release := sync.OnceFunc(func() {
		raw.Close()
		m.mu.Lock()
		defer m.mu.Unlock()
		delete(m.open, raw)
	})
	return &Conn{Conn: stream, reader: bufio.NewReader(stream), release: release}, nil
}

func (m *Mux) accept(conn *Conn) {
	handler, err := m.admit(conn)
	if err != nil {
		m.config.Logger.Debug("refused a peer connection", "from", conn.RemoteAddr().String(), "reason", m.explain(conn, err).Error())
		conn.Close()
		return
	}
	handler(conn)
}

// explain reports a failed handshake whose cause is the cluster key.
func (m *Mux) explain(conn *Conn, err error) error {
	err = clusterkey.Explain(err)
	if errors.Is(err, clusterkey.ErrMismatch) {
		m.config.KeyMismatch(fmt.Sprintf("%s: %v", conn.RemoteAddr(), err))
	}
	return err
}

func (m *Mux) admit(conn *Conn) (handler func(*Conn), err error) {
	if err := conn.SetDeadline(time.Now().Add(handshakeTimeout)); err != nil {
		return nil, err
	}
	var h hello
	if err := conn.receive(maxHandshakeBytes, h.fields); err != nil {
		return nil, err
	}
	self := m.config.Self()
	if self.Probation && self.replaces(h) {
		return nil, m.overhear(conn, h)
	}
	v := judge(self, h)
	handler = m.handlers[h.channel]
	if handler == nil && v.refusal == "" {
		v.refusal = fmt.Sprintf("it knows no channel %d", h.channel)
	}
	if err := conn.send(v.fields); err != nil {
		return nil, err
	}
	if v.refusal != "" {
		return nil, errors.New(v.refusal)
	}
	conn.Peer = h.from
	return handler, conn.SetDeadline(time.Time{})
}

// Dial connects to the node that an address names, wherever it is now.
func (m *Mux) Dial(ctx context.Context, channel Channel, to Address) (*Conn, error) {
	id, hostPort := to.Split()
	if current := m.config.Resolve(id); current != "" {
		hostPort = current
	}
	if hostPort == "" {
		return nil, fmt.Errorf("the address of %s is not known", id)
	}
	dialing, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	raw, err := m.config.Dial(dialing, hostPort)
	if err != nil {
		return nil, err
	}
	var raftPeer string
	if channel == raftChannel {
		raftPeer = id
	}
	conn, err := m.track(raw, raftPeer, (*clusterkey.Ring).Client)
	if err != nil {
		return nil, err
	}
	conn.Peer = id
	stop := context.AfterFunc(ctx, conn.release)
	err = m.greet(conn, channel)
	if !stop() {
		err = ctx.Err()
	}
	if err != nil {
		conn.Close()
		return nil, fmt.Errorf("connect to %s at %s: %w", id, hostPort, m.explain(conn, err))
	}
	return conn, nil
}

func (m *Mux) greet(conn *Conn, channel Channel) error {
	if err := conn.SetDeadline(time.Now().Add(handshakeTimeout)); err != nil {
		return err
	}
	self := m.config.Self()
	h := hello{version: protocolVersion, channel: channel, cluster: self.Cluster, from: self.ID, to: conn.Peer}
	if err := conn.send(h.fields); err != nil {
		return err
	}
	var v verdict
	if err := conn.receive(maxHandshakeBytes, v.fields); err != nil {
		return err
	}
	if v.successor != "" {
		m.config.Succeeded(v.successor)
	}
	if v.refusal != "" {
		return fmt.Errorf("refused: %s", v.refusal)
	}
	return conn.SetDeadline(time.Time{})
}
