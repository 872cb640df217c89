// Package api makes HTTP calls to one node and says what is known of each.
//
// It is not built on http.Client, which silently repeats some requests, hides
// whether a failed one was sent, and would take CPU time from the nodes.
package api

import (
	"bufio"
	"cmp"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/ticketd/ticketd/jepsen/internal/history"
)

const maxReplyBytes = 4 << 20

// Request is one call.
type Request struct {
	Method, Path string // Path may end in a query
	Body         string
	Key          string // the Idempotency-Key, if any
	Token        string // if set, it takes the place of the connection's
}

// Post returns a POST of the formatted path, with no body.
func Post(format string, args ...any) Request {
	return Request{Method: http.MethodPost, Path: fmt.Sprintf(format, args...)}
}

// Put returns a PUT of a JSON body.
func Put(path, body string) Request { return Request{Method: http.MethodPut, Path: path, Body: body} }

// Get returns a GET of path.
func Get(path string) Request { return Request{Method: http.MethodGet, Path: path} }

// Result is how a call ended.
type Result struct {
	Outcome history.Outcome
	Status  int    // 0 if no reply came
	Code    string // the API's error code, or the network's complaint
	Detail  string
	// Unarchived is set if the call took effect, but its reply said that the archive lacks it.
	Unarchived bool
}

// Note writes the result into the record of its call.
func (r Result) Note(op *history.Op) {
	op.Outcome, op.Status, op.Error, op.Unarchived = r.Outcome, r.Status, r.Code, r.Unarchived
}

// Err returns nil if the call was done.
func (r Result) Err() error {
	switch {
	case r.Outcome == history.Done:
		return nil
	case r.Status == 0:
		return fmt.Errorf("no reply: %s", r.Code)
	}
	return fmt.Errorf("%d %s: %s", r.Status, r.Code, r.Detail)
}

// Access is what a secured cluster asks of its callers. The zero value suits an open one.
type Access struct {
	TLS   *tls.Config
	Token string
}

// Dial connects to addr, through TLS if the cluster needs that.
func (a Access) Dial(addr string, timeout time.Duration) (net.Conn, error) {
	dialer := &net.Dialer{Timeout: timeout}
	if a.TLS == nil {
		return dialer.Dial("tcp", addr)
	}
	return (&tls.Dialer{NetDialer: dialer, Config: a.TLS}).Dial("tcp", addr)
}

// Conn is a kept-open connection, dialled again after a failure. It is for one goroutine.
type Conn struct {
	Addr   string
	Access Access
	// Dial, if set, takes the place of Access.Dial.
	Dial    func(addr string, timeout time.Duration) (net.Conn, error)
	socket  net.Conn
	replies *bufio.Reader
	buffer  []byte
}

// Open dials unless the connection is open already. Do calls it.
func (c *Conn) Open(timeout time.Duration) error {
	if c.socket != nil {
		return nil
	}
	dial := c.Access.Dial
	if c.Dial != nil {
		dial = c.Dial
	}
	socket, err := dial(c.Addr, timeout)
	if err != nil {
		return err
	}
	c.socket, c.replies = socket, bufio.NewReader(socket)
	return nil
}

// Close hangs up. The Conn may be used again.
func (c *Conn) Close() {
	if c.socket != nil {
		c.socket.Close()
		c.socket = nil
	}
}

// Do sends req once, and decodes a successful reply into reply unless that is nil.
func (c *Conn) Do(req Request, timeout time.Duration, reply any) Result {
	if err := c.Open(timeout); err != nil {
		return Result{Outcome: history.Refused, Code: err.Error()}
	}
	resp, body, err := c.exchange(req, timeout) //nolint:bodyclose // exchange has read and closed it
	if err != nil {
		c.Close()
		return Result{Outcome: history.Unknown, Code: err.Error()}
	}
	status := resp.StatusCode
	if status >= http.StatusMultipleChoices {
		return problem(status, body)
	}
	if reply != nil {
		if err := json.Unmarshal(body, reply); err != nil {
			return Result{Outcome: history.Unknown, Status: status, Code: "unreadable reply: " + err.Error()}
		}
	}
	return Result{Outcome: history.Done, Status: status, Unarchived: resp.Header.Get("Ticketd-Archived") == "false"}
}

func (c *Conn) exchange(req Request, timeout time.Duration) (resp *http.Response, body []byte, err error) {
	out := fmt.Appendf(c.buffer[:0], "%s %s HTTP/1.1\r\nHost: %s\r\nContent-Length: %d\r\n", req.Method, req.Path, c.Addr, len(req.Body))
	if token := cmp.Or(req.Token, c.Access.Token); token != "" {
		out = fmt.Appendf(out, "Authorization: Bearer %s\r\n", token)
	}
	if req.Key != "" {
		out = fmt.Appendf(out, "Idempotency-Key: %s\r\n", req.Key)
	}
	c.buffer = append(append(out, "\r\n"...), req.Body...)
	if err := c.socket.SetDeadline(time.Now().Add(timeout)); err != nil {
		return nil, nil, err
	}
	if _, err := c.socket.Write(c.buffer); err != nil {
		return nil, nil, err
	}
	resp, err = http.ReadResponse(c.replies, nil)
	if err != nil {
		return nil, nil, err
	}
	defer resp.Body.Close()
	body, err = io.ReadAll(io.LimitReader(resp.Body, maxReplyBytes))
	if resp.Close {
		c.Close()
	}
	return resp, body, err
}

func problem(status int, body []byte) Result {
	var p struct{ Code, Detail string }
	if json.Unmarshal(body, &p) != nil {
		p.Code, p.Detail = "unreadable reply", string(body)
	}
	outcome := history.Unknown
	if status < http.StatusInternalServerError || status == http.StatusServiceUnavailable {
		outcome = history.Refused
	}
	return Result{Outcome: outcome, Status: status, Code: p.Code, Detail: p.Detail}
}
