package cluster

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/ticketd/ticketd/fsm"
)

func TestALeaderWithAFastClockDoesNotPutOffSnowflakesAfterARestore(t *testing.T) {
	s := newShelf(t)
	var fast atomic.Value // the name of the node whose clock is a year ahead
	r := startRig(t, s.option, func(c *Config) {
		name := c.Name
		c.Now = func() time.Time {
			if fast.Load() == name {
				return time.Now().AddDate(1, 0, 0)
			}
			return time.Now()
		}
	})
	leader, _ := r.roles()
	r.until("the leader has compared its clock", func() bool { return len(r.nodes[leader].health.clocks().aheadMS) == len(r.nodes) })
	fast.Store(r.configs[leader].Name)
	r.do(leader, &fsm.Advance{Name: "s", Past: 1 << 50}) // which needs a record

	wait := time.Until(time.UnixMilli(s.read(t).Skip(fsm.Snowflakes, time.Now()).NowMS))
	if wait > time.Minute {
		t.Errorf("after a restore, snowflakes would wait for %v", wait)
	}
	// The record must still make up for a restoring machine whose clock is behind.
	if start := time.UnixMilli(s.read(t).Skip(fsm.Snowflakes, time.Now().AddDate(-1, 0, 0)).NowMS); time.Since(start) > time.Minute {
		t.Errorf("restored on a slow clock, snowflakes would start at %v", start)
	}
}
