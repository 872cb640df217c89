package gossip

import (
	"testing"

	"github.com/hashicorp/memberlist"
)

func TestANodeThatJoinsAnotherClusterIsNoLongerPresent(t *testing.T) {
	d := newDirectory(Config{Self: Member{ID: "a", Cluster: "ours"}})
	events{directory: d}.NotifyJoin(&memberlist.Node{Meta: []byte(`{"id":"b","boot":1}`)})
	if present := d.Present(); len(present) != 1 {
		t.Fatalf("while it has no cluster: %v", present)
	}
	if d.NotifyAlive(&memberlist.Node{Meta: []byte(`{"id":"b","boot":1,"cluster":"theirs"}`)}) == nil {
		t.Error("it was not refused")
	}
	if present := d.Present(); len(present) != 0 {
		t.Errorf("once it has another: %v", present)
	}
}
