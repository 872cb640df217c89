package transport

import (
	"errors"
	"net"
	"slices"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
)

// RaftBatch must be Raft's MaxAppendEntries: how many entries it reads for one message, whatever their size.
const RaftBatch = 32

const (
	// appendBytes bounds the entries in one message, beyond the first. A follower gets
	// one message for each round trip, so this is also how much a distant one can take.
	appendBytes = 1 << 20
	// entryOverhead is what an entry counts for beyond its data. It bounds how many a follower stores at once.
	entryOverhead = 256
	pooledConns   = 2 // a leader keeps one for entries and one for heartbeats
	retryInterval = 20 * time.Millisecond
)

// RaftConfig is what the Raft transport needs beyond its Mux.
type RaftConfig struct {
	Self Address
	// Replicating reports whether this node leads in term and the peer is a member.
	Replicating func(term uint64, peer raft.ServerID) bool
	// Log, if set, is where a message gets further entries, beyond the few that Raft has read for it.
	Log raft.LogStore
	// Synced returns a channel that is closed once an entry of this node's log is on its disk.
	Synced func(index uint64) <-chan struct{}
	// OnlyInSnapshot reports whether this node's snapshot covers an entry, so that
	// its log need not hold it.
	OnlyInSnapshot func(index, term uint64) bool
	// VoterFor returns the candidate if this node's configuration has it as
	// a voter, and otherwise any that it has.
	VoterFor func(candidate raft.ServerID) raft.ServerID
	// MayVote is asked before Raft sees a request for a vote. It may wait briefly.
	MayVote func(candidate raft.ServerID) bool
	// MayFollow, if set, is asked before Raft sees a leader's entries or heartbeat.
	MayFollow func(leader raft.ServerID, term uint64) bool
	// LostEntries is told of a follower whose log ends before an entry that it has confirmed.
	LostEntries func(follower raft.ServerID, confirmed uint64)
	// MayStand, if set, must be true before this node asks for pre-votes, and MayLead before it sends entries or heartbeats.
	MayStand, MayLead func() bool
	// Lease is Raft's LeaderLeaseTimeout, and ExtraLease, if set, returns how much to add to it for now.
	Lease      time.Duration
	ExtraLease func(follower string) time.Duration
	// ElectionTimeout returns the one in force, which paces the pre-votes.
	ElectionTimeout func() time.Duration
	Logger          hclog.Logger
}

// raftTransport is hashicorp/raft's network transport, with workarounds for its known faults.
type raftTransport struct {
	*raft.NetworkTransport
	mux    *Mux
	config RaftConfig
	rpcs   chan raft.RPC
	closed <-chan struct{}

	confirmed  confirmations
	pulses     pulses
	rivals     rivals
	leaderTerm atomic.Uint64 // the latest term in which a leader has sent this node anything
}

// Raft returns the transport for Raft's messages. Call it before Start.
func (m *Mux) Raft(config RaftConfig) raft.Transport {
	stream := &raftStream{mux: m, self: config.Self, accepted: make(chan net.Conn), closed: make(chan struct{})}
	m.Handle(raftChannel, stream.handOver)
	t := &raftTransport{mux: m, config: config, rpcs: make(chan raft.RPC), closed: stream.closed, NetworkTransport: raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
		Stream:                  stream,
		Logger:                  config.Logger,
		MaxPool:                 pooledConns,
		MaxRPCsInFlight:         1, // pipelining can deadlock (hashicorp/raft#612)
		Timeout:                 0, // the connections set deadlines of their own
		MsgpackUseNewTimeFormat: true,
	})}
	go t.receive()
	return t
}

func (t *raftTransport) Consumer() <-chan raft.RPC { return t.rpcs }

// receive passes messages on to Raft, amending those that it would wrongly refuse.
func (t *raftTransport) receive() {
	for {
		var rpc raft.RPC
		select {
		case rpc = <-t.NetworkTransport.Consumer():
		case <-t.closed:
			return
		}
		var candidate *raft.RPCHeader
		switch request := rpc.Command.(type) {
		case *raft.AppendEntriesRequest:
			if t.config.MayFollow != nil && !t.config.MayFollow(raft.ServerID(request.ID), request.Term) {
				rpc.Respond(nil, errors.New("the node has just started, and does not follow yet"))
				continue
			}
			t.heardLeader(request.Term)
			t.skipSnapshot(request)
		case *raft.InstallSnapshotRequest:
			t.heardLeader(request.Term)
			if t.hasReached(request) {
				go acceptUnread(rpc, request)
				continue
			}
		case *raft.RequestVoteRequest:
			candidate = &request.RPCHeader
		case *raft.RequestPreVoteRequest:
			t.rivals.note(request)
			candidate = &request.RPCHeader
		}
		if candidate != nil {
			if !t.config.MayVote(raft.ServerID(candidate.ID)) {
				rpc.Respond(nil, errors.New("the node has stopped voting"))
				continue
			}
			t.vouchFor(candidate)
		}
		if !t.deliver(rpc) {
			return
		}
	}
}

// deliver waits until this node's Raft takes a message. It reports false if the transport closes first.
func (t *raftTransport) deliver(rpc raft.RPC) bool {
	select {
	case t.rpcs <- rpc:
		return true
	case <-t.closed:
		return false
	}
}

// await waits until a condition holds, if there is one. It reports false if the Mux closes first.
func (t *raftTransport) await(condition func() bool) bool {
	for condition != nil && !condition() {
		if !t.mux.pause(retryInterval) {
			return false
		}
	}
	return true
}

