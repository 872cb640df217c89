package consensus

import (
	"errors"
	"testing"

	"github.com/hashicorp/raft"

	"github.com/ticketd/ticketd/fsm"
)

type failingSink struct {
	raft.SnapshotSink
	write, close error
	cancelled    bool
}

func (s *failingSink) Write(p []byte) (int, error) { return len(p), s.write }
func (s *failingSink) Close() error                { return s.close }
func (s *failingSink) Cancel() error               { s.cancelled = true; return nil }

func TestASnapshotThatWasNotWrittenIsAnError(t *testing.T) {
	full := errors.New("disk full")
	m := &machine{state: fsm.New()}
	persist := func(sink raft.SnapshotSink) error {
		s, _ := m.Snapshot()
		defer s.Release()
		return s.Persist(sink)
	}
	if err := persist(&failingSink{close: full}); !errors.Is(err, full) {
		t.Errorf("a failed Close gave %v", err)
	}
	if sink := (&failingSink{write: full}); !errors.Is(persist(sink), full) || !sink.cancelled {
		t.Error("a failed Write was not reported and cancelled")
	}
}

func TestAnUnreadableEntryHaltsTheNode(t *testing.T) {
	var halted error
	m := &machine{state: fsm.New(), halt: func(err error) { halted = err }, formatSeen: func(fsm.Format) {}}
	m.Apply(&raft.Log{Index: 7, Data: []byte{200}})
	if !errors.Is(halted, fsm.ErrNewer) {
		t.Errorf("halted with %v", halted)
	}
}
