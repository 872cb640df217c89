package cluster

import (
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/problem"
)

func TestOneWildClockStopsLeasesOnlyIfItIsTheLeaders(t *testing.T) {
	var wild atomic.Value // the name of the node whose clock is an hour ahead
	r := startRig(t, calm, func(c *Config) {
		name := c.Name
		c.Now = func() time.Time {
			if wild.Load() == name {
				return time.Now().Add(time.Hour)
			}
			return time.Now()
		}
	})
	r.do(0, &fsm.PutSnowflake{Name: "s", Definition: fsm.SnowflakeDefinition{Bits: "time:41,worker:10,sequence:12", EpochMS: 1735689600000, TickMS: 1, MaxTTLMS: 1000}})
	leader, followers := r.roles()
	n := r.nodes[leader]

	wild.Store(r.configs[followers[0]].Name)
	r.until("the leader has read the wild clock", func() bool { return skewOf(n, r.nodes[followers[0]].id) > fsm.MaxSkewMS })
	r.do(leader, &fsm.TakeLease{Name: "s", Nonce: "first"})

	wild.Store("")
	r.until("the leader has read the mended clock", func() bool { return skewOf(n, r.nodes[followers[0]].id) < fsm.MaxSkewMS })
	wild.Store(r.configs[leader].Name)
	if err := n.Do(t.Context(), &fsm.TakeLease{Name: "s", Nonce: "second"}); !problem.Is(err, problem.ClockSkew) {
		t.Errorf("a leader that is an hour ahead answers %v", err)
	}
}

// skewOf returns how far a node takes another's clock to be ahead.
func skewOf(n *Node, id string) int64 {
	ms, _ := n.peers.Clocks().Skew(id)
	return ms
}

func (r *rig) knowsAllClocks(i int) bool {
	clocks := r.nodes[i].peers.Clocks()
	return !slices.ContainsFunc(r.nodes, func(n *Node) bool {
		_, known := clocks.Skew(n.id)
		return !known
	})
}
