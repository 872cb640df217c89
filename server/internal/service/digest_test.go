package service

import (
	"crypto/sha256"
	"testing"

	"github.com/ticketd/ticketd/fsm"
)

func TestADigestIsSharedUntilTheStateMovesOn(t *testing.T) {
	var d digests
	state := fsm.New()
	for index := range uint64(3) {
		snapshot, _ := state.Snapshot()
		if sum, at, err := d.of(state); sum != sha256.Sum256(snapshot) || at != index || err != nil {
			t.Errorf("at index %d, the digest is %x at %d: %v", index, sum, at, err)
		}
		if allocations := testing.AllocsPerRun(10, func() { _, _, _ = d.of(state) }); allocations > 0 {
			t.Error("the same state was hashed again")
		}
		entry, _ := state.Lead(fsm.Holder{}).Propose(fsm.Header{}, nil)
		if _, err := state.Apply(index+1, entry); err != nil {
			t.Fatal(err)
		}
	}
}
