package sim

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/ticketd/ticketd/jepsen/internal/answers"
	"github.com/ticketd/ticketd/jepsen/internal/api"
	"github.com/ticketd/ticketd/jepsen/internal/checkers"
	"github.com/ticketd/ticketd/jepsen/internal/history"
)

// The workloads, each named as its generator is.
const (
	plainSequence       = "blocks"
	partitionedSequence = "partitions"
	hastySequence       = "hasty" // partitioned, and on its horizon
	ledgerSequence      = "ledger"
	periodSequence      = "periods" // a ledger whose partitions are closed and forgotten
	memorySequence      = "ids"
	codeSpace           = "codes"
	snowflake           = "snowflakes"
	changes             = "changes" // it has no generator of its own
)

// A workload is one client's calls to one generator. Time is simulated, so what
// matters is when a call falls, and not how many there are.
type workload struct {
	name, kind string
	// terms are the fields of the definition. With an archive, onHorizon adds the schedule's headroom.
	terms     string
	onHorizon bool
	// gapless is set if each block has a key and is seen through, and a restore must lose none.
	gapless bool
	// only, if set, says in which schedules it runs.
	only  func(Schedule) bool
	call  func(*client)
	check func([]*history.Op) []checkers.Finding
}

func hasArchive(s Schedule) bool { return s.Headroom > 0 }

var workloads = []workload{
	{
		name: plainSequence, kind: "sequences", terms: `"partitioned": false`, onHorizon: true, check: checkers.Sequence,
		call: func(c *client) { answers.Block(c, plainSequence, "", blockSize) },
	}, {
		name: partitionedSequence, kind: "sequences", terms: `"partitioned": true`, gapless: true, check: checkers.Sequence,
		call: (*client).numberOnce,
	}, {
		name: hastySequence, kind: "sequences", terms: `"partitioned": true`, onHorizon: true, only: hasArchive, check: checkers.Sequence,
		call: func(c *client) { answers.Block(c, c.somePartition(), "", blockSize) },
	}, {
		name: ledgerSequence, kind: "sequences", terms: `"partitioned": true, "ledger": true`, gapless: true, check: checkers.Ledger,
		only: func(s Schedule) bool { return !s.OldFormat }, call: (*client).useLedger,
	}, {
		name: memorySequence, kind: "sequences", terms: `"partitioned": false`, onHorizon: true, check: checkers.Unique,
		call: func(c *client) { c.takeIDs("/v1/sequences/" + memorySequence) },
	}, {
		// So small a space and so few workers that a mistake would repeat a value soon.
		name: codeSpace, kind: "codespaces", terms: `"alphabet": "digits", "length": 4, "filter_words": false`, check: checkers.Unique,
		call: func(c *client) { answers.Draw(c, codeSpace, 2) },
	}, {
		name: growingSpace, kind: "codespaces", terms: growingTerms, check: checkers.Unique, call: (*client).raceGrowth,
	}, {
		name: snowflake, kind: "snowflakes", terms: `"epoch": "1999-01-01", "workers": "0-2", "max_ttl": "20s", "tick": "1s"`,
		check: checkers.Unique,
		call:  (*client).takeSnowflakes,
	}, {
		name: changes, only: hasArchive, check: checkers.Unique, call: (*client).change,
	}, {
		name: periodSequence, kind: "sequences", terms: `"partitioned": true, "ledger": true, "hidden_parts": 1, "format": "{partition}/{id}"`,
		only: func(s Schedule) bool { return !s.OldFormat }, check: checkers.Unique, call: (*client).closePeriod,
	},
}

const blockSize = 3

func (s Schedule) workloads() []workload {
	return slices.DeleteFunc(slices.Clone(workloads), func(w workload) bool { return w.only != nil && !w.only(s) })
}

// newKey returns a text that no client of any generation has had.
func (c *client) newKey() string {
	c.keys++
	return fmt.Sprint(c.world.generation, "-", c.id, "-", c.keys)
}

func (c *client) somePartition() string { return c.workload + oneOf(c.random, "/a", "/b") }

// loggedBlock asks a node for a block that needs the log, and reports whether it got one.
func (c *client) loggedBlock(h *host) bool {
	c.host = h
	return answers.Block(c, plainSequence, c.newKey(), blockSize).Outcome == history.Done
}

// numberOnce repeats a call with a key until it is answered, and sometimes once more.
func (c *client) numberOnce() {
	scope, key := c.somePartition(), c.newKey()
	for answers.Block(c, scope, key, blockSize).Outcome != history.Done && !closed(c.abandoned) {
		time.Sleep(100 * time.Millisecond)
		c.Move()
	}
	if c.random.IntN(4) == 0 {
		time.Sleep(time.Duration(c.random.Int64N(int64(time.Second)))) // so that it may meet another leader
		c.Move()
		if answers.Block(c, scope, key, blockSize).Outcome == history.Done {
			c.replays.Add(1)
		}
	}
}

// useLedger has two clients in three take numbers, while the third asks who took them.
func (c *client) useLedger() {
	if c.id%ledgerClients == 0 {
		answers.Audit(c, c.random, c.somePartition())
	} else {
		c.numberOnce()
	}
}

func (c *client) closePeriod() {
	answers.Period(c, c.random, periodSequence, "acme:"+c.newKey())
	time.Sleep(time.Duration(c.random.Int64N(int64(time.Second)))) // each leaves a closed prefix in the state for good
}

// takeSnowflakes asks no replaced cluster that was cut off from the archive. Its snowflakes lie outside the promise.
func (c *client) takeSnowflakes() {
	if !c.world.cutOff.Load() {
		c.takeIDs("/v1/snowflakes/" + snowflake)
	}
}

// takeIDs takes two from a node's memory.
func (c *client) takeIDs(generator string) {
	var reply struct{ IDs []string }
	op := c.Begin("ids", c.workload)
	op.Count = 2
	c.Send(op, api.Post("%s/ids?count=2", generator), &reply)
	for _, text := range reply.IDs {
		id, _ := strconv.ParseInt(text, 10, 64) // a bad one would show as a second 0
		op.Add(id)
	}
	c.End(op)
}

func (c *client) change() {
	oneOf(c.random, answers.ChangeSequence, answers.ChangeToken)(c, c.random, "change."+c.newKey())
	time.Sleep(time.Duration(c.random.Int64N(int64(time.Second)))) // each leaves something in the state for good
}

// check judges a history with the checkers of the chaos tests. It is complete if every key was seen through.
func (s Schedule) check(all map[string][]*history.Op, complete bool) (findings []checkers.Finding, totals Totals) {
	totals = newTotals()
	for _, w := range s.workloads() {
		ops := all[w.name]
		findings = slices.Concat(findings, checkers.Generations(ops, w.check, w.gapless), checkers.ExactCounts(ops))
		if w.gapless && complete {
			findings = append(findings, checkers.NoGaps(checkers.MergeRetries(ops))...)
		}
		totals.Calls += len(ops)
		for _, op := range ops {
			if op.Outcome != history.Done {
				continue
			}
			totals.Done++
			if op.Kind == history.KindRecheck {
				totals.Paths[answerRechecked]++
			} else if op.Unarchived {
				totals.Paths[answerUnarchived]++
			}
		}
	}
	return findings, totals
}
