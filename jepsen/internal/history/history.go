// Package history is the record of a chaos run: every call, every fault, and
// how the nodes ended up. Checkers and reports read nothing else.
//
// All times are offsets from the start of the run on the harness's monotonic
// clock, so no fault can bend them.
package history

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// Outcome is what a caller knows about its call.
type Outcome string

// The three outcomes.
const (
	Done    Outcome = "done"    // it took effect, and the reply arrived
	Refused Outcome = "refused" // it surely did not take effect
	Unknown Outcome = "unknown" // it may have, or may yet
)

// Kinds of call that the shared checkers give a meaning. Workloads may add others.
const (
	KindBlock   = "block"   // a linearizable grant of Spans[0]
	KindRead    = "read"    // a read which said that Mark comes next
	KindAdvance = "advance" // a move past Mark
	KindAudit   = "audit"   // a question to a ledger, which put Mark down to Taker
	KindAlias   = "alias"   // a claim of Texts[0], which the caller chose
	KindChange  = "change"  // of a definition or a token
	KindRecheck = "recheck" // a question whether an earlier call's Promise holds
)

// Span is the values from First to Last, both included.
type Span struct {
	First int64 `json:"first"`
	Last  int64 `json:"last"`
}

// Op is one call. A retry is another Op with the same Key.
type Op struct {
	Workload   string        `json:"workload"`
	Generation int           `json:"generation,omitempty"` // of the cluster that was called: 1, and one more after each disaster
	Client     int           `json:"client"`
	Node       string        `json:"node,omitempty"` // empty if a library chose
	Kind       string        `json:"kind"`
	Scope      string        `json:"scope"`           // within which values must be unique
	Key        string        `json:"key,omitempty"`   // the idempotency key
	Count      int64         `json:"count,omitempty"` // how many values were asked for
	Start      time.Duration `json:"start_ns"`
	End        time.Duration `json:"end_ns"`
	Outcome    Outcome       `json:"outcome"`
	Status     int           `json:"status,omitempty"` // of the HTTP reply, if one came
	Error      string        `json:"error,omitempty"`
	Spans      []Span        `json:"spans,omitempty"`      // the numbers issued
	Texts      []string      `json:"texts,omitempty"`      // the strings issued
	Mark       int64         `json:"mark,omitempty"`       // a number that was seen or sent, not issued
	Taker      string        `json:"taker,omitempty"`      // the key, or the kind of skip, that a ledger named
	Unarchived bool          `json:"unarchived,omitempty"` // its reply said that the archive lacks it
	Promise    *Promise      `json:"-"`
	Lost       string        `json:"lost,omitempty"` // the promise that a recheck found broken
}

// A Promise is how the cluster must answer a request from now on, whatever disaster comes between.
type Promise struct {
	What                string // in words
	Method, Path, Token string
	Refusal             string // the error's code; empty if the request must succeed
}

// ByGeneration splits calls by the generation that they went to, and keeps their order.
func ByGeneration(ops []*Op) [][]*Op {
	split := map[int][]*Op{}
	for _, op := range ops {
		split[op.Generation] = append(split[op.Generation], op)
	}
	generations := make([][]*Op, 0, len(split))
	for _, number := range slices.Sorted(maps.Keys(split)) {
		generations = append(generations, split[number])
	}
	return generations
}

// Add records one issued number, extending the last span if it can.
func (op *Op) Add(value int64) {
	if n := len(op.Spans); n > 0 && op.Spans[n-1].Last == value-1 {
		op.Spans[n-1].Last = value
		return
	}
	op.Spans = append(op.Spans, Span{First: value, Last: value})
}

// Issued reports whether the call got a value.
func (op *Op) Issued() bool { return op.Outcome == Done && len(op.Spans)+len(op.Texts) > 0 }

