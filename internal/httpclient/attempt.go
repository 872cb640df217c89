package httpclient

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"net/http/httptrace"
	"strconv"
	"sync/atomic"
	"time"
)

const (
	maxReplyBytes = 64 << 20
	probeTimeout  = time.Second

	revisionHeader = "Ticketd-Revision"
)

var errNoAnswer = errors.New("no answer in time")

// outcome is what one attempt tells about the request.
type outcome int

const (
	answered    outcome = iota // granted or refused: asking again is pointless
	outdated                   // nothing changed, and the node has named a later revision to send
	notApplied                 // nothing changed
	unreachable                // nothing changed, and this node will fail again
	unknown                    // it may have been applied
)

type result struct {
	node    int
	outcome outcome
	reply   *Reply
	err     error
}

// attempt sends the request to one node, once.
func (k *call) attempt(ctx context.Context, node int) result {
	if k.hedged {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, attemptTimeout)
		defer cancel()
	} else if len(k.nodes) > 1 {
		// No other node can be asked meanwhile, so do not spend it on a hung one.
		if err := k.probe(ctx, node); err != nil {
			return failure(ctx, node, false, err)
		}
	}

	var dialled, connected atomic.Bool
	trace := &httptrace.ClientTrace{
		GetConn: func(string) { dialled.Store(true) },
		GotConn: func(httptrace.GotConnInfo) { connected.Store(true) },
	}
	req, err := k.httpRequest(httptrace.WithClientTrace(ctx, trace), node)
	if err != nil {
		return result{node: node, outcome: answered, err: err}
	}
	resp, err := k.caller.transport.RoundTrip(req)
	if err != nil {
		// A user's transport may send the request without a word to the trace.
		untraced := !dialled.Load() && k.caller.transport != http.RoundTripper(k.caller.pool)
		return failure(ctx, node, connected.Load() || untraced, err)
	}
	defer resp.Body.Close()

	reply := &Reply{Status: resp.StatusCode, Header: resp.Header, node: node}
	ok := resp.StatusCode/100 == 2
	if ok && k.req.Download != nil {
		if err := k.req.Download(resp.Body); err != nil {
			return result{node: node, outcome: answered, err: err}
		}
		return result{node: node, outcome: answered, reply: reply}
	}
	reply.Body, err = io.ReadAll(http.MaxBytesReader(nil, resp.Body, maxReplyBytes))
	if err != nil {
		return failure(ctx, node, true, err)
	}
	if ok {
		return result{node: node, outcome: answered, reply: reply}
	}

	refusal := parseError(resp.StatusCode, reply.Body)
	revision, _ := strconv.ParseUint(resp.Header.Get(revisionHeader), 10, 64)
	switch {
	case refusal.Code == "outdated" && revision > 0 && !k.req.Create:
		k.revision.Store(revision)
		return result{node: node, outcome: outdated}
	case refusal.Status < http.StatusInternalServerError:
		return result{node: node, outcome: answered, err: refusal}
	case refusal.Status == http.StatusServiceUnavailable && refusal.Code != "":
		// Only ticketd's own 503 promises this; a proxy's does not.
		return result{node: node, outcome: notApplied, err: refusal}
	default:
		return result{node: node, outcome: unknown, err: refusal}
	}
}

// probe checks that a node answers at all. It allows more time as the call
// ages, so that a slow link is not taken for a hung node for ever.
func (k *call) probe(ctx context.Context, node int) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout+time.Since(k.began))
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, k.caller.nodes[node]+"/livez", nil)
	if err != nil {
		return err
	}
	resp, err := k.caller.transport.RoundTrip(req)
	if err != nil {
		return err
	}
	return resp.Body.Close()
}

func (k *call) httpRequest(ctx context.Context, node int) (*http.Request, error) {
	var body io.Reader = bytes.NewReader(k.body)
	if k.req.Upload != nil {
		body = io.NewSectionReader(k.req.Upload, 0, math.MaxInt64)
	}
	target := k.caller.nodes[node] + k.req.Path
	if len(k.req.Query) > 0 {
		target += "?" + k.req.Query.Encode()
	}
	req, err := http.NewRequestWithContext(ctx, k.req.Method, target, body)
	if err != nil {
		return nil, err
	}
	if k.body != nil {
		req.Header.Set("Content-Type", "application/json")
	}
	if k.caller.token != "" {
		req.Header.Set("Authorization", "Bearer "+k.caller.token)
	}
	if k.req.Change {
		req.Header.Set(revisionHeader, strconv.FormatUint(k.revision.Load(), 10))
	}
	if k.req.IdempotencyKey != "" {
		req.Header.Set("Idempotency-Key", k.req.IdempotencyKey)
	}
	return req, nil
}

// failure classifies an attempt that got no whole reply.
func failure(ctx context.Context, node int, connected bool, err error) result {
	r := result{node: node, outcome: notApplied, err: err}
	if connected {
		r.outcome = unknown
	}
	var (
		badCertificate *tls.CertificateVerificationError
		notTLS         tls.RecordHeaderError
		network        *net.OpError
	)
	switch {
	case ctx.Err() != nil || errors.Is(err, context.DeadlineExceeded):
		r.err = errNoAnswer
	case !connected && errors.As(err, &badCertificate):
		r.outcome = unreachable
	case !connected && errors.As(err, &notTLS):
		r.outcome, r.err = unreachable, errors.New("it does not speak TLS: try http://")
	case errors.As(err, &network):
		r.err = network.Err // without the address, which the caller adds
	case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
		r.err = fmt.Errorf("the connection closed before the reply: %w", err)
	}
	return r
}
