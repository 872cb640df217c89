package peers

import "testing"

func TestANodeThatAlwaysLagsStillComparesHashes(t *testing.T) {
	var h Hashes
	all := Members{{ID: "peer"}}
	h.Restart(10, 10)
	h.Compare(all, "peer", Checkpoint{9, 1})
	if h.Differs("peer") {
		t.Error("a checkpoint from before the snapshot was compared")
	}
	for index := uint64(11); index < 3*keptHashes; index++ {
		h.Add(index, uint32(index))
		h.Compare(all, "peer", Checkpoint{index + 3, uint32(index + 3)})
		if h.Differs("peer") || len(h.own) > 2*keptHashes {
			t.Fatalf("at %d, with %d kept, it differs: %v", index, len(h.own), h.Differs("peer"))
		}
	}
	for index := uint64(3 * keptHashes); index < 3*keptHashes+8; index++ {
		h.Add(index, uint32(index))
		h.Compare(all, "peer", Checkpoint{index + 3, 1})
	}
	if !h.Differs("peer") {
		t.Error("the difference was missed")
	}
}

func TestWhatTestimonyProves(t *testing.T) {
	own := Run{Boot: 5, Nonce: 1}
	const startIndex = 100
	for _, c := range []struct {
		about  string
		of     Testimony
		copied bool
		lost   uint64
	}{
		{about: "this run", of: Testimony{Runs: []Run{{Boot: 5, Nonce: 1, Applied: 200}}}},
		{about: "an earlier run", of: Testimony{Runs: []Run{{Boot: 4, Applied: 100}}}},
		{about: "one that had come further", of: Testimony{Runs: []Run{{Boot: 4, Applied: 101}}}, lost: 101},
		{about: "a leader's word", of: Testimony{Lost: 90}, lost: 90},
		{about: "another run of this boot", of: Testimony{Runs: []Run{{Boot: 5, Nonce: 2}}}, copied: true},
		{about: "a later boot", of: Testimony{Runs: []Run{{Boot: 6, Nonce: 1}}}, copied: true},
	} {
		if copied, lost := c.of.Against(own, startIndex); (copied != nil) != c.copied || lost != c.lost {
			t.Errorf("%s: the copy %v, and the lost entry %d", c.about, copied, lost)
		}
	}
}

func TestSkewIsMeasuredAgainstAMajorityOfTheVoters(t *testing.T) {
	all := Members{{ID: "a", Voter: true}, {ID: "b", Voter: true}, {ID: "c", Voter: true}, {ID: "d"}}
	if skew, known := compareClocks(all, map[string]int64{"a": 0, "b": -5000, "c": -5010, "d": 9000}).Skew("a"); skew != 5000 || !known {
		t.Errorf("the odd one is %d ms ahead: %v", skew, known)
	}
	if _, known := compareClocks(all, map[string]int64{"a": 0, "d": 0}).Skew("a"); known {
		t.Error("a nonvoter's clock made a majority")
	}
}
