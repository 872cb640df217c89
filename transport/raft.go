package transport

import (
	"net"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
)

const (
	rpcTimeout    = 5 * time.Second
	pooledConns   = 2 // a leader keeps one for entries and one for heartbeats
	retryInterval = 20 * time.Millisecond
)

// RaftConfig is what the Raft transport needs beyond its Mux.
type RaftConfig struct {
	Self Address
	// Replicating reports whether this node leads in term and the peer is a member.
	Replicating func(term uint64, peer raft.ServerID) bool
	// OnlyInSnapshot reports whether this node's snapshot ends with an entry
	// that its log does not hold.
	OnlyInSnapshot func(index, term uint64) bool
	// PreVotePatience is for how long a refused pre-vote is asked for again.
	PreVotePatience time.Duration
	Logger          hclog.Logger
}

// raftTransport is hashicorp/raft's network transport with its traps closed.
type raftTransport struct {
	*raft.NetworkTransport
	mux    *Mux
	config RaftConfig
	rpcs   chan raft.RPC
}

// Raft returns the transport for Raft's messages. Call it before Start.
func (m *Mux) Raft(config RaftConfig) raft.Transport {
	stream := &raftStream{mux: m, self: config.Self, accepted: make(chan net.Conn), closed: make(chan struct{})}
	m.Handle(raftChannel, stream.handOver)
	t := &raftTransport{mux: m, config: config, rpcs: make(chan raft.RPC), NetworkTransport: raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
		Stream:                  stream,
		Logger:                  config.Logger,
		MaxPool:                 pooledConns,
		MaxRPCsInFlight:         1, // pipelining can deadlock (hashicorp/raft#612)
		Timeout:                 rpcTimeout,
		MsgpackUseNewTimeFormat: true,
	})}
	go t.receive(stream.closed)
	return t
}

func (t *raftTransport) Consumer() <-chan raft.RPC { return t.rpcs }

// receive passes messages on to Raft, which takes a snapshot for the entry before
// a message only while its log goes no further. If the first entries after a
// snapshot came twice, it would refuse them and be sent the snapshot, for ever.
func (t *raftTransport) receive(closed <-chan struct{}) {
	for {
		var rpc raft.RPC
		select {
		case rpc = <-t.NetworkTransport.Consumer():
		case <-closed:
			return
		}
		if a, ok := rpc.Command.(*raft.AppendEntriesRequest); ok && a.PrevLogEntry > 0 && t.config.OnlyInSnapshot(a.PrevLogEntry, a.PrevLogTerm) {
			a.PrevLogEntry = 0 // it matches, so Raft need not look for it
		}
		select {
		case t.rpcs <- rpc:
		case <-closed:
			return
		}
	}
}

// SetHeartbeatHandler does nothing, so heartbeats go through Raft's main loop.
// The fast path changes the term outside it and can fork the log (hashicorp/raft#695).
func (*raftTransport) SetHeartbeatHandler(func(raft.RPC)) {}

// AppendEntries waits for an absent follower instead of failing. After failures
// Raft backs off for up to ten seconds, and nothing wakes it when the node returns.
func (t *raftTransport) AppendEntries(id raft.ServerID, to raft.ServerAddress, args *raft.AppendEntriesRequest, reply *raft.AppendEntriesResponse) error {
	// The follower commits up to the end of its own log, which may be a dead
	// leader's entry. Vouch only for what this message proves to match.
	args.LeaderCommitIndex = min(args.LeaderCommitIndex, args.PrevLogEntry+uint64(len(args.Entries)))

	heartbeat := args.PrevLogEntry == 0 && len(args.Entries) == 0 // these back off only briefly
	for {
		err := t.NetworkTransport.AppendEntries(id, to, args, reply)
		if err == nil || heartbeat || !t.mux.pause(retryInterval) || !t.config.Replicating(args.Term, id) {
			return err
		}
	}
}

func (t *raftTransport) RequestVote(id raft.ServerID, to raft.ServerAddress, args *raft.RequestVoteRequest, reply *raft.RequestVoteResponse) error {
	return pastStaleConns(func() error { return t.NetworkTransport.RequestVote(id, to, args, reply) })
}

// RequestPreVote asks again after a refusal. When a leader hangs, the first
// follower to notice is refused by those that will notice a moment later. If
// it alone has the newest log, all would wait for its next time-out.
func (t *raftTransport) RequestPreVote(id raft.ServerID, to raft.ServerAddress, args *raft.RequestPreVoteRequest, reply *raft.RequestPreVoteResponse) error {
	for start := time.Now(); ; {
		err := pastStaleConns(func() error { return t.NetworkTransport.RequestPreVote(id, to, args, reply) })
		if err != nil || reply.Granted || reply.Term > args.Term || time.Since(start) > t.config.PreVotePatience || !t.mux.pause(retryInterval) {
			return err
		}
	}
}

func (t *raftTransport) TimeoutNow(id raft.ServerID, to raft.ServerAddress, args *raft.TimeoutNowRequest, reply *raft.TimeoutNowResponse) error {
	return pastStaleConns(func() error { return t.NetworkTransport.TimeoutNow(id, to, args, reply) })
}

// pastStaleConns repeats a call that fails at once, as it does on each pooled
// connection to a peer that has restarted. A lost vote would cost a whole time-out.
func pastStaleConns(call func() error) error {
	start := time.Now()
	err := call()
	for tries := 0; err != nil && tries < pooledConns && time.Since(start) < dialTimeout; tries++ {
		err = call()
	}
	return err
}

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
	case s.accepted <- conn:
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
	return conn, nil
}

func (s *raftStream) Addr() net.Addr { return raftAddr(s.self) }

type raftAddr Address

func (raftAddr) Network() string  { return "tcp" }
func (a raftAddr) String() string { return string(a) }
