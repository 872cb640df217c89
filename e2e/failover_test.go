package e2e

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/ticketd/ticketd/internal/testkit"
)

type grant struct {
	block
	asked, received time.Time
}

// load asks every node for blocks until it is stopped.
type load struct {
	count  atomic.Int64
	cancel context.CancelFunc
	all    sync.WaitGroup
	mu     sync.Mutex
	grants []grant
}

func startLoad(t *testing.T, nodes []*process) *load {
	ctx, cancel := context.WithCancel(t.Context())
	l := &load{cancel: cancel}
	for _, p := range slices.Concat(nodes, nodes) {
		l.all.Go(func() {
			for ctx.Err() == nil {
				g := grant{asked: time.Now()}
				if p.call(ctx, "POST "+blocksPath, &g.block) != nil {
					time.Sleep(10 * time.Millisecond) // its node is down
					continue
				}
				g.received = time.Now()
				l.mu.Lock()
				l.grants = append(l.grants, g)
				l.mu.Unlock()
				l.count.Add(1)
			}
		})
	}
	return l
}

func (l *load) await(t *testing.T, more int64) {
	goal := l.count.Load() + more
	testkit.Eventually(t, func() error {
		if count := l.count.Load(); count < goal {
			return fmt.Errorf("%d grants, not %d", count, goal)
		}
		return nil
	})
}

// check stops the load. No blocks may overlap, and none may lie below one that
// was received before it was asked for.
func (l *load) check(t *testing.T) {
	l.cancel()
	l.all.Wait()
	slices.SortFunc(l.grants, func(a, b grant) int { return cmp.Compare(a.First, b.First) })
	lastAsked := l.grants[0]
	for i, g := range l.grants[1:] {
		if below := l.grants[i]; g.First <= below.Last {
			t.Fatalf("%+v overlaps %+v", g.block, below.block)
		}
		if g.received.Before(lastAsked.asked) {
			t.Fatalf("%+v was granted after %+v", lastAsked.block, g.block)
		}
		if g.asked.After(lastAsked.asked) {
			lastAsked = g
		}
	}
}

func TestLeadersAreKilledUnderLoad(t *testing.T) {
	for _, size := range []int{3, 5} {
		t.Run(fmt.Sprint(size, " nodes"), func(t *testing.T) {
			nodes := startCluster(t, size)
			l := startLoad(t, nodes) // so the first kill comes straight after the sequence was made
			for range 6 {
				leader, _ := roles(nodes)
				_ = leader.stop(syscall.SIGKILL)
				l.await(t, 300)
				leader.start()
				waitReady(leader)
			}
			for _, p := range nodes {
				_ = p.stop(syscall.SIGKILL)
			}
			for _, p := range nodes {
				p.start()
			}
			l.await(t, 300)
			l.check(t)
		})
	}
}

func TestAPausedLeaderWakesUpToASuccessor(t *testing.T) {
	nodes := startCluster(t, 3)
	l := startLoad(t, nodes)
	for range 3 {
		l.await(t, 500) // enough for a reservation
		leader, followers := roles(nodes)
		leader.signal(syscall.SIGSTOP)
		last := followers[1].grantAbove(followers[0].grantAbove(block{}))
		leader.signal(syscall.SIGCONT)
		leader.grantAbove(last)
	}
	l.check(t)
}
