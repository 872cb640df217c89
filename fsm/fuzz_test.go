package fsm

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ticketd/ticketd/internal/codec"
	"github.com/ticketd/ticketd/internal/problem"
)

// scenarioStates returns the state at the end of each scenario.
func scenarioStates(t fataler) (snapshots [][]byte) {
	files, _ := filepath.Glob("testdata/*.txt")
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatalf("%v", err)
		}
		m := newMachine(t)
		for line := range strings.SplitSeq(string(text), "\n") {
			if input, _, ok := strings.Cut(line, " ->"); ok && line[0] != '#' {
				m.runStep(input)
			}
		}
		data, _ := m.state.Snapshot()
		snapshots = append(snapshots, data)
	}
	return snapshots
}

// No command may panic, or leave a state that cannot be saved and read again.
func FuzzCommand(f *testing.F) {
	snapshots := scenarioStates(f)
	for i := range snapshots {
		for _, command := range commands {
			f.Add(uint(i), Encode(command.create()))
		}
		f.Add(uint(i), Encode(&RaiseFormat{To: NewestFormat}))
		f.Add(uint(i), Encode(&IfUnchanged{Change: &Retire{Kind: Sequences, Name: "s"}}))
		f.Add(uint(i), Encode(&Grant{Name: "chat", Partition: "a", Key: "k", Size: 1}))
		f.Add(uint(i), Encode(&PutSequence{Name: "s", Start: 1, Step: 1, Max: -1}))
		f.Add(uint(i), Encode(&reserve{name: "s", cursor: 5, ahead: 9}))
	}
	f.Fuzz(func(t *testing.T, which uint, request []byte) {
		m := newMachine(t)
		snapshot := snapshots[which%uint(len(snapshots))]
		if err := errors.Join(m.state.Restore(snapshot), m.replica.Restore(snapshot)); err != nil {
			t.Fatal(err)
		}
		m.index = m.state.Index()
		m.elect()
		for range 2 {
			if _, ok := m.leader.Serve(Parse(request), m.header.NowMS); !ok {
				data, applied := m.leader.Propose(m.header, ParseAll(request))
				applied(m.commit(data))
			}
		}
		m.restart()
	})
}

func FuzzSnapshot(f *testing.F) {
	for _, snapshot := range scenarioStates(f) {
		f.Add(snapshot)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		s := New()
		if s.Restore(data) != nil {
			return
		}
		s.Usages(1798189200000)
		first, _ := s.Snapshot()
		if err := s.Restore(first); err != nil {
			t.Fatal(err)
		}
		if second, _ := s.Snapshot(); !bytes.Equal(first, second) {
			t.Fatal("a snapshot changed on its way through Restore")
		}
	})
}

func TestWhatANewerVersionWroteIsNeverSkipped(t *testing.T) {
	m := newMachine(t)
	put := Encode(&PutSequence{Name: "s", Start: 1, Step: 1, Max: -1})
	unknownCommand := codec.Append(nil, (&entry{format: FirstFormat, Header: m.header, requests: [][]byte{put, {255}}}).fields)
	newerEntry := codec.Append(nil, (&entry{format: NewestFormat + 1, Header: m.header, requests: [][]byte{put}}).fields)
	newerRequest := codec.Append(nil, (&entry{format: FirstFormat, requests: [][]byte{put, {formatMark, byte(NewestFormat + 1), 2}}}).fields)
	newerCluster := codec.Append(nil, (&entry{format: FirstFormat, requests: [][]byte{put, Encode(&RaiseFormat{To: NewestFormat + 1})}}).fields)
	for _, data := range [][]byte{unknownCommand, newerEntry, newerRequest, newerCluster} {
		if _, err := m.state.Apply(1, data); !errors.Is(err, ErrNewer) || m.state.totals.generators != 0 {
			t.Errorf("Apply gave %v and made %d generators", err, m.state.totals.generators)
		}
	}
	snapshot, _ := m.state.Snapshot()
	snapshot[0] = byte(NewestFormat + 1)
	if err := m.state.Restore(snapshot); !errors.Is(err, ErrNewer) {
		t.Errorf("Restore gave %v", err)
	}
	if result, ok := m.leader.Serve(Parse([]byte{255}), 0); !ok || !problem.Is(ReadResult(nil, result), problem.Invalid) {
		t.Error("the leader would put an unknown command in the log")
	}
}
