package sim

import (
	"math/rand/v2"
	"net/http"
	"testing"
	"time"

	"github.com/ticketd/ticketd/jepsen/internal/api"
	"github.com/ticketd/ticketd/jepsen/sim/internal/simdisk"
)

// A follower stores an entry while the leader's disk hangs. Then both lose their power, and the
// leader comes back beside the third voter. If the entry had counted, its block would be granted again.
func TestNoGrantRestsOnACopyThatTheLeaderHasYetToSync(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		w := quietWorld(t, 1)
		leader, follower, absent := w.hosts[0], w.hosts[1], w.hosts[2]
		c := w.clients.newClient(100 * time.Millisecond)
		eventually(t, "a block is granted", func() bool { return c.loggedBlock(leader) })
		w.settle()
		absent.end(true)

		leader.setDisk(simdisk.Hung)
		if c.loggedBlock(leader) {
			t.Error("a block was granted that only one disk has")
		}
		if leader.lastCommand() >= follower.lastCommand() {
			t.Errorf("the follower has entry %d, and the leader %d: the writes did not overlap", follower.lastCommand(), leader.lastCommand())
		}
		leader.end(true)
		follower.end(true)

		random := rand.New(rand.NewPCG(1, 1))
		w.repair(leader, random)
		w.repair(absent, random)
		w.requireGrant(t)
		if result := w.lineage.finish(w.schedule); len(result.Findings) > 0 {
			t.Errorf("%+v", result.Findings)
		}
	})
}

func TestASoleVoterGrantsNothingBeforeItsOwnWrite(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		w := quietWorld(t, 1)
		leader, c := w.hosts[0], w.clients.newClient(operatorTimeout)
		for _, h := range w.hosts[1:3] {
			id, _ := h.identity()
			eventually(t, "a voter is removed", func() bool {
				c.send(leader, api.Request{Method: http.MethodDelete, Path: "/v1/nodes/" + id}, nil)
				return countVoters([]*host{h}, w.watch.committedVoters()) == 0
			})
		}
		c = w.clients.newClient(time.Second)
		eventually(t, "a block is granted", func() bool { return c.loggedBlock(leader) })
		leader.setDisk(simdisk.Hung)
		if c.loggedBlock(leader) {
			t.Error("a block was granted that no disk has")
		}
	})
}

func (h *host) lastCommand() uint64 {
	_, disk := h.identity()
	return disk.LastCommand()
}
