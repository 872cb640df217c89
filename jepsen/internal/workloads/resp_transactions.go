package workloads

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/ticketd/ticketd/internal/problem"
	"github.com/ticketd/ticketd/jepsen/internal/api"
	"github.com/ticketd/ticketd/jepsen/internal/checkers"
	"github.com/ticketd/ticketd/jepsen/internal/history"
)

// The keys of partitions in the workload "resp". The twins move only together, in
// transactions, so they differ if one was ever granted in part.
var (
	tenantKeys = []string{"resp:acme", "resp:bolt"}
	twinKeys   = [2]string{"resp:twin-1", "resp:twin-2"}
)

// sendTransactions runs the clients that need a prefix, from when the cluster accepts one.
func sendTransactions(ctx context.Context, env *Env) error {
	var defined, tooOld atomic.Bool
	var done atomic.Int64
	define := api.Put("/v1/sequences/resp-tenants", `{"partitioned": true, "redis_prefix": "resp:"}`)
	env.Spawn(2*len(env.Nodes), func(c *Client) {
		r := &respClient{Client: c}
		defer r.hangUp()
		for ; ctx.Err() == nil; Sleep(ctx, logPause) {
			var op history.Op
			switch {
			case defined.Load():
				r.pipeline(tenantKeys)
				if r.transaction() {
					done.Add(1)
				}
			case c.Send(&op, define, nil):
				defined.Store(true)
			default:
				// The release does not know the parameter, and its successor waits for the upgrade's end.
				if op.Error == string(problem.Invalid) || op.Error == string(problem.UpgradePending) {
					tooOld.Store(true)
				}
				Sleep(ctx, 10*failurePause)
			}
		}
	})
	if done.Load() == 0 && !tooOld.Load() {
		return errors.New("no transaction was done")
	}
	return nil
}

// transaction moves both twins, a tenant and a busy plain sequence, and reports whether it was done.
// Now and then one that must be refused goes first.
func (r *respClient) transaction() bool {
	var request []byte
	unread := 0 // lines before the reply to the last EXEC
	add := func(words ...string) { request, unread = appendCommand(request, words...), unread+1 }
	if r.Rand.IntN(4) == 0 {
		add("MULTI")
		add("INCR", twinKeys[0])
		add("INCR", "resp-unknown")
		add("EXEC")
	}
	add("MULTI")
	var ops []*history.Op
	count := 1 + r.Rand.Int64N(3)
	for _, key := range []string{twinKeys[0], twinKeys[1], tenantKeys[0], respSequences[0]} {
		op := r.Begin(history.KindBlock, key)
		op.Count, ops = count, append(ops, op)
		add("INCRBY", key, strconv.FormatInt(count, 10))
	}

	lost := history.Refused
	err := r.connect()
	if err == nil {
		lost = history.Unknown
		err = r.exec(appendCommand(request, "EXEC"), unread, ops)
	}
	if err != nil {
		r.hangUp()
		for _, op := range ops {
			op.Outcome, op.Error, op.Spans = lost, err.Error(), nil
		}
	}
	done := !slices.ContainsFunc(ops, func(op *history.Op) bool { return op.Outcome != history.Done })
	if done {
		ops[0].Mark = ops[1].Spans[0].Last
	}
	for _, op := range ops {
		r.End(op)
	}
	return done
}

// exec gives each of ops its part of the reply to EXEC, which comes after so many lines.
func (r *respClient) exec(request []byte, unread int, ops []*history.Op) error {
	_, err := r.conn.Write(request)
	var line string
	for i := 0; i <= unread && err == nil; i++ {
		line, err = r.readLine()
	}
	for i := 0; i < len(ops) && err == nil; i++ {
		switch {
		case strings.HasPrefix(line, "-EXECABORT"): // the node could not check the token, or catch up
			err = errors.New(line)
		case strings.HasPrefix(line, "-"):
			err = r.takeReply(ops[i], line)
		default:
			err = r.readReply(ops[i])
		}
	}
	return err
}

// twinsAgree checks the first twin's calls, whose Mark is where the second stood.
func twinsAgree(ops []*history.Op) []checkers.Finding {
	for _, op := range ops {
		if op.Scope == twinKeys[0] && op.Outcome == history.Done && op.Mark != op.Spans[0].Last {
			message := fmt.Sprintf("%s is at %d and %s at %d, so a transaction was granted in part", twinKeys[0], op.Spans[0].Last, twinKeys[1], op.Mark)
			return []checkers.Finding{checkers.Violation("all or nothing", message, op)}
		}
	}
	return nil
}
