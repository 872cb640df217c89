package faults

import (
	"context"
	"errors"
	"math/rand/v2"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/ticketd/ticketd/jepsen/internal/hosts"
	"github.com/ticketd/ticketd/jepsen/internal/nodes"
)

// firewall is a host that runs nothing, and counts the tables that scripts would leave on it.
type firewall struct {
	hosts.Host
	tables int
	broken bool // deleting fails
}

func (f *firewall) Command(script string) *exec.Cmd {
	if f.broken && strings.Contains(script, "nft delete table") {
		return exec.Command("false")
	}
	f.tables += strings.Count(script, "nft -f") - strings.Count(script, "nft delete table")
	return exec.Command("true")
}

func TestARoundThatIsCutShortLeavesNoRules(t *testing.T) {
	for name, c := range map[string]struct {
		strikeErr error
		broken    bool
	}{
		"interrupted":          {strikeErr: context.Canceled},
		"one host cannot heal": {broken: true},
	} {
		t.Run(name, func(t *testing.T) {
			sound, other := &firewall{}, &firewall{broken: c.broken}
			restarted := false
			fault := Fault{Name: "cut", Weight: 1, strike: func(b *blow) error {
				b.onHeal(func() error { restarted = true; return nil })
				return errors.Join(b.sever(cut{{Host: sound}: nil}, 100), b.sever(cut{{Host: other}: nil}, 100), c.strikeErr)
			}}
			nemesis := &Nemesis{Cluster: &nodes.Cluster{}, Rand: rand.New(rand.NewPCG(1, 1)), Now: func() time.Duration { return 0 }}
			if err := nemesis.Round(t.Context(), []Fault{fault}); err == nil {
				t.Error("the round did not fail")
			}
			if sound.tables != 0 || !c.broken && other.tables != 0 {
				t.Errorf("the hosts are left with %d and %d tables", sound.tables, other.tables)
			}
			if restarted {
				t.Error("the nodes of a run that is over were healed")
			}
		})
	}
}
