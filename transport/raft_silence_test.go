package transport

import (
	"errors"
	"testing"

	"github.com/hashicorp/raft"
)

func TestALeaderThatMayNotLeadSendsNothing(t *testing.T) {
	for _, request := range []raft.AppendEntriesRequest{{Term: 1}, {Term: 1, PrevLogEntry: 5}} {
		m, sender, _ := newRaft(t, "leader")
		leader := sender.(*raftTransport)
		leader.config.MayLead = func() bool {
			m.Close() // which ends the wait
			return false
		}
		// There is no such follower, so to call it would be another error.
		err := leader.AppendEntries("follower", "", &request, new(raft.AppendEntriesResponse))
		if !errors.Is(err, raft.ErrTransportShutdown) {
			t.Errorf("%+v: %v", request, err)
		}
	}
}
