package store

import (
	"errors"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"

	"github.com/hashicorp/raft"

	"github.com/ticketd/ticketd/internal/disk"
)

// gatedDB makes each write of entries wait for its outcome, until the channel is closed.
type gatedDB struct {
	disk.DB[raft.Log]
	outcomes chan error
}

func (db gatedDB) StoreLogs(entries []*raft.Log) error {
	if err := <-db.outcomes; err != nil {
		return err
	}
	return db.DB.StoreLogs(entries)
}

// gated returns a store whose entry 1 is on the disk, and the gate of its later writes.
func gated(t *testing.T) (*Store, chan error) {
	s, outcomes := open(t, t.TempDir()), make(chan error)
	must(t, s.StoreLog(command(1, 1)))
	s.bolt = gatedDB{s.bolt, outcomes}
	return s, outcomes
}

func leading() bool { return true }

// begin runs a call beside the test. The channel is closed when it returns.
func begin(call func()) <-chan struct{} {
	returned := make(chan struct{})
	go func() {
		call()
		close(returned)
	}()
	return returned
}

// isClosed first lets every goroutine of the bubble run as far as it can.
func isClosed(channel <-chan struct{}) bool {
	synctest.Wait()
	select {
	case <-channel:
		return true
	default:
		return false
	}
}

func TestALeadersEntryCanBeSentWhileItIsWritten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, outcomes := gated(t)
		log := NewCache(s.Overlapping(leading))
		must(t, log.StoreLog(command(2, 1)))
		must(t, log.GetLog(2, new(raft.Log)))
		if isClosed(s.Synced(2)) || !isClosed(s.Synced(1)) {
			t.Error("entry 1 is on the disk and entry 2 is not, but Synced says otherwise")
		}
		close(outcomes)
		<-s.Synced(2)
		must(t, s.GetLog(2, new(raft.Log)))
	})
}

func TestAllElseWaitsForAPendingWrite(t *testing.T) {
	for name, call := range map[string]func(*Store, raft.LogStore) error{
		"a later term":       func(s *Store, _ raft.LogStore) error { return s.SetUint64([]byte(currentTermKey), 2) },
		"the next entry":     func(_ *Store, log raft.LogStore) error { return log.StoreLogs([]*raft.Log{command(3, 1)}) },
		"a truncation":       func(_ *Store, log raft.LogStore) error { return log.DeleteRange(2, 2) },
		"a read of the disk": func(_ *Store, log raft.LogStore) error { return log.GetLog(2, new(raft.Log)) },
		"the end": func(s *Store, _ raft.LogStore) error {
			s.Close()
			return nil
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s, outcomes := gated(t)
				log := s.Overlapping(leading)
				must(t, log.StoreLogs([]*raft.Log{command(2, 1)}))
				var err error
				returned := begin(func() { err = call(s, log) })
				if isClosed(returned) {
					t.Error("it did not wait")
				}
				close(outcomes)
				<-returned
				must(t, err)
			})
		})
	}
}

func TestOnlyALeaderOfOthersReturnsBeforeItsWriteAndNeverForAChangeOfMembers(t *testing.T) {
	for kind, leadsOthers := range map[raft.LogType]bool{raft.LogCommand: false, raft.LogConfiguration: true, raft.LogNoop: true} {
		synctest.Test(t, func(t *testing.T) {
			s, outcomes := gated(t)
			log := s.Overlapping(func() bool { return leadsOthers })
			returned := begin(func() { _ = log.StoreLogs([]*raft.Log{{Index: 2, Term: 1, Type: kind}}) })
			if isClosed(returned) {
				t.Errorf("the write of a %v did not wait for the disk", kind)
			}
			close(outcomes)
			<-returned
		})
	}
}

func TestAPendingWriteThatFailsOrHangsHaltsTheNodeAndIsNeverSynced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, outcomes := gated(t)
		halted := make(chan error)
		s.config.Halt = func(err error) {
			halted <- err
			runtime.Goexit()
		}
		must(t, s.Overlapping(leading).StoreLogs([]*raft.Log{command(2, 1)}))
		if err := <-halted; !strings.Contains(err.Error(), "has hung") {
			t.Errorf("a hung write halted it with %v", err)
		}
		outcomes <- syscall.ENOSPC
		if err := <-halted; !errors.Is(err, syscall.ENOSPC) {
			t.Errorf("a full disk halted it with %v", err)
		}
		if isClosed(s.Synced(2)) {
			t.Error("the entry counts as synced")
		}
	})
}
