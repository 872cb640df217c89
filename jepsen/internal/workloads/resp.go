package workloads

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/ticketd/ticketd/internal/problem"
	"github.com/ticketd/ticketd/jepsen/internal/api"
	"github.com/ticketd/ticketd/jepsen/internal/checkers"
	"github.com/ticketd/ticketd/jepsen/internal/history"
)

// Two sequences, so that a pipeline's increments are sorted into two grants and back.
var respSequences = []string{"resp-a", "resp-b"}

func init() {
	register(Workload{
		Name:  "resp",
		About: "pipelines and transactions over the Redis protocol, of sequences and partitions, among blocks over HTTP",
		Setup: []api.Request{api.Put("/v1/sequences/"+respSequences[0], ""), api.Put("/v1/sequences/"+respSequences[1], "")},
		Run: func(ctx context.Context, env *Env) error {
			var others sync.WaitGroup
			defer others.Wait()
			others.Go(func() { env.Spawn(latecomersPerNode*len(env.Nodes), sendPipelines(ctx, latecomerSleep)) })
			others.Go(func() { env.Spawn(2*len(env.Nodes), sendPipelines(ctx, 4*time.Millisecond)) })
			return sendTransactions(ctx, env)
		},
		Check: func(ops []*history.Op) []checkers.Finding {
			return slices.Concat(checkers.Sequence(ops), checkers.PipelineOrder(ops), twinsAgree(ops))
		},
	})
}

// sendPipelines returns a client's life, in which it sleeps up to pause between calls.
func sendPipelines(ctx context.Context, pause time.Duration) func(*Client) {
	return func(c *Client) {
		r := &respClient{Client: c}
		defer r.hangUp()
		for ctx.Err() == nil {
			if c.Rand.IntN(50) == 0 {
				c.block(c.someBlock(respSequences[0]))
			}
			r.pipeline(respSequences)
			Sleep(ctx, time.Duration(c.Rand.Int64N(int64(pause))))
		}
	}
}

// respClient keeps a connection to the Redis port, and dials again after a failure.
type respClient struct {
	*Client
	conn    net.Conn
	replies *bufio.Reader
}

// pipeline sends a few commands at once. Each is a call of its own in the history.
func (r *respClient) pipeline(keys []string) {
	var request []byte
	ops := make([]*history.Op, 1+r.Rand.IntN(4))
	for i := range ops {
		op := r.Begin(history.KindBlock, keys[r.Rand.IntN(len(keys))])
		switch roll := r.Rand.IntN(100); {
		case roll < 3:
			op.Kind, request = history.KindRead, appendCommand(request, "GET", op.Scope)
		case roll < 50:
			op.Count, request = 1, appendCommand(request, "INCR", op.Scope)
		default:
			op.Count = 1 + r.Rand.Int64N(100)
			request = appendCommand(request, "INCRBY", op.Scope, strconv.FormatInt(op.Count, 10))
		}
		ops[i] = op
	}

	lost := history.Refused
	err := r.connect()
	if err == nil {
		lost = history.Unknown
		_, err = r.conn.Write(request)
	}
	for _, op := range ops {
		if err == nil {
			err = r.readReply(op)
		}
		if err != nil {
			op.Outcome, op.Error = lost, err.Error()
			r.hangUp()
		}
		r.End(op)
	}
}

func (r *respClient) connect() error {
	fresh := r.conn == nil
	if fresh {
		conn, err := r.env.Access.Dial(r.Node.RESPAddr(), callTimeout)
		if err != nil {
			return err
		}
		r.conn, r.replies = conn, bufio.NewReader(conn)
	}
	if err := r.conn.SetDeadline(time.Now().Add(callTimeout)); err != nil || !fresh || r.env.Access.Token == "" {
		return err
	}
	if _, err := r.conn.Write(appendCommand(nil, "AUTH", r.env.Access.Token)); err != nil {
		return err
	}
	line, err := r.readLine()
	if err == nil && line != "+OK" {
		err = fmt.Errorf("AUTH: %s", line)
	}
	return err
}

func (r *respClient) hangUp() {
	if r.conn != nil {
		r.conn.Close()
		r.conn = nil
	}
}

func (r *respClient) readLine() (string, error) {
	line, err := r.replies.ReadString('\n')
	return strings.TrimSpace(line), err
}

// readReply gives op its outcome, and the status that HTTP would have given it.
func (r *respClient) readReply(op *history.Op) error {
	line, err := r.readLine()
	if err != nil {
		return err
	}
	return r.takeReply(op, line)
}

// takeReply is readReply once the first line has been read.
func (r *respClient) takeReply(op *history.Op, line string) (err error) {
	switch {
	case strings.HasPrefix(line, "-"): // "-WORD code: detail"
		_, line, _ = strings.Cut(line, " ")
		op.Error, _, _ = strings.Cut(line, ":")
		op.Outcome, op.Status = history.Refused, problem.Code(op.Error).Status()
		if op.Status == problem.OutcomeUnknown.Status() {
			op.Outcome = history.Unknown
		}
		return nil
	case line == "$-1": // nothing has been granted yet
		line = "0"
	case strings.HasPrefix(line, "$"):
		if line, err = r.readLine(); err != nil {
			return err
		}
	}
	last, err := strconv.ParseInt(strings.TrimPrefix(line, ":"), 10, 64)
	if err != nil {
		return err
	}
	if op.Outcome = history.Done; op.Kind == history.KindRead {
		op.Mark = last + 1
	} else {
		op.Spans = []history.Span{{First: last - op.Count + 1, Last: last}}
	}
	return nil
}

func appendCommand(request []byte, words ...string) []byte {
	request = fmt.Appendf(request, "*%d\r\n", len(words))
	for _, word := range words {
		request = fmt.Appendf(request, "$%d\r\n%s\r\n", len(word), word)
	}
	return request
}
