package store

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/raft"

	"github.com/ticketd/ticketd/fsm"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func tryOpen(dir string, state *fsm.State) (*Store, error) {
	return Open(Config{Dir: dir, State: state, New: func() Identity { return Identity{ID: "n1-new"} }, Halt: func(err error) { panic(err) }})
}

func open(t testing.TB, dir string) *Store {
	t.Helper()
	s, err := tryOpen(dir, nil)
	must(t, err)
	t.Cleanup(s.Close)
	return s
}

// command returns an entry that creates a sequence.
func command(index, term uint64) *raft.Log {
	put := fsm.Encode(&fsm.PutSequence{Name: fmt.Sprint("s", index, strings.Repeat("x", 100)), Start: 1, Step: 1, Max: -1})
	data, _ := fsm.New().Lead(fsm.Holder{}).Propose(fsm.Header{Limits: fsm.DefaultLimits()}, fsm.ParseAll(put))
	return &raft.Log{Index: index, Term: term, Type: raft.LogCommand, Data: data}
}

func stateAt(t testing.TB, index uint64) []byte {
	state := fsm.New()
	_, err := state.Apply(index, command(index, 1).Data)
	must(t, err)
	data, _ := state.Snapshot()
	return data
}

func saveSnapshot(s *Store, index uint64, data []byte) error {
	sink, err := s.Snapshots().Create(1, index, 1, raft.Configuration{Servers: []raft.Server{{ID: "n1-new"}}}, 1, nil)
	if err != nil {
		return err
	}
	if _, err := sink.Write(data); err != nil {
		return err
	}
	return sink.Close()
}

// lived returns the directory of a node that has voted, compacted its log and
// gone on, so that its free pages hold older versions of everything.
func lived(t testing.TB) string {
	dir := t.TempDir()
	s := open(t, dir)
	defer s.Close()
	for index := uint64(1); index <= 40; index++ {
		term := 1 + index/15
		must(t, s.StoreLog(command(index, term)))
		switch index {
		case 20:
			must(t, saveSnapshot(s, 12, stateAt(t, 12)))
			must(t, s.DeleteRange(1, 8))
		case 15, 30, 37, 38:
			// So much that the identity and the vote get a page of their own.
			s.Update(func(i *Identity) { i.Predecessors = append(i.Predecessors, strings.Repeat("p", 300)) })
			s.RaiseTerm(index)
		}
	}
	return dir
}

// contents opens a directory as a node does, and returns all that it would go on from.
func contents(dir string) (string, error) {
	state := fsm.New()
	s, err := tryOpen(dir, state)
	if err != nil {
		return "", err
	}
	defer s.Close()
	identity, _ := json.Marshal(s.Identity())
	snapshot, _ := state.Snapshot()
	all := fmt.Appendf(identity, "%v %x", s.vote, snapshot)
	err = s.Commands(func(entry *raft.Log) error {
		all = append(fmt.Append(all, entry.Index, entry.Term), entry.Data...)
		return nil
	})
	return string(all), err
}

// files are a directory's, by their paths within it.
type files map[string]string

func readFiles(t testing.TB, dir string) files {
	found := files{}
	must(t, fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(filepath.Join(dir, path))
		found[path] = string(data)
		return err
	}))
	return found
}

func (f files) write(t testing.TB, dir string) {
	must(t, os.MkdirAll(filepath.Join(dir, snapshotsName), 0o700))
	for path, data := range f {
		must(t, os.WriteFile(filepath.Join(dir, path), []byte(data), 0o600))
	}
}
