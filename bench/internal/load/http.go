package load

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http/httputil"
	"slices"
	"strconv"
)

// An Endpoint is where and how to reach an HTTP server.
type Endpoint struct {
	Addr  string
	TLS   *tls.Config // nil for plain HTTP
	Token string
}

// A Post is a request. Its fields are reused from one request to the next.
type Post struct {
	Path, Key, Body []byte // Key is an Idempotency-Key, or empty
	Scope           int64  // of the values that it asks for
}

// A Reader finds the values in the body of a reply.
type Reader func(body []byte) (Span, error)

// httpClient speaks just enough HTTP/1.1 on one connection. The client of
// net/http would spend more time on a request than the server does.
type httpClient struct {
	net.Conn
	in      *bufio.Reader
	headers string
	next    func(*Post)
	read    Reader

	post      Post
	out, body []byte
}

// DialHTTP returns a client that has next fill in each request.
func DialHTTP(to Endpoint, next func(*Post), read Reader) (Client, error) {
	conn, err := net.DialTimeout("tcp", to.Addr, patience)
	if err != nil {
		return nil, err
	}
	if to.TLS != nil {
		conn = tls.Client(conn, to.TLS)
	}
	headers := " HTTP/1.1\r\nHost: " + to.Addr + "\r\nContent-Type: application/json\r\n"
	if to.Token != "" {
		headers += "Authorization: Bearer " + to.Token + "\r\n"
	}
	return &httpClient{Conn: conn, in: bufio.NewReader(conn), headers: headers, next: next, read: read}, nil
}

// Same fills in the same request every time.
func Same(path, body string) func(*Post) {
	return func(p *Post) { p.Path, p.Body = append(p.Path[:0], path...), append(p.Body[:0], body...) }
}

func (c *httpClient) Take() (Span, error) {
	c.next(&c.post)
	out := append(append(append(c.out[:0], "POST "...), c.post.Path...), c.headers...)
	if len(c.post.Key) > 0 {
		out = append(append(append(out, "Idempotency-Key: "...), c.post.Key...), "\r\n"...)
	}
	out = strconv.AppendInt(append(out, "Content-Length: "...), int64(len(c.post.Body)), 10)
	c.out = append(append(out, "\r\n\r\n"...), c.post.Body...)
	if _, err := c.Write(c.out); err != nil {
		return Span{}, err
	}

	ok, err := c.receive()
	if err != nil {
		return Span{}, err
	}
	if !ok {
		return Span{}, Refusal(bytes.TrimSpace(c.body))
	}
	span, err := c.read(c.body)
	span.Scope = c.post.Scope
	return span, err
}

// receive reads a reply into c.body, and reports whether its status is 2xx.
func (c *httpClient) receive() (ok bool, err error) {
	line, err := c.in.ReadSlice('\n')
	ok = bytes.HasPrefix(line, []byte("HTTP/1.1 2"))
	length := -1
	for err == nil && len(line) > len("\r\n") {
		line, err = c.in.ReadSlice('\n')
		if value, found := bytes.CutPrefix(line, []byte("Content-Length: ")); found && err == nil {
			length, err = strconv.Atoi(string(bytes.TrimSpace(value)))
		}
	}
	switch {
	case err != nil:
	case length >= 0:
		c.body = slices.Grow(c.body[:0], length)[:length]
		_, err = io.ReadFull(c.in, c.body)
	default:
		c.body, err = io.ReadAll(httputil.NewChunkedReader(c.in))
		_, end := c.in.Discard(len("\r\n"))
		err = errors.Join(err, end)
	}
	return ok, err
}

// ReadBlock reads a block.
func ReadBlock(body []byte) (Span, error) {
	first, err := strconv.ParseInt(string(stringAfter(body, `"first"`)), 10, 64)
	if err != nil {
		return Span{}, fmt.Errorf("no block in %q", body)
	}
	last, err := strconv.ParseInt(string(stringAfter(body, `"last"`)), 10, 64)
	return Span{First: first, Last: last}, err
}

// ReadID reads a list of one ID.
func ReadID(body []byte) (Span, error) {
	id, err := strconv.ParseInt(string(stringAfter(body, `"ids"`)), 10, 64)
	return One(id), err
}

// ReadCode reads a list of one code. Its bytes, eight at most, make up its value.
func ReadCode(body []byte) (Span, error) {
	code := stringAfter(body, `"codes"`)
	if len(code) == 0 || len(code) > 8 {
		return Span{}, fmt.Errorf("no short code in %q", body)
	}
	var value int64
	for _, b := range code {
		value = value<<8 | int64(b)
	}
	return One(value), nil
}

// ReadNothing takes any reply.
func ReadNothing([]byte) (Span, error) { return Nothing, nil }

// stringAfter returns the first JSON string that follows key.
func stringAfter(body []byte, key string) []byte {
	_, body, _ = bytes.Cut(body, []byte(key))
	_, body, _ = bytes.Cut(body, []byte(`"`))
	body, _, _ = bytes.Cut(body, []byte(`"`))
	return body
}