// Result describes what the call returned, in a few words.
func (op *Op) Result() string {
	if op.Outcome != Done {
		return fmt.Sprintf("%s: %s", op.Outcome, op.Error)
	}
	parts := append([]string(nil), op.Texts...)
	for _, s := range op.Spans {
		parts = append(parts, fmt.Sprintf("%d..%d", s.First, s.Last))
	}
	const shown = 5
	switch {
	case len(parts) == 0:
		return fmt.Sprint(op.Mark)
	case len(parts) > shown:
		return fmt.Sprintf("%s and %d more", strings.Join(parts[:shown], ", "), len(parts)-shown)
	}
	return strings.Join(parts, ", ")
}

// Strike is one use of a fault.
type Strike struct {
	Fault     string        `json:"fault"`
	Nodes     []string      `json:"nodes"`
	Leader    bool          `json:"leader"`           // the leader of the moment is among Nodes
	Mixed     bool          `json:"mixed,omitempty"`  // it came before the cluster had recovered from another
	Piled     bool          `json:"piled,omitempty"`  // other faults outlasted it, so it has no Back
	Missed    string        `json:"missed,omitempty"` // why it had no effect, if it had none
	Start     time.Duration `json:"start_ns"`
	Healed    time.Duration `json:"healed_ns"`
	Back      time.Duration `json:"back_ns"` // when every node served again; 0 if never
	OldLeader string        `json:"old_leader"`
	NewLeader string        `json:"new_leader,omitempty"` // empty if the term stayed the same
}

// String describes the strike in one line.
func (s Strike) String() string {
	text := fmt.Sprintf("%6.1fs  %-12s %s", s.Start.Seconds(), s.Fault, strings.Join(s.Nodes, ","))
	if s.Leader {
		text += " (leader " + s.OldLeader + ")"
	}
	if s.Piled {
		text += fmt.Sprintf(", piled up for %.1fs", max(0, s.Healed-s.Start).Seconds())
	} else if s.Mixed {
		text += ", mixed with the last"
	}
	if s.Missed != "" {
		text += "; no effect: " + s.Missed
	}
	if s.NewLeader != "" {
		text += "; " + s.NewLeader + " leads"
	}
	if s.Back != 0 {
		text += fmt.Sprintf("; whole %d ms after healing", (s.Back - s.Healed).Milliseconds())
	}
	return text
}

// Majority is a time for which a majority of the committed voters was up, connected and on
// sound disks, and was asked for a block again and again.
type Majority struct {
	Nodes []string      `json:"nodes"`
	Start time.Duration `json:"start_ns"`
	End   time.Duration `json:"end_ns"`
	Calls []*Op         `json:"calls"` // those that had ended by End, in that order
}

// Wait returns how long the majority went without granting a block.
func (m Majority) Wait() time.Duration {
	for _, op := range m.Calls {
		if op.Outcome == Done {
			return op.End - m.Start
		}
	}
	return m.End - m.Start
}

// State is a node's digest of its replicated state after the last call.
type State struct {
	Node   string `json:"node"`
	Index  uint64 `json:"index"`
	Digest string `json:"digest"`
}

// Run is the whole record.
type Run struct {
	Seed        uint64        `json:"seed"`
	Nodes       int           `json:"nodes"`
	Hosts       string        `json:"hosts"`
	Secure      bool          `json:"secure,omitempty"`
	Archive     bool          `json:"archive,omitempty"`
	Workloads   []string      `json:"workloads"`
	Faults      []string      `json:"faults"`
	Bug         string        `json:"bug,omitempty"` // the planted bug, if any
	Length      time.Duration `json:"length_ns"`
	Generations int           `json:"generations"` // of the cluster: one more than the disasters
	Complete    bool          `json:"complete"`    // it healed, and every retry was seen through
	Strikes     []Strike      `json:"strikes"`
	Majorities  []Majority    `json:"majorities"`
	States      []State       `json:"states"`
	Trouble     string        `json:"trouble,omitempty"` // a crash, or whatever else cut the run short

	// Ops holds the calls of each workload, in the order in which they ended.
	Ops map[string][]*Op `json:"-"`
}
