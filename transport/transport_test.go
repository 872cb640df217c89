package transport

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	"go.uber.org/goleak"

	"github.com/ticketd/ticketd/internal/codec"
	"github.com/ticketd/ticketd/internal/network"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// newMux returns a Mux that has not been started, and its address.
func newMux(t *testing.T, self Identity) (*Mux, Address) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	m := NewMux(Config{
		Listener: listener, Dial: network.OS{}.Dial, Self: func() Identity { return self }, Resolve: func(string) string { return "" },
		Succeeded: func(string) { t.Error("told of a successor") }, Logger: slog.New(slog.DiscardHandler),
	})
	t.Cleanup(m.Close)
	return m, NewAddress(self.ID, listener.Addr().String())
}

func TestHandshake(t *testing.T) {
	member := Identity{ID: "b-1", Cluster: "new", Predecessors: []string{"old"}}
	for _, c := range []struct {
		self               Identity
		hello              hello
		refusal, successor string
	}{
		{member, hello{1, raftChannel, "new", "a-1", "b-1"}, "", ""},
		{member, hello{2, raftChannel, "new", "a-1", "b-1"}, "version 1", ""},
		{member, hello{1, raftChannel, "new", "a-1", "b-0"}, "is b-1", ""},
		{member, hello{1, Control, "new", "a-1", "b-0"}, "is b-1", ""},
		{member, hello{1, Forward, "other", "a-1", "b-1"}, "in the cluster new", ""},
		{member, hello{1, Control, "other", "a-1", "b-1"}, "in the cluster new", ""},
		{member, hello{1, Probe, "", "a-1", "b-1"}, "in the cluster new", ""},
		{member, hello{1, Control, "", "a-1", "b-1"}, "", ""},
		{member, hello{1, raftChannel, "old", "a-1", "b-0"}, "replaced", "new"},
		{member, hello{1, Control, "old", "a-1", "b-1"}, "in the cluster new", ""},
		{Identity{ID: "b-0", Cluster: "old"}, hello{1, raftChannel, "new", "b-1", "b-0"}, "in the cluster old", ""},
		{Identity{ID: "b-1"}, hello{1, raftChannel, "", "a-1", "b-1"}, "no cluster yet", ""},
		{Identity{ID: "b-1"}, hello{1, Control, "new", "a-1", "b-1"}, "", ""},
	} {
		v := judge(c.self, c.hello)
		if (v.refusal == "") != (c.refusal == "") || !strings.Contains(v.refusal, c.refusal) || v.successor != c.successor {
			t.Errorf("%+v to %+v: %+v", c.hello, c.self, v)
		}
	}
}

func TestALinkBatchesAndAnswersEachRequestOnce(t *testing.T) {
	leader, address := newMux(t, Identity{ID: "leader", Cluster: "c"})
	var batches atomic.Int64
	first := make(chan struct{})
	leader.HandleLinks(func(from string, term uint64, batch []Request) {
		if <-first; from != "follower" || term != 7 {
			t.Errorf("a batch from %s in term %d", from, term)
		}
		batches.Add(1)
		for i, r := range batch {
			if i%2 == 0 {
				r.Finish(Answered, r.Data)
			} else {
				go r.Finish(Answered, r.Data)
			}
		}
	})
	leader.Start()
	link := dialLink(t, address)

	var all sync.WaitGroup
	for i := range 1000 {
		data := fmt.Append(nil, i)
		all.Add(1)
		link.Submit(Request{data, func(fate Fate, result []byte) {
			if fate != Answered || !bytes.Equal(result, data) {
				t.Errorf("request %s: fate %d, result %s", data, fate, result)
			}
			all.Done()
		}})
	}
	close(first)
	if all.Wait(); batches.Load() != 2 {
		t.Errorf("%d batches, want the first request and then all the rest", batches.Load())
	}
}

func dialLink(t *testing.T, leader Address) *Link {
	follower, _ := newMux(t, Identity{ID: "follower", Cluster: "c"})
	conn, err := follower.Dial(t.Context(), Forward, leader)
	if err != nil {
		t.Fatal(err)
	}
	link := NewLink(conn, func() uint64 { return 7 })
	t.Cleanup(link.Close)
	return link
}

func TestAStalledLinkBreaksAndKnowsWhatItHadSent(t *testing.T) {
	leader, address := newMux(t, Identity{ID: "leader", Cluster: "c"})
	leader.HandleLinks(func(string, uint64, []Request) { <-leader.ctx.Done() })
	leader.Start()
	link := dialLink(t, address)

	fates := [3]Fate{Answered, Answered, Answered}
	submit := func(i int) { link.Submit(Request{[]byte("x"), func(fate Fate, _ []byte) { fates[i] = fate }}) }
	submit(0)
	submit(1)
	<-link.Done()
	submit(2)
	if want := [3]Fate{Unknown, NotApplied, NotApplied}; fates != want {
		t.Errorf("fates %v, want %v", fates, want)
	}
}

