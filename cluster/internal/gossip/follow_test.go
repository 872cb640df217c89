package gossip

import (
	"context"
	"io"
	"log"
	"net/netip"
	"sync/atomic"
	"testing"

	"github.com/ticketd/ticketd/internal/network"
	"github.com/ticketd/ticketd/internal/testkit"
)

// pod is a network on which the name "pod" stands for whatever address it is told.
type pod struct {
	network.OS
	addr *atomic.Pointer[netip.Addr]
}

func (p pod) LookUp(ctx context.Context, host string) ([]netip.Addr, error) {
	if host == "pod" {
		return []netip.Addr{*p.addr.Load()}, nil
	}
	return p.OS.LookUp(ctx, host)
}

// A memberlist that was shut down still ends its joins, and its timers still declare nodes dead.
func TestAfterAMoveTheOldMemberlistIsNotHeard(t *testing.T) {
	host, names := testkit.Host(), pod{addr: new(atomic.Pointer[netip.Addr])}
	names.addr.Store(new(netip.MustParseAddr(testkit.Host())))
	start := func(id, advertise string) *Gossip {
		g, err := Start(Config{Network: names, Bind: host + ":0", Advertise: advertise, Self: Member{ID: id}, Logger: log.New(io.Discard, "", 0)})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(g.Close)
		return g
	}
	g, peer := start("a", "pod"), start("b", host)
	old := g.list.Load()
	names.addr.Store(new(netip.MustParseAddr(host)))
	testkit.Eventually(t, func() error {
		if list := g.list.Load(); list == nil || list == old {
			return io.ErrNoProgress
		}
		return nil
	})

	if _, err := old.Join([]string{peer.Addr()}); err != nil {
		t.Fatal(err)
	}
	if present := g.Present(); len(present) != 1 {
		t.Errorf("it takes %v to be present, on the word of a memberlist that will never report again", present)
	}
}
