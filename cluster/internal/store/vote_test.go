package store

import (
	"strings"
	"testing"
	"testing/synctest"

	"github.com/hashicorp/raft"
)

func openForVotes(t *testing.T, dir string, halt func(error)) *Store {
	s, err := Open(Config{Dir: dir, New: func() Identity { return Identity{ID: "n1-1"} }, Halt: halt})
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestACrashCannotSplitAVote(t *testing.T) {
	dir := t.TempDir()
	s := openForVotes(t, dir, nil)
	for _, err := range []error{
		s.SetUint64([]byte(voteTermKey), 4), s.Set([]byte(voteCandidateKey), []byte("a")),
		s.SetUint64([]byte(currentTermKey), 5), s.SetUint64([]byte(voteTermKey), 5), // and no candidate
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	s.Close()

	s = openForVotes(t, dir, nil)
	defer s.Close()
	if v := s.vote; v.currentTerm != 5 || v.term != 4 || string(v.candidate) != "a" {
		t.Errorf("the vote is %+v", v)
	}
}

func TestAFailedWriteHaltsTheNode(t *testing.T) {
	var halted error
	s := openForVotes(t, t.TempDir(), func(err error) { halted = err })
	s.Close()
	_ = s.StoreLog(&raft.Log{Index: 1})
	if halted == nil || !strings.Contains(halted.Error(), boltName) {
		t.Errorf("halted with %v", halted)
	}
}

func TestAHungWriteHaltsTheNode(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		halted := make(chan error, 1)
		s := &Store{config: Config{Halt: func(err error) { halted <- err }}}
		s.write(func() error {
			if err := <-halted; !strings.Contains(err.Error(), "has hung") {
				t.Errorf("halted with %v", err)
			}
			return nil
		})
	})
}
