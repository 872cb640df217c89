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
	r.until("the leader has compared its clock", func() bool { return r.knowsAllClocks(leader) })
	fast.Store(r.configs[leader].Name)
	r.do(leader, &fsm.Advance{Name: "s", Past: 1 << 50}) // which needs a record

	// A restore starts snowflakes after the last record's time, which makes up for a slow clock of its own.
	records := s.read(t).Records
	if off := time.Since(time.UnixMilli(records[len(records)-1].NowMS)).Abs(); off > time.Minute {
		t.Errorf("the last record's time is off by %v", off)
	}
}
