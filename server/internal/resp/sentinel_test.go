package resp

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ticketd/ticketd/cluster"
	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/problem"
	"github.com/ticketd/ticketd/internal/testkit"
	"github.com/ticketd/ticketd/server/internal/service"
)

const n1, n2, n3 = "10.0.0.1:7403", "10.0.0.2:7403", "[fd00::3]:7403"

// fakeNodes is the cluster as n1 sees it.
type fakeNodes struct {
	mu      sync.Mutex
	nodes   cluster.RedisNodes
	changed chan struct{}
}

func newNodes() *fakeNodes {
	return &fakeNodes{nodes: cluster.RedisNodes{Leader: n2, Self: n1, Others: []string{n2, n3}}, changed: make(chan struct{})}
}

func (f *fakeNodes) RedisNodes() (cluster.RedisNodes, <-chan struct{}) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.nodes, f.changed
}

func (f *fakeNodes) set(leader, self string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	close(f.changed)
	f.nodes.Leader, f.nodes.Self, f.changed = leader, self, make(chan struct{})
}

func TestSentinelNamesTheLeaderOrElseANodeThatServes(t *testing.T) {
	nodes := newNodes()
	p := dial(t, start(t, Config{Nodes: nodes, SentinelName: "ids", Service: needsSecret(t)}))
	const ask = "SENTINEL get-master-addr-by-name ids"
	p.talk("PING", "+PONG", ask, "*2 10.0.0.2 7403", "INCR orders", "-NOAUTH …",
		"SENTINEL masters", "*1 *20 name ids ip 10.0.0.2 port 7403 …", "SENTINEL MASTER ids", "*20 name ids ip 10.0.0.2 port 7403 …",
		"SENTINEL sentinels ids", "*2 *10 name 10.0.0.2:7403 ip 10.0.0.2 …", "SENTINEL replicas ids", "*0", "SENTINEL slaves ids", "*0",
		"SENTINEL get-master-addr-by-name ticketd", "*-1", "SENTINEL master ticketd",
		"-ERR No such master with that name…", "SENTINEL failover ids", "-FAILED invalid: …",
		"HELLO 3", "%7 …", "SENTINEL masters", "*1 %10 name ids …", "SENTINEL get-master-addr-by-name ticketd", "_")
	nodes.set("", n1)
	p.talk(ask, "*2 10.0.0.1 7403")
	nodes.set("", "")
	p.talk(ask, "*2 10.0.0.2 7403")
}

// Each wait would keep a connection that has no token open, and hold up a shutdown.
func TestTheLeaderHoldsBackAPipelineOfQuestionsOnlyOnce(t *testing.T) {
	const questions = 400
	nodes := newNodes()
	nodes.set(n1, n1)
	p, began := dial(t, start(t, Config{Nodes: nodes})), time.Now()
	p.send(strings.Repeat(encode("SENTINEL get-master-addr-by-name ticketd"), questions))
	for range questions {
		p.expect("*2 10.0.0.1 7403")
	}
	if took := time.Since(began); took < leaderLag || took >= questions*leaderLag {
		t.Errorf("the answers took %v", took)
	}
}

func TestSubscribersHearOfEachNewMaster(t *testing.T) {
	nodes := newNodes()
	// A subscriber outlasts both time-outs, since it hears of the last master a second later.
	server := start(t, Config{Nodes: nodes, Service: needsSecret(t), IdleTimeout: 900 * time.Millisecond, StallTimeout: 900 * time.Millisecond})
	old := dial(t, server)
	old.talk("SUBSCRIBE +switch-master", "*3 subscribe +switch-master :1", "PING",
		"*2 pong ", "GET orders", "-FAILED invalid: a subscriber cannot…")
	modern := dial(t, server)
	modern.talk("HELLO 3", "%7 …", "PSUBSCRIBE [-+]slave", ">3 psubscribe [-+]slave :1", "PING", "+PONG")

	nodes.set(n3, n1)
	old.expect("*3 message +switch-master ticketd 10.0.0.2 7403 fd00::3 7403")
	modern.expect(">4 pmessage [-+]slave +slave slave 10.0.0.2:7403 10.0.0.2 7403 @ ticketd fd00::3 7403")
	lost := time.Now()
	nodes.set("", n1)
	old.expect("*3 message +switch-master ticketd fd00::3 7403 10.0.0.1 7403")
	if waited := time.Since(lost); waited < electionGrace/2 {
		t.Errorf("the node announced itself after only %v without a leader", waited)
	}
	old.talk("UNSUBSCRIBE", "*3 unsubscribe +switch-master :0")
	old.expectClosed() // it has not logged in
}

func TestANodeThatIsCutOffSendsItsClientsToTheOthersInTurn(t *testing.T) {
	nodes := newNodes()
	nodes.nodes = cluster.RedisNodes{Self: n1, Lost: []string{n2, n3}}
	p := dial(t, start(t, Config{Nodes: nodes, CutOffAfter: 200 * time.Millisecond}))
	for _, want := range []string{"*2 10.0.0.2 7403", "*2 fd00::3 7403"} {
		testkit.Eventually(t, func() error {
			p.send(encode("SENTINEL get-master-addr-by-name ticketd"))
			if got := p.reply(); got != want {
				return fmt.Errorf("it names %q, not %q", got, want)
			}
			return nil
		})
	}
	dial(t, start(t, Config{Nodes: nodes})).talk("SENTINEL get-master-addr-by-name ticketd", "*2 10.0.0.1 7403")
}

func TestAClientThatFindsNoLeaderIsDisconnectedIfTheSentinelNamesAnotherNode(t *testing.T) {
	const refusal = "-TRYAGAIN no_quorum: no"
	for name, test := range map[string]struct {
		nodes   cluster.RedisNodes
		closing bool
	}{
		"cut off":            {cluster.RedisNodes{Self: n1, Lost: []string{n2, n3}}, true},
		"removed":            {cluster.RedisNodes{Others: []string{n2, n3}}, true},
		"in an election":     {cluster.RedisNodes{Self: n1, Others: []string{n2, n3}}, false},
		"with no other node": {cluster.RedisNodes{Self: n1}, false},
	} {
		t.Run(name, func(t *testing.T) {
			nodes := newNodes()
			nodes.nodes = test.nodes
			log := logOf(func(context.Context, fsm.Command) error { return problem.New(problem.NoQuorum, "no") })
			p := dial(t, start(t, Config{Nodes: nodes, Service: log.Serve(t, service.Config{}), CutOffAfter: time.Nanosecond}))
			p.talk("DECR orders", "-FAILED invalid: …", "PING", "+PONG")
			p.send(encode("INCR orders", "GET orders"))
			p.expect(refusal, refusal)
			if test.closing {
				p.expectClosed()
			} else {
				p.talk("INCR orders", refusal)
			}
		})
	}
}

func TestSubscribersWithoutATokenLeaveRoomForOthers(t *testing.T) {
	server := start(t, Config{Service: needsSecret(t), MaxConns: 3})
	first, second := dial(t, server), dial(t, server)
	first.talk("SUBSCRIBE a", "*3 subscribe a :1", "SUBSCRIBE "+strings.Repeat("b ", maxSubscriptions), "-FAILED too_large: …")
	second.talk("SUBSCRIBE a", "-NOAUTH …")
	dial(t, server).talk("AUTH secret", "+OK", "SUBSCRIBE a", "*3 subscribe a :1")
	first.talk("UNSUBSCRIBE a", "*3 unsubscribe a :0")
	second.talk("SUBSCRIBE a", "*3 subscribe a :1")
}
