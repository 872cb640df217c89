package cluster

import (
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ticketd/ticketd/cluster/internal/store"
	"github.com/ticketd/ticketd/internal/problem"
)

// disks delays the writes of three nodes.
type disks struct {
	delays [3]atomic.Int64
	free   func() // ends every delay, for good
}

const hung = time.Hour

// startOnDisks returns a cluster whose disks work again when the test ends.
func startOnDisks(t *testing.T, options ...func(*Config)) (*rig, *disks) {
	freed := make(chan struct{})
	d := &disks{free: sync.OnceFunc(func() { close(freed) })}
	r := startRig(t, append(options, func(c *Config) {
		delay := &d.delays[c.Name[1]-'1']
		c.Events.Wrote = func(time.Duration) {
			select {
			case <-time.After(time.Duration(delay.Load())):
			case <-freed:
			}
		}
	})...)
	t.Cleanup(d.free)
	return r, d
}

func (d *disks) delay(i int, by time.Duration) { d.delays[i].Store(int64(by)) }

func TestTheLeadIsNotOfferedToAFollowerWithAHungDisk(t *testing.T) {
	r, disks := startOnDisks(t, func(c *Config) { c.ElectionTimeout = 2 * time.Second })
	leader, followers := r.roles()
	sick, well := followers[0], followers[1]
	disks.delay(sick, hung)
	r.grant(leader)
	r.grant(leader)

	_, err := r.nodes[leader].Transfer(t.Context(), r.configs[sick].Name)
	if !problem.Is(err, problem.Conflict) || !strings.Contains(err.Error(), "cannot lead") {
		t.Errorf("the transfer gave %v", err)
	}
	r.nodes[sick].mux.Close() // as when it halts
	r.grantsWithin(well, 5*time.Second)

	// With no name given, the other follower takes over.
	if o, err := r.nodes[leader].Transfer(t.Context(), ""); err != nil || o.Leader != r.configs[well].Name {
		t.Errorf("the leader is %q: %v", o.Leader, err)
	}
}

func TestALeaderWithABadDiskHandsOver(t *testing.T) {
	for name, delay := range map[string]time.Duration{"slow": time.Second, "hung": hung} {
		t.Run(name, func(t *testing.T) {
			r, disks := startOnDisks(t, func(c *Config) { c.ElectionTimeout = time.Second })
			leader, followers := r.roles()
			disks.delay(leader, delay)
			last := r.grant(followers[0])
			r.until("another node leads", func() bool {
				last = r.grantAbove(followers[0], last)
				return r.nodes[followers[0]].raft.LeaderID() != r.nodes[leader].id
			})
		})
	}
}

func TestALeaderStaysIfEveryDiskIsSlow(t *testing.T) {
	r, disks := startOnDisks(t, func(c *Config) { c.ElectionTimeout = 2 * time.Second })
	leader, _ := r.roles()
	term := r.nodes[leader].raft.CurrentTerm()
	// A follower hears no heartbeat while it writes, and a few writes in a row must fit in the time-out.
	for i := range 3 {
		disks.delay(i, 450*time.Millisecond)
	}
	disks.delay(leader, 1100*time.Millisecond)
	for range 5 {
		r.grant(leader)
	}
	if !r.nodes[leader].raft.Leads(term) {
		t.Error("it has handed over")
	}
}

// In a quiet cluster a hung disk shows only when its node stands for election.
func TestAHandOverTurnsToTheNextTarget(t *testing.T) {
	r, disks := startOnDisks(t, calm)
	leader, followers := r.roles()
	r.nodes[leader].Settle(t.Context())
	disks.delay(followers[0], hung)
	if o, err := r.nodes[leader].Transfer(t.Context(), ""); err != nil || o.Leader != r.configs[followers[1]].Name {
		t.Errorf("the leader is %q: %v", o.Leader, err)
	}
}

func TestALeaderWithAHungDiskHandsOverThoughItHasNewsToStore(t *testing.T) {
	r, disks := startOnDisks(t, func(c *Config) { c.ElectionTimeout = time.Second })
	leader, followers := r.roles()
	r.ready()
	n := r.nodes[followers[0]]
	disks.delay(leader, hung)
	for _, i := range followers {
		r.nodes[i].store.Update(func(i *store.Identity) { i.Predecessors = []string{"news"} })
	}
	r.until("another node leads", func() bool { return n.raft.LeaderID() != "" && n.raft.LeaderID() != r.nodes[leader].id })
	r.grant(followers[0])
}
