package httpclient

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync/atomic"
	"time"
	"unicode"
)

const (
	// hedgeDelay is how long a node may be silent before the next is asked too.
	// The first is not dropped: it may be waiting out an election, and if there
	// is no quorum its answer is the one that says so.
	hedgeDelay = 500 * time.Millisecond
	// attemptTimeout outlasts the 5 s for which a healthy node may hold a request.
	attemptTimeout = 7 * time.Second

	minBackoff = 20 * time.Millisecond
	maxBackoff = 500 * time.Millisecond
)

// Do sends req until a node settles it or time runs out. The error is an
// *Error if the cluster refused; if no node settled the request, it matches
// either ErrUnavailable or ErrOutcomeUnknown.
func (c *Caller) Do(ctx context.Context, req Request) (*Reply, error) {
	if strings.HasSuffix(req.Path, "/") || strings.Contains(req.Path, "//") {
		return nil, invalid("a name or value is empty")
	}
	if key := req.IdempotencyKey; strings.ContainsFunc(key, unicode.IsControl) || strings.Trim(key, " ") != key {
		// HTTP would trim the spaces, and so make two keys one.
		return nil, invalid("an idempotency key cannot hold control characters, nor start or end with a space")
	}
	k := c.newCall(req)
	if req.Body != nil {
		var err error
		k.body, err = json.Marshal(req.Body)
		if err != nil {
			return nil, fmt.Errorf("encode the request: %w", err)
		}
	}
	reply, err := k.run(ctx, c.firstNode(k.preferred, req))
	if err == nil && req.ForLeader {
		c.noteRole(reply)
	}
	for range len(c.nodes) - 1 {
		if err != nil || req.Provisional == nil || !req.Provisional(reply) {
			break
		}
		reply, err = c.newCall(req).run(ctx, reply.node+1)
	}
	return reply, err
}

// call is a request on its way through the nodes.
type call struct {
	caller *Caller
	req    Request
	body   []byte

	repeatable bool
	hedged     bool // may be with several nodes at once

	preferred    int // when the call began
	began        time.Time
	nodes        []nodeState
	maybeApplied bool
	revision     atomic.Uint64 // of the generator, for a change
}

type nodeState struct {
	busy     bool
	hopeless bool // trying again cannot help
	failures int
	retryAt  time.Time
	err      error
}

func (c *Caller) newCall(req Request) *call {
	k := &call{caller: c, req: req, preferred: int(c.preferred.Load()), began: time.Now(), nodes: make([]nodeState, len(c.nodes))}
	k.revision.Store(req.Revision)
	k.repeatable = req.Repeatable || req.Change || req.Method == http.MethodGet || req.IdempotencyKey != ""
	k.hedged = k.repeatable && req.Timeout == 0 && req.Upload == nil && req.Download == nil
	if req.Timeout == 0 {
		k.req.Timeout = c.timeout
	}
	return k
}

// run starts with node next and goes round. No attempt outlives it.
func (k *call) run(ctx context.Context, next int) (*Reply, error) {
	ctx, cancel := context.WithTimeout(ctx, k.req.Timeout)
	results := make(chan result, len(k.nodes))
	inFlight := 0
	defer func() {
		cancel()
		for ; inFlight > 0; inFlight-- {
			<-results
		}
	}()
	wake := time.NewTimer(hedgeDelay)
	defer wake.Stop()

	for {
		wake.Stop()
		node, wait := k.pick(next)
		switch {
		case ctx.Err() != nil || node < 0:
			if inFlight == 0 {
				return nil, k.giveUp(ctx)
			}
		case wait > 0:
			wake.Reset(wait)
		default:
			k.nodes[node].busy = true
			inFlight++
			next = node + 1
			go func() { results <- k.attempt(ctx, node) }()
			if k.hedged {
				wake.Reset(hedgeDelay)
			}
		}

		// An attempt in flight ends with the context, and reports what it knows.
		done := ctx.Done()
		if inFlight > 0 {
			done = nil
		}
		select {
		case <-done:
		case <-wake.C:
		case r := <-results:
			inFlight--
			k.note(r)
			switch {
			case r.outcome == answered:
				k.prefer(r.node)
				return r.reply, r.err
			case r.outcome == outdated:
				next = r.node
			case k.maybeApplied && !k.repeatable:
				return nil, k.giveUp(ctx)
			}
		}
	}
}

// prefer makes later calls start with a node that has answered. An answer from the
// one that was preferred is no news, and must not undo what another call has found.
func (k *call) prefer(node int) {
	if node != k.preferred {
		k.caller.preferred.Store(int32(node))
	}
}

// pick returns the node to ask next and how long to wait first, or -1 if none
// is worth asking now.
func (k *call) pick(from int) (node int, wait time.Duration) {
	patient := k.caller.patience == 0 || time.Since(k.began) < k.caller.patience
	node = -1
	for i := range k.nodes {
		n := (from + i) % len(k.nodes)
		state := &k.nodes[n]
		if state.busy || state.hopeless || (state.failures > 0 && !patient) {
			continue
		}
		if w := max(0, time.Until(state.retryAt)); node < 0 || w < wait {
			node, wait = n, w
		}
	}
	return node, wait
}

// note records the end of an attempt, and after a failure when to try that node again.
func (k *call) note(r result) {
	state := &k.nodes[r.node]
	state.busy = false
	if r.outcome == answered || r.outcome == outdated {
		return
	}
	// The path is left out, since it may hold the secret of a lease.
	k.caller.logger.Debug("a ticketd node did not serve a request", "node", k.caller.nodes[r.node], "error", r.err)
	state.hopeless = r.outcome == unreachable
	backoff := min(maxBackoff, minBackoff<<min(state.failures, 10))
	state.retryAt = time.Now().Add(backoff/2 + rand.N(backoff/2))
	state.failures++
	// A reason that the node gave earlier says more than our own time-out.
	if state.err == nil || !errors.Is(r.err, errNoAnswer) {
		state.err = r.err
	}
	if r.outcome == unknown && k.req.Method != http.MethodGet {
		k.maybeApplied = true
	}
}

func (k *call) giveUp(ctx context.Context) error {
	e := &gaveUp{verdict: ErrUnavailable}
	if k.maybeApplied {
		e.verdict = ErrOutcomeUnknown
	}
	for i, state := range k.nodes {
		if state.err != nil {
			e.causes = append(e.causes, fmt.Errorf("%s: %w", k.caller.nodes[i], state.err))
		}
	}
	if err := ctx.Err(); err != nil {
		e.causes = append(e.causes, err)
	}
	return e
}
