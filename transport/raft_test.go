package transport

import (
	"bytes"
	"errors"
	"io"
	"net"
	"os"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
)

// newRaft returns the transport of a node that has not been started.
func newRaft(t *testing.T, id string) (*Mux, raft.Transport, Address) {
	m, address := newMux(t, Identity{ID: id, Cluster: "c"})
	synced := make(chan struct{})
	close(synced)
	transport := m.Raft(RaftConfig{
		Self: address, Logger: hclog.NewNullLogger(),
		Replicating: func(uint64, raft.ServerID) bool { return true }, OnlyInSnapshot: func(uint64, uint64) bool { return false },
		VoterFor: func(id raft.ServerID) raft.ServerID { return id }, MayVote: func(raft.ServerID) bool { return true },
		LostEntries: func(raft.ServerID, uint64) {},
		Synced:      func(uint64) <-chan struct{} { return synced },
	})
	t.Cleanup(func() { transport.(raft.WithClose).Close() })
	return m, transport, address
}

func TestALongBacklogGoesInSmallMessages(t *testing.T) {
	_, leader, _ := newRaft(t, "leader")
	m, follower, address := newRaft(t, "follower")
	m.Start()
	go func() {
		(<-follower.Consumer()).RespChan <- raft.RPCResponse{Response: &raft.AppendEntriesResponse{Success: true}}
	}()

	request := &raft.AppendEntriesRequest{Term: 1, PrevLogEntry: 5, LeaderCommitIndex: 100}
	for i := range uint64(32) {
		request.Entries = append(request.Entries, &raft.Log{Index: 6 + i, Data: make([]byte, 1<<20)})
	}
	if err := leader.AppendEntries("follower", raft.ServerAddress(address), request, new(raft.AppendEntriesResponse)); err != nil {
		t.Fatal(err)
	}
	if len(request.Entries) != 1 || request.LeaderCommitIndex != 6 {
		t.Errorf("it sent %d entries, as committed up to %d", len(request.Entries), request.LeaderCommitIndex)
	}
}

// Each failure that Raft hears of doubles its pause, up to ten seconds.
func TestAFailedSnapshotIsReportedOnceTheFollowerIsBack(t *testing.T) {
	_, leader, _ := newRaft(t, "leader")
	m, follower, address := newRaft(t, "follower")
	m.Start()
	failed := make(chan error, 1)
	go func() {
		failed <- leader.InstallSnapshot("follower", raft.ServerAddress(address), &raft.InstallSnapshotRequest{Term: 1}, new(raft.InstallSnapshotResponse), new(bytes.Buffer))
	}()
	for range 5 { // whether it is needed, the snapshot, and three heartbeats
		select {
		case rpc := <-follower.Consumer():
			rpc.Respond(nil, errors.New("not yet"))
		case err := <-failed:
			t.Fatalf("Raft was told %v", err)
		}
	}
	rpc := <-follower.Consumer()
	rpc.Respond(new(raft.AppendEntriesResponse), nil)
	if err := <-failed; err == nil {
		t.Error("Raft takes the snapshot for installed")
	}
}

func TestACallToAPeerThatHasRestartedEndsAtOnce(t *testing.T) {
	m, _, _ := newRaft(t, "leader")
	vanished, _, address := newRaft(t, "follower")
	vanished.Start()
	conn, err := (&raftStream{mux: m}).Dial(raft.ServerAddress(address), 0)
	if err != nil {
		t.Fatal(err)
	}
	m.PeerRestarted("another")
	if _, err := conn.Write([]byte{0}); err != nil {
		t.Fatal(err)
	}
	m.PeerRestarted("follower")
	if _, err := conn.Read(make([]byte, 1)); !errors.Is(err, net.ErrClosed) {
		t.Errorf("the wait for a reply gave %v", err)
	}
}

func TestACallMayTakeLongIfItKeepsMoving(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, far := net.Pipe()
		caller, server := &callingConn{Conn: near}, &servingConn{Conn: far}
		const size = 8 << 20
		go func() {
			for range size / writePiece { // at half a megabit a second
				time.Sleep(time.Second)
				_, _ = io.CopyN(io.Discard, server, writePiece)
			}
			time.Sleep(4 * stallLimit) // to store it
			_, _ = server.Write([]byte{1})
		}()
		if _, err := caller.Write(make([]byte, size)); err != nil {
			t.Fatal(err)
		}
		if _, err := caller.Read(make([]byte, 1)); err != nil {
			t.Fatal(err)
		}
		if _, err := caller.Write([]byte{1}); !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("a write to a hung peer gave %v", err)
		}
	})
}

func TestALeaderThatHangsInARequestIsGivenUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, far := net.Pipe()
		go func() {
			time.Sleep(time.Hour) // an idle connection stays open
			_, _ = near.Write([]byte("half a snapshot"))
		}()
		start := time.Now()
		got, err := io.ReadAll(&servingConn{Conn: far})
		if len(got) == 0 || !errors.Is(err, os.ErrDeadlineExceeded) || time.Since(start) != time.Hour+stallLimit {
			t.Errorf("after %v it has read %q: %v", time.Since(start), got, err)
		}
	})
}

