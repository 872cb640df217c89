package transport

import (
	"io"

	"github.com/hashicorp/raft"
)

// InstallSnapshot reports a failure only once the follower is back, so that Raft does
// not back off. It cannot try again by itself, since it has used up the data.
func (t *raftTransport) InstallSnapshot(id raft.ServerID, to raft.ServerAddress, args *raft.InstallSnapshotRequest, reply *raft.InstallSnapshotResponse, data io.Reader) error {
	err := t.NetworkTransport.InstallSnapshot(id, to, args, reply, data)
	if err != nil {
		// A heartbeat that gets any answer shows that the follower's Raft runs.
		heartbeat := &raft.AppendEntriesRequest{RPCHeader: args.RPCHeader, Term: args.Term}
		for t.config.Replicating(args.Term, id) && t.appendAndCheck(id, to, heartbeat, new(raft.AppendEntriesResponse)) != nil &&
			t.mux.pause(retryInterval) {
		}
	}
	return err
}

// skipSnapshot takes out of a message what this node's snapshot covers. That is
// committed, and so matches any present leader's log. Raft would look for it in
// its own log, find nothing or a dead leader's entry, refuse the message, and be
// sent the snapshot again, for ever.
func (t *raftTransport) skipSnapshot(a *raft.AppendEntriesRequest) {
	if a.PrevLogEntry > 0 && !t.config.OnlyInSnapshot(a.PrevLogEntry, a.PrevLogTerm) {
		return
	}
	a.PrevLogEntry = 0
	for len(a.Entries) > 0 && t.config.OnlyInSnapshot(a.Entries[0].Index, a.Entries[0].Term) {
		a.Entries = a.Entries[1:]
	}
}

// hasReached reports whether this node already has the last entry that the leader's
// snapshot covers, in its log or in its own snapshot. It must not install such a
// snapshot. Raft would go back to the snapshot's members, and never again look at the
// later changes in its log. Or the store would refuse it for a later one, and the leader
// would send it for ever.
//
// The question goes to Raft as an empty message that follows on that entry, so Raft
// checks the sender's term too, and applies its own log up to there.
func (t *raftTransport) hasReached(snapshot *raft.InstallSnapshotRequest) bool {
	question := &raft.AppendEntriesRequest{
		RPCHeader: snapshot.RPCHeader, Term: snapshot.Term,
		PrevLogEntry: snapshot.LastLogIndex, PrevLogTerm: snapshot.LastLogTerm, LeaderCommitIndex: snapshot.LastLogIndex,
	}
	answers := make(chan raft.RPCResponse, 1)
	if !t.deliver(raft.RPC{Command: question, RespChan: answers}) {
		return false
	}
	select {
	case answer := <-answers:
		reply, ok := answer.Response.(*raft.AppendEntriesResponse)
		if !ok || answer.Error != nil || reply.Term != snapshot.Term {
			return false
		}
		// Raft looks only in its log, which a snapshot of this node's own may shorten at any moment.
		return reply.Success || t.config.OnlyInSnapshot(snapshot.LastLogIndex, snapshot.LastLogTerm)
	case <-t.closed:
		return false
	}
}

// acceptUnread tells the leader that its snapshot is installed. The data has to be
// taken off the connection first, since the leader sends it all before it listens.
func acceptUnread(rpc raft.RPC, snapshot *raft.InstallSnapshotRequest) {
	_, err := io.CopyN(io.Discard, rpc.Reader, snapshot.Size)
	rpc.Respond(&raft.InstallSnapshotResponse{Term: snapshot.Term, Success: err == nil}, err)
}
