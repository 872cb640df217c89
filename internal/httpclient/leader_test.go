package httpclient

import (
	"net/http"
	"sync/atomic"
	"testing"
)

func TestRequestsForTheLeaderFindIt(t *testing.T) {
	var leader atomic.Int32 // its number is the term too
	node := func(number int32) *fakeNode {
		return startNode(t, func(w http.ResponseWriter, r *http.Request) {
			if term := leader.Load(); term != number {
				w.Header().Set(forwardedHeader, string('0'+term))
			}
			grant(w, r)
		})
	}
	nodes := []*fakeNode{node(1), node(2), node(3)}
	broken := startNode(t, crash)
	c := newCaller(t, Config{}, nodes[0].url, nodes[1].url, nodes[2].url, broken.url)
	send := func(req Request) {
		t.Helper()
		for range 20 {
			if _, err := c.Do(t.Context(), req); err != nil {
				t.Fatal(err)
			}
		}
	}
	forLeader := repeatable
	forLeader.ForLeader = true

	leader.Store(3)
	if send(repeatable); nodes[0].asked.Load() != 20 {
		t.Error("other requests have left the first node")
	}
	for _, number := range []int32{3, 2, 1} {
		leader.Store(number)
		nodes[number-1].asked.Store(0)
		if send(forLeader); nodes[number-1].asked.Load() < 17 {
			t.Errorf("leader %d got %d of 20 requests", number, nodes[number-1].asked.Load())
		}
	}
	leader.Store(4) // the client cannot use that one
	if send(forLeader); broken.asked.Load() != 1 {
		t.Errorf("the broken node was asked %d times", broken.asked.Load())
	}
}