// heardLeader is called before Raft sees a message that may change its log. Only receive calls it.
func (t *raftTransport) heardLeader(term uint64) {
	t.leaderTerm.Store(max(t.leaderTerm.Load(), term))
}

// vouchFor lets a candidate be judged by its term and its log alone, as the Raft
// algorithm has it. The library also refuses one that is no voter in this node's
// configuration. But this node may have been away while the candidate joined, and
// it can learn of that only from a leader, whose election may need its vote.
// The library uses the ID for nothing else: it records a vote by address.
func (t *raftTransport) vouchFor(candidate *raft.RPCHeader) {
	candidate.ID = []byte(t.config.VoterFor(raft.ServerID(candidate.ID)))
}

// SetHeartbeatHandler does nothing, so heartbeats go through Raft's main loop.
// The fast path changes the term outside it and can fork the log (hashicorp/raft#695).
func (*raftTransport) SetHeartbeatHandler(func(raft.RPC)) {}

// AppendEntries waits for an absent follower instead of failing. After failures
// Raft backs off for up to ten seconds, and nothing wakes it when the node returns.
func (t *raftTransport) AppendEntries(id raft.ServerID, to raft.ServerAddress, args *raft.AppendEntriesRequest, reply *raft.AppendEntriesResponse) error {
	if !t.await(t.config.MayLead) {
		return raft.ErrTransportShutdown
	}
	heartbeat := args.PrevLogEntry == 0 && len(args.Entries) == 0
	// Raft reads from args how far the follower has come, and sends the rest next.
	args.Entries = t.fill(args.Entries)
	// A later leader may have replaced these entries while they were read, one by one.
	// A follower would then take an entry that was never committed for one that was.
	if args.Term < t.leaderTerm.Load() {
		return raft.ErrLeadershipLost
	}
	args.Entries = beforeRemoval(args.Entries, id, args.LeaderCommitIndex)
	// The follower commits up to the end of its own log, which may be a dead
	// leader's entry. Vouch only for what this message proves to match.
	args.LeaderCommitIndex = min(args.LeaderCommitIndex, args.PrevLogEntry+uint64(len(args.Entries)))

	if heartbeat {
		return t.sendHeartbeat(id, to, args, reply) // these back off only briefly
	}
	for {
		err := t.sendEntries(id, to, args, reply)
		if err == nil {
			return t.holdBack(args, reply)
		}
		if !t.mux.pause(retryInterval) || !t.config.Replicating(args.Term, id) {
			return err
		}
	}
}

// holdBack keeps a follower's acknowledgement from Raft until the leader has the entries on its own disk.
// Raft has counted the leader's copy already, and would commit them; see cluster/internal/store/overlap.go.
func (t *raftTransport) holdBack(args *raft.AppendEntriesRequest, reply *raft.AppendEntriesResponse) error {
	if !reply.Success || len(args.Entries) == 0 {
		return nil
	}
	select {
	case <-t.config.Synced(args.Entries[len(args.Entries)-1].Index):
		return nil
	case <-t.mux.ctx.Done():
		return raft.ErrTransportShutdown
	}
}

// fill makes a message of up to appendBytes out of the entries that Raft has read.
// Raft bounds a message by a count, and no count suits both entries of 50 bytes and those of a megabyte.
func (t *raftTransport) fill(entries []*raft.Log) []*raft.Log {
	entries, rest := cut(entries, appendBytes, func(entry *raft.Log) int { return sizeOf(entry) })
	if len(entries) < RaftBatch || len(rest) > 0 || t.config.Log == nil {
		return entries
	}
	for room := appendBytes - sizeOf(entries...); ; {
		next := new(raft.Log)
		err := t.config.Log.GetLog(entries[len(entries)-1].Index+1, next)
		if err != nil || sizeOf(next) > room {
			return entries
		}
		entries, room = append(entries, next), room-sizeOf(next)
	}
}

func sizeOf(entries ...*raft.Log) (size int) {
	for _, entry := range entries {
		size += len(entry.Data) + entryOverhead
	}
	return size
}

// beforeRemoval returns the entries up to one that would remove the peer and is not
// yet committed. If that one reached the peer alone and the leader died, the peer
// could neither stand for election nor vote for the others, whose logs are shorter.
func beforeRemoval(entries []*raft.Log, peer raft.ServerID, committed uint64) []*raft.Log {
	for i, entry := range entries {
		if entry.Type == raft.LogConfiguration && entry.Index > committed &&
			!slices.ContainsFunc(raft.DecodeConfiguration(entry.Data).Servers, func(s raft.Server) bool { return s.ID == peer }) {
			return entries[:i]
		}
	}
	return entries
}

func (t *raftTransport) RequestVote(id raft.ServerID, to raft.ServerAddress, args *raft.RequestVoteRequest, reply *raft.RequestVoteResponse) error {
	return pastStaleConns(func() error { return t.NetworkTransport.RequestVote(id, to, args, reply) })
}

// TimeoutNow to this node itself does not use the network: behind NAT, a node may
// not reach the address that it advertises.
func (t *raftTransport) TimeoutNow(id raft.ServerID, to raft.ServerAddress, args *raft.TimeoutNowRequest, reply *raft.TimeoutNowResponse) error {
	if self, _ := t.config.Self.Split(); string(id) == self {
		if !t.deliver(raft.RPC{Command: args, RespChan: make(chan raft.RPCResponse, 1)}) {
			return raft.ErrTransportShutdown
		}
		return nil
	}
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
