package sim

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/ticketd/ticketd/jepsen/internal/checkers"
	"github.com/ticketd/ticketd/jepsen/sim/internal/simstore"
)

// keptLines bounds the end of the log that a result shows.
const keptLines = 20_000

// The paths that only a long history reaches.
const (
	divergedTail     = "snapshot over a diverged tail"
	staleVote        = "vote under a stale configuration"
	entryInDoubt     = "entry in doubt"
	replayedKey      = "replayed key"
	formatRise       = "rise of the format"
	rollbackSeen     = "rollback found"
	takeoverSeen     = "old node stopped by a takeover"
	votePassed       = "vote passed to a spare"
	answerRechecked  = "answer rechecked"
	answerUnarchived = "answer that the archive lacked"
	shortRollback    = "rollback survived"
	sparesSpent      = "spare voters spent"
	oneGivenBack     = "reservation given back"
	warmGivenBack    = "warm reservations given back"
)

// RarePaths are those that a long run must have reached.
var RarePaths = []string{
	divergedTail, staleVote, entryInDoubt, replayedKey, formatRise, votePassed, sparesSpent,
	rollbackSeen, shortRollback, takeoverSeen, answerRechecked, answerUnarchived, oneGivenBack, warmGivenBack,
}

// A watch learns from the nodes' logs who leads and who votes, and gathers the result.
type watch struct {
	began   time.Time
	elected chan *host // gets a node as it wins an election, if someone is waiting

	mu             sync.Mutex
	result         Result
	lines          []line
	leader         *host
	leaderProcess  *process
	term           uint64
	founded        bool
	ruined         bool // by a disaster, after which the cluster need only issue nothing twice
	committed      raft.Configuration
	committedIndex uint64
}

type line struct {
	at     time.Duration
	source string
	record slog.Record
}

func (l line) String() string {
	text := fmt.Sprintf("%10.4f %-3s %s", l.at.Seconds(), l.source, l.record.Message)
	l.record.Attrs(func(a slog.Attr) bool {
		text += " " + a.String()
		return true
	})
	return text
}

func (w *watch) keep(source string, record slog.Record) {
	if len(w.lines) == 2*keptLines {
		w.lines = append(w.lines[:0], w.lines[keptLines:]...)
	}
	w.lines = append(w.lines, line{time.Since(w.began), source, record})
}

// note adds a line of the simulator's own to the log.
func (w *watch) note(text string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.keep("--", slog.Record{Message: text})
}

func (w *watch) fail(check, message string) {
	w.update(func(r *Result) {
		if !w.ruined {
			r.Findings = append(r.Findings, checkers.Finding{Check: check, Message: message})
		}
	})
}

func (w *watch) ruin() {
	w.update(func(r *Result) { w.ruined, r.Disasters = true, 1 })
}

func (w *watch) isRuined() (ruined bool) {
	w.update(func(*Result) { ruined = w.ruined })
	return ruined
}

func (w *watch) failed() (failed bool) {
	w.update(func(r *Result) { failed = len(r.Findings) > 0 })
	return failed
}

func (w *watch) update(change func(*Result)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change(&w.result)
}

// leading returns the host of the latest leader, unless that process has ended.
func (w *watch) leading() *host {
	w.mu.Lock()
	h, leader := w.leader, w.leaderProcess
	w.mu.Unlock()
	if h == nil || !h.is(func(p *process) bool { return p == leader && !p.ended }) {
		return nil
	}
	return h
}

func (w *watch) committedVoters() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return votersOf(w.committed)
}

func votersOf(configuration raft.Configuration) (ids []string) {
	for _, s := range configuration.Servers {
		if s.Suffrage == raft.Voter {
			ids = append(ids, string(s.ID))
		}
	}
	return ids
}

// logHandler takes the log of one process.
type logHandler struct {
	host    *host
	process *process
}

func (logHandler) Enabled(context.Context, slog.Level) bool { return true }
func (l logHandler) WithAttrs([]slog.Attr) slog.Handler     { return l }
func (l logHandler) WithGroup(string) slog.Handler          { return l }

func (l logHandler) Handle(_ context.Context, record slog.Record) error {
	h := l.host
	h.mu.Lock()
	defer h.mu.Unlock()
	switch {
	case l.process.ended:
		return nil
	case record.Message == "opened the data directory":
		h.id = attr(record, "id").String()
	case strings.HasPrefix(record.Message, "this node was removed"):
		h.out = true
	case strings.HasPrefix(record.Message, "this node has stopped serving and voting"), strings.HasPrefix(record.Message, "this node has applied something else"):
		// No schedule copies a disk or rolls one back, so this is a false alarm or a real divergence.
		h.world.watch.fail("replicas", h.name+": "+record.Message)
	}
	h.world.watch.read(l, record)
	return nil
}

func attr(record slog.Record, key string) (value slog.Value) {
	record.Attrs(func(a slog.Attr) bool {
		if a.Key == key {
			value = a.Value
		}
		return a.Key != key
	})
	return value
}

func (w *watch) read(from logHandler, record slog.Record) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.keep(from.host.name, record.Clone())
	switch record.Message {
	case "raft: election won":
		var term uint64
		if _, _ = fmt.Sscan(attr(record, "term").String(), &term); term > w.term {
			w.leader, w.leaderProcess, w.term = from.host, from.process, term
			w.result.Elections++
			select {
			case w.elected <- from.host:
			default:
			}
		}
	case "raft: entering follower state":
		if w.leaderProcess == from.process {
			w.leader = nil
		}
	case "founded a cluster":
		// Empty nodes cannot tell an unmounted archive from a new one. Then the checkers see to it that their cluster issues nothing twice.
		excused := w.ruined && from.host.world.archive.Condition() == simstore.Unmounted
		if w.founded && !excused {
			w.result.Findings = append(w.result.Findings, checkers.Violation("one cluster", from.host.name+" founded a second cluster, which would issue every ID again"))
		}
		w.founded = true
	case "a change of membership is committed":
		if index := attr(record, "index").Uint64(); index > w.committedIndex {
			w.committed, w.committedIndex = attr(record, "members").Any().(raft.Configuration), index
		}
	case "a snapshot overrules entries that were never committed":
		w.result.Paths[divergedTail]++
	case "a vote is asked for by a node that is not known as a voter":
		w.result.Paths[staleVote]++
	case "a voter has become a nonvoter":
		w.result.Paths[votePassed]++
	case "giving back reservations":
		if attr(record, "count").Int64() == 1 {
			w.result.Paths[oneGivenBack]++
		} else { // only one sequence is ever busy
			w.result.Paths[warmGivenBack]++
		}
	case "a log entry has failed":
		if attr(record, "in_doubt").Bool() {
			w.result.Paths[entryInDoubt]++
		}
	}
}