// raftPair returns two transports, and the second one's Mux, which has not been started.
func raftPair(t *testing.T) (leader, follower raft.Transport, to raft.ServerAddress, b *Mux) {
	open := func(id string) (raft.Transport, *Mux) {
		m, address := newMux(t, Identity{ID: id, Cluster: "c"})
		transport := m.Raft(RaftConfig{
			VoterFor: func(id raft.ServerID) raft.ServerID { return id }, MayVote: func(raft.ServerID) bool { return true },
			LostEntries: func(raft.ServerID, uint64) {},
			Self:        address, Logger: hclog.NewNullLogger(),
			Replicating:    func(uint64, raft.ServerID) bool { return true },
			OnlyInSnapshot: func(uint64, uint64) bool { return false },
		})
		t.Cleanup(func() { transport.(raft.WithClose).Close() })
		return transport, m
	}
	leader, _ = open("a")
	follower, b = open("b")
	return leader, follower, follower.LocalAddr(), b
}

// answerNext answers the next message and passes it on.
func answerNext[Reply any](follower raft.Transport) <-chan any {
	got := make(chan any, 1)
	go func() {
		rpc := <-follower.Consumer()
		got <- rpc.Command
		rpc.Respond(new(Reply), nil)
	}()
	return got
}

func TestHeartbeatsGoThroughTheMainLoopAndNothingIsPipelined(t *testing.T) {
	leader, follower, to, b := raftPair(t)
	follower.SetHeartbeatHandler(func(raft.RPC) { t.Error("the fast path was taken") })
	b.Start()
	answerNext[raft.AppendEntriesResponse](follower)
	heartbeat := raft.AppendEntriesRequest{RPCHeader: raft.RPCHeader{Addr: []byte("a")}, Term: 1}
	if err := leader.AppendEntries("b", to, &heartbeat, new(raft.AppendEntriesResponse)); err != nil {
		t.Error(err)
	}
	if _, err := leader.AppendEntriesPipeline("b", to); err == nil {
		t.Error("a pipeline was opened")
	}
}

func TestEntriesWaitForAnAbsentFollowerAndCommitOnlyWhatMatches(t *testing.T) {
	leader, follower, to, b := raftPair(t)
	var attempts atomic.Int64
	b.config.Self = func() Identity {
		if attempts.Add(1) <= 5 {
			return Identity{ID: "not yet"}
		}
		return Identity{ID: "b", Cluster: "c"}
	}
	b.Start()
	got := answerNext[raft.AppendEntriesResponse](follower)
	entries := raft.AppendEntriesRequest{Term: 2, PrevLogEntry: 10, Entries: []*raft.Log{{Index: 11}}, LeaderCommitIndex: 20}
	if err := leader.AppendEntries("b", to, &entries, new(raft.AppendEntriesResponse)); err != nil {
		t.Fatal(err)
	}
	if commit := (<-got).(*raft.AppendEntriesRequest).LeaderCommitIndex; commit != 11 {
		t.Errorf("the follower was told to commit up to %d", commit)
	}
}

func TestAVoteSurvivesAStaleConnection(t *testing.T) {
	leader, follower, to, b := raftPair(t)
	b.Start()
	for range 2 {
		answerNext[raft.RequestVoteResponse](follower)
		if err := leader.RequestVote("b", to, new(raft.RequestVoteRequest), new(raft.RequestVoteResponse)); err != nil {
			t.Fatal(err)
		}
		b.mu.Lock()
		for conn := range b.open {
			conn.Close()
		}
		b.mu.Unlock()
	}
}

func TestAnOversizedHelloIsDropped(t *testing.T) {
	m, address := newMux(t, Identity{ID: "a"})
	m.Start()
	_, hostPort := address.Split()
	conn, err := net.Dial("tcp", hostPort)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(time.Minute))
	_, _ = conn.Write(binary.BigEndian.AppendUint32(nil, 1<<31))
	if n, err := conn.Read(make([]byte, 1)); n > 0 || err == nil || strings.Contains(err.Error(), "timeout") {
		t.Errorf("read %d bytes, %v", n, err)
	}
}

// FuzzFrames checks that whatever a peer sends is refused, or read the same
// way after being written again.
func FuzzFrames(f *testing.F) {
	f.Add(codec.Append(nil, (&hello{1, Forward, "c", "a", "b"}).fields))
	f.Add(codec.Append(nil, (&batchFrame{3, [][]byte{{1}, {2, 3}}}).fields))
	f.Add(codec.Append(nil, (&answerFrame{true, []answer{{1, Answered, []byte("ok")}}}).fields))
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, fields := range []func(*codec.Codec){new(hello).fields, new(verdict).fields, new(batchFrame).fields, new(answerFrame).fields} {
			if codec.Read(data, fields) != nil {
				continue
			}
			once := codec.Append(nil, fields)
			if err := codec.Read(once, fields); err != nil || !bytes.Equal(codec.Append(nil, fields), once) {
				t.Errorf("%x does not survive a round trip: %v", data, err)
			}
		}
	})
}
