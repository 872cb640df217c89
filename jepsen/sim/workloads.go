package sim

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/ticketd/ticketd/jepsen/internal/api"
	"github.com/ticketd/ticketd/jepsen/internal/checkers"
	"github.com/ticketd/ticketd/jepsen/internal/history"
)

const (
	plainSequence       = "/v1/sequences/blocks"
	partitionedSequence = "/v1/sequences/partitions"
	memorySequence      = "/v1/sequences/ids"
	codeSpace           = "/v1/codespaces/codes"
	snowflake           = "/v1/snowflakes/snowflakes"
)

// A workload is one client's calls to one generator. Time is simulated, so what
// matters is when a call falls, and not how many there are.
type workload struct {
	generator, definition string
	call                  func(*client, *host)
}

var workloads = []workload{
	{plainSequence, `{"partitioned": false}`, func(c *client, h *host) { c.block(h, plainSequence, "", "") }},
	{partitionedSequence, `{"partitioned": true}`, (*client).numberOnce},
	{memorySequence, `{"partitioned": false}`, func(c *client, h *host) { c.draw(h, memorySequence, "ids") }},
	// So small a space and so few workers that a mistake would repeat a value soon.
	{codeSpace, `{"alphabet": "digits", "length": 4, "filter_words": false}`, func(c *client, h *host) { c.draw(h, codeSpace, "codes") }},
	{growingSpace, "{" + growingTerms + "}", (*client).raceGrowth},
	{snowflake, `{"epoch": "1999-01-01", "workers": "0-2", "max_ttl": "20s", "tick": "1s"}`, func(c *client, h *host) { c.draw(h, snowflake, "ids") }},
}

func (c *client) newKey() string {
	c.keys++
	return fmt.Sprint(c.world.started.UnixNano(), "-", c.id, "-", c.keys) // a restore may bring back those of an earlier world
}

// record makes one call and adds it to the history, with the values that read takes from its reply.
func (c *client) record(h *host, op *history.Op, request api.Request, reply any, read func()) *history.Op {
	op.Client, op.Node, op.Key, op.Start = c.id, h.name, request.Key, c.recorder.Now()
	result := c.send(h, request, reply)
	op.End, op.Outcome, op.Status, op.Error = c.recorder.Now(), result.Outcome, result.Status, result.Code
	if result.Outcome == history.Done {
		read()
	}
	c.recorder.Record(op)
	return op
}

func (c *client) block(h *host, sequence, partition, key string) *history.Op {
	request := api.Post("%s/blocks?size=3", sequence)
	if request.Key = key; partition != "" {
		request.Path += "&partition=" + partition
	}
	var reply struct {
		First int64 `json:"first,string"`
		Last  int64 `json:"last,string"`
	}
	op := &history.Op{Workload: sequence, Kind: history.KindBlock, Scope: sequence + partition, Count: 3}
	return c.record(h, op, request, &reply, func() { op.Spans = []history.Span{history.Span(reply)} })
}

// numberOnce repeats a call with a key until it is answered, and sometimes once more.
func (c *client) numberOnce(h *host) {
	partition, key := oneOf(c.random, "a", "b"), c.newKey()
	for c.block(h, partitionedSequence, partition, key).Outcome != history.Done && !closed(c.abandoned) {
		time.Sleep(100 * time.Millisecond)
		h = c.anyHost()
	}
	if c.random.IntN(4) == 0 {
		time.Sleep(time.Duration(c.random.Int64N(int64(time.Second)))) // so that it may meet another leader
		if c.block(c.anyHost(), partitionedSequence, partition, key).Outcome == history.Done {
			c.replays.Add(1)
		}
	}
}

// draw takes two IDs or codes from a node's memory.
func (c *client) draw(h *host, generator, route string) {
	var reply struct{ IDs, Codes []string }
	op := &history.Op{Workload: generator, Kind: route, Scope: generator, Count: 2}
	c.record(h, op, api.Post("%s/%s?count=2", generator, route), &reply, func() {
		op.Texts = reply.Codes
		for _, text := range reply.IDs {
			id, _ := strconv.ParseInt(text, 10, 64) // a bad one would show as a second 0
			op.Add(id)
		}
	})
}

// check judges the history with the checkers of the chaos tests.
func (all *clients) check(complete bool) (findings []checkers.Finding, totals Totals) {
	totals = newTotals()
	for generator, ops := range all.recorder.Ops() {
		if totals.Calls += len(ops); generator == plainSequence || generator == partitionedSequence {
			findings = append(findings, checkers.Sequence(ops)...)
		} else if generator == growingSpace {
			findings = append(findings, uniqueWithAliases(ops)...)
		} else {
			findings = append(findings, checkers.Unique(ops)...)
		}
		if generator == partitionedSequence && complete {
			findings = append(findings, checkers.NoGaps(checkers.MergeRetries(ops))...)
		}
		findings = append(findings, checkers.ExactCounts(ops)...)
		totals.Done += len(slices.DeleteFunc(slices.Clone(ops), func(op *history.Op) bool { return op.Outcome != history.Done }))
	}
	if totals.Paths[replayedKey] = int(all.replays.Load()); all.formatRose() {
		totals.Paths[formatRise]++
	}
	return findings, totals
}