// Raft reads a message's entries one by one, and goes on while the next leader overwrites them.
func TestADeposedLeaderSendsNoMoreEntries(t *testing.T) {
	m, deposed, deposedAddress := newRaft(t, "deposed")
	m.Start()
	m, follower, address := newRaft(t, "follower")
	m.Start()
	_, successor, _ := newRaft(t, "successor")
	for _, node := range []raft.Transport{deposed, follower} {
		go func() {
			select {
			case rpc := <-node.Consumer():
				rpc.Respond(&raft.AppendEntriesResponse{Success: true}, nil)
			case <-t.Context().Done():
			}
		}()
	}
	if err := successor.AppendEntries("deposed", raft.ServerAddress(deposedAddress), &raft.AppendEntriesRequest{Term: 2}, new(raft.AppendEntriesResponse)); err != nil {
		t.Fatal(err)
	}

	mixed := &raft.AppendEntriesRequest{Term: 1, Entries: []*raft.Log{{Index: 1, Term: 1}, {Index: 2, Term: 2}}}
	if err := deposed.AppendEntries("follower", raft.ServerAddress(address), mixed, new(raft.AppendEntriesResponse)); !errors.Is(err, raft.ErrLeadershipLost) {
		t.Errorf("entries from two leaders' logs gave %v", err)
	}
	if err := deposed.AppendEntries("follower", raft.ServerAddress(address), &raft.AppendEntriesRequest{Term: 3}, new(raft.AppendEntriesResponse)); err != nil {
		t.Errorf("once it leads again: %v", err)
	}
}

func TestASnapshotIsNotInstalledIfTheNodesOwnHasJustCoveredIt(t *testing.T) {
	_, leader, _ := newRaft(t, "leader")
	m, address := newMux(t, Identity{ID: "follower", Cluster: "c"})
	var covered atomic.Bool
	follower := m.Raft(RaftConfig{Self: address, Logger: hclog.NewNullLogger(), OnlyInSnapshot: func(uint64, uint64) bool { return covered.Load() }})
	t.Cleanup(func() { follower.(raft.WithClose).Close() })
	m.Start()
	reply, done := new(raft.InstallSnapshotResponse), make(chan error, 1)
	go func() {
		request := &raft.InstallSnapshotRequest{Term: 1, LastLogIndex: 9, LastLogTerm: 1, Size: 1 << 20}
		done <- leader.InstallSnapshot("follower", raft.ServerAddress(address), request, reply, bytes.NewReader(make([]byte, request.Size)))
	}()

	question := <-follower.Consumer()
	covered.Store(true) // and so the entry has left the log
	question.Respond(&raft.AppendEntriesResponse{Term: 1}, nil)
	select {
	case rpc := <-follower.Consumer():
		t.Errorf("Raft was given %T", rpc.Command)
	case err := <-done:
		if err != nil || !reply.Success {
			t.Errorf("the leader got %+v, %v", reply, err)
		}
	}
}

func TestAHeartbeatWaitsWhileEntriesAreStuck(t *testing.T) {
	_, sender, _ := newRaft(t, "leader")
	m, follower, address := newRaft(t, "follower")
	m.Start()
	leader := sender.(*raftTransport)
	leader.config.Lease, leader.config.ExtraLease = time.Millisecond, func(string) time.Duration { return 0 }
	send := func(request *raft.AppendEntriesRequest) error {
		return leader.AppendEntries("follower", raft.ServerAddress(address), request, new(raft.AppendEntriesResponse))
	}
	sent := make(chan error, 2)
	go func() { sent <- send(&raft.AppendEntriesRequest{Term: 1, PrevLogEntry: 5}) }()
	entries := <-follower.Consumer()
	for !leader.pulses.of(1, "follower").stuck(leader.config.Lease) {
		time.Sleep(time.Millisecond)
	}

	// Each turn of the heartbeat's wait asks for the extra lease.
	var turns atomic.Int32
	waited := make(chan struct{})
	leader.config.ExtraLease = func(string) time.Duration {
		if turns.Add(1) == 200 {
			close(waited)
		}
		return 0
	}
	go func() { sent <- send(&raft.AppendEntriesRequest{Term: 1}) }()
	select {
	case <-follower.Consumer():
		t.Fatal("the heartbeat has overtaken the entries")
	case <-waited:
	}
	entries.Respond(new(raft.AppendEntriesResponse), nil)
	heartbeat := <-follower.Consumer()
	heartbeat.Respond(new(raft.AppendEntriesResponse), nil)
	if err := errors.Join(<-sent, <-sent); err != nil {
		t.Fatal(err)
	}
}
