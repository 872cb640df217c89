package fsm

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/ticketd/ticketd/internal/problem"
)

type fataler interface {
	Helper()
	Fatalf(format string, args ...any)
}

// A machine drives a state as a leader does, and a replica beside it.
type machine struct {
	t       fataler
	state   *State
	replica *State
	leader  *Leader
	header  Header
	index   uint64
	term    uint64
	shelf   shelf
	held    *Held // the last result, if it would have waited for the journal
}

func newMachine(t fataler) *machine {
	m := &machine{t: t, state: New(), replica: New()}
	m.header = Header{NowMS: 1798189200000, SkewKnown: true, Limits: DefaultLimits()}
	m.elect()
	return m
}

// newMachineOfAnyFormat is for a property that holds in every format.
func newMachineOfAnyFormat(t *rapid.T) *machine {
	m := newMachine(t)
	m.must(&RaiseFormat{To: Format(rapid.ByteRange(byte(FirstFormat), byte(NewestFormat)).Draw(t, "format"))})
	return m
}

// elect starts a new term.
func (m *machine) elect() {
	m.term++
	m.leader = m.state.Lead(Holder{Term: m.term, Nonce: 7})
}

// do runs a command and fills in its reply.
func (m *machine) do(cmd Command) error {
	m.t.Helper()
	request, err := m.state.Format().Encode(cmd)
	if err != nil {
		return err
	}
	result, ok := m.leader.Serve(Parse(request), m.header.NowMS)
	if !ok {
		data, applied := m.leader.Propose(m.header, ParseAll(request))
		result = applied(m.commit(data))[0]
	}
	if m.held = nil; IsHeld(result) {
		m.held = new(ReadHeld(result))
		result = m.held.Result()
	}
	return ReadResult(cmd, result)
}

func (m *machine) must(cmd Command) {
	m.t.Helper()
	if err := m.do(cmd); err != nil {
		m.t.Fatalf("%T: %v", cmd, err)
	}
}

func (m *machine) commit(data []byte) [][]byte {
	m.t.Helper()
	m.index++
	results, err := m.state.Apply(m.index, data)
	if err == nil {
		_, err = m.replica.Apply(m.index, data)
	}
	if err != nil {
		m.t.Fatalf("apply: %v", err)
	}
	return results
}

// restart passes the state through a snapshot, and checks that it still equals
// the replica, which never has.
func (m *machine) restart() {
	m.t.Helper()
	data, _ := m.state.Snapshot()
	m.state = New()
	if err := m.state.Restore(data); err != nil {
		m.t.Fatalf("restore: %v", err)
	}
	got, _ := m.state.Snapshot()
	if want, _ := m.replica.Snapshot(); !bytes.Equal(got, want) {
		m.t.Fatalf("the restored state differs from the replica")
	}
	m.elect()
}

// skip does what a restore does.
func (m *machine) skip(count uint64) []Skipped {
	skip := func(Kind, string) Skip { return Skip{Count: count, NowMS: m.header.NowMS} }
	m.replica.SkipAll(skip)
	report := m.state.SkipAll(skip)
	m.restart()
	return report
}

var update = flag.Bool("update", false, "rewrite the expected output in testdata")

var fullSize = flag.Bool("full-size", false, "run the long tests at their full size")

// A step is one line of a scenario: a verb, a name and key=value arguments.
type step struct {
	*machine
	name string
	args map[string]string
}

func (s step) int(key string, fallback int64) int64 {
	text, ok := s.args[key]
	if !ok {
		return fallback
	}
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		s.t.Fatalf("%s: %v", key, err)
	}
	return n
}

// change runs a change, under the step's revision if it has one.
func (s step) change(cmd Change) error {
	if s.args["revision"] == "" {
		return s.do(cmd)
	}
	guarded := &IfUnchanged{Change: cmd, Revision: uint64(s.int("revision", 0))}
	if err := s.do(guarded); err != nil || !guarded.Outdated {
		return err
	}
	return problem.New(problem.Outdated, "the revision is %d", guarded.Revision)
}

// verbs is added to by the tests of each kind of generator.
var verbs = map[string]func(step) (string, error){
	"elect":   func(s step) (string, error) { s.elect(); return "ok", nil },
	"restart": func(s step) (string, error) { s.restart(); return "ok", nil },
	"wait":    func(s step) (string, error) { s.header.NowMS += s.int("ms", 0); return "ok", nil },
	"format": func(s step) (string, error) {
		err := s.do(&RaiseFormat{To: Format(s.int("to", 1))})
		return fmt.Sprint(s.state.Format()), err
	},
	"retire": func(s step) (string, error) {
		kind, name, _ := strings.Cut(s.name, "/")
		return "ok", s.change(&Retire{Kind: Kind(kind), Name: name})
	},
	"limits": func(s step) (string, error) {
		l := &s.header.Limits
		*l = Limits{s.int("generators", l.Generators), s.int("partitions", l.Partitions), s.int("aliases", l.Aliases), s.int("keys", l.Keys), s.int("ledger_rows", l.LedgerRows)}
		return "ok", nil
	},
	"skip": func(s step) (string, error) {
		var lines []string
		for _, skipped := range s.skip(uint64(s.int("count", 0))) {
			lines = append(lines, skipped.After.Name+" "+skipped.Summary)
		}
		return strings.Join(lines, " | "), nil
	},
}

// TestScenarios runs testdata/*.txt, whose lines read "verb name key=value -> output".
func TestScenarios(t *testing.T) {
	files, _ := filepath.Glob("testdata/*.txt")
	if len(files) == 0 {
		t.Fatal("no scenarios")
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			text, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			m := newMachine(t)
			lines := strings.Split(string(text), "\n")
			for i, line := range lines {
				if line == "" || line[0] == '#' {
					continue
				}
				input, _, _ := strings.Cut(line, " ->")
				if lines[i] = input + " -> " + m.runStep(input); lines[i] != line && !*update {
					t.Errorf("%s:%d:\n got %s\nwant %s", file, i+1, lines[i], line)
				}
			}
			m.restart()
			if *update {
				if err := os.WriteFile(file, []byte(strings.Join(lines, "\n")), 0o644); err != nil {
					t.Fatal(err)
				}
			}
		})
	}
}

func (m *machine) runStep(input string) string {
	words := strings.Fields(input)
	s := step{machine: m, args: map[string]string{}}
	for _, word := range words[1:] {
		if key, value, ok := strings.Cut(word, "="); ok {
			s.args[key] = value
		} else {
			s.name = word
		}
	}
	if verbs[words[0]] == nil {
		m.t.Fatalf("unknown verb in %q", input)
	}
	output, err := verbs[words[0]](s)
	if err != nil {
		return fmt.Sprintf("%s: %v", problem.From(err).Code, err)
	}
	return output
}
