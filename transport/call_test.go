package transport

import (
	"context"
	"errors"
	"net"
	"sync/atomic"
	"testing"
	"time"
)

// A distant peer's first answer comes too late, because connecting has used up most of the time.
func TestACallThatIsGivenUpLeavesItsConnectionForTheNext(t *testing.T) {
	own, _ := newMux(t, Identity{ID: "a", Cluster: "c"})
	peer, address := newMux(t, Identity{ID: "b", Cluster: "c"})
	var dials atomic.Int32
	dial := own.config.Dial
	own.config.Dial = func(ctx context.Context, hostPort string) (net.Conn, error) {
		dials.Add(1)
		return dial(ctx, hostPort)
	}
	ctx, giveUp := context.WithCancel(t.Context())
	givenUp := make(chan struct{})
	peer.HandleCalls(Control, func(_ string, request []byte) []byte {
		giveUp()
		<-givenUp
		return request
	})
	peer.Start()
	caller := own.Caller(Control)
	_, err := caller.Call(ctx, address, []byte("first"), time.Minute)
	close(givenUp)
	if !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	for start := time.Now(); !caller.keeps("b"); time.Sleep(time.Millisecond) {
		if time.Since(start) > time.Minute {
			t.Fatal("the connection is not kept")
		}
	}
	reply, err := caller.Call(t.Context(), address, []byte("second"), time.Minute)
	if string(reply) != "second" || dials.Load() != 1 {
		t.Errorf("%q, %v, after %d dials", reply, err, dials.Load())
	}
}

func (c *Caller) keeps(id string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.idle[id]) > 0
}

func TestAPeersDistanceIsEstimatedAtOnceAndOutlastsASilence(t *testing.T) {
	caller := new(Mux).Caller(Control)
	for answers := 1; answers <= leastAnswers; answers++ {
		caller.noteAnswer("b", time.Second)
		if took, known := caller.RoundTrip("b"); took != time.Second || known != (answers == leastAnswers) {
			t.Errorf("after %d answers: %v, %v", answers, took, known)
		}
	}
	caller.noteSilence("b")
	if _, known := caller.RoundTrip("b"); known {
		t.Error("a silent peer has a distance")
	}
	caller.noteAnswer("b", 2*time.Second)
	if took, known := caller.RoundTrip("b"); took != time.Second || !known {
		t.Error(took, known)
	}
}
