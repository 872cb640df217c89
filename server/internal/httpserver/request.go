package httpserver

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"runtime/debug"
	"strings"
	"time"

	"github.com/valyala/fasthttp"
)

// awaitBody gives a body a time limit of its own.
func awaitBody(header *fasthttp.RequestHeader) (config fasthttp.RequestConfig) {
	if length := header.ContentLength(); length > 0 || length == chunked {
		config.ReadTimeout = bodyTimeout
	}
	return config
}

func (s *Server) handle(request *fasthttp.RequestCtx) {
	if request.Request.Header.IsHTTP11() && len(request.Request.Header.Peek("Expect")) > 0 && !request.Request.MayContinue() {
		s.refuse(request, http.StatusExpectationFailed, "Expect can only be 100-continue")
		return
	}
	s.run(request, request.RequestBodyStream())
	// Given a deadline in this way, fasthttp sends the reply at once. Otherwise it would
	// hold it back until it had the replies to all the requests that have arrived behind it.
	_ = request.SetWriteDeadline(time.Now().Add(writeTimeout)) // if it fails, so does the write
}

// expect decides on a request whose client waits for "100 Continue". The handler
// runs without the body, so that a refusal comes before an upload and not after it.
func (s *Server) expect(request *fasthttp.RequestCtx) int {
	defer allowWrite(request)
	var body unsentBody
	if awaitBody(&request.Request.Header).ReadTimeout == 0 {
		return http.StatusContinue // there is none
	}
	s.run(request, &body)
	if body.wanted {
		request.Response.ResetBody()
		return http.StatusContinue
	}
	return request.Response.StatusCode()
}

// allowWrite is for "100 Continue" and for refusals of malformed requests. fasthttp sets
// no deadline for those, so they would have none, or the one that is left from the handshake.
func allowWrite(request *fasthttp.RequestCtx) {
	_ = request.Conn().SetWriteDeadline(time.Now().Add(writeTimeout)) // if it fails, so does the write
}

// run calls the handler. A panic costs only its connection.
func (s *Server) run(request *fasthttp.RequestCtx, body io.Reader) {
	c := request.Conn().(*Conn)
	defer func() {
		c.stopWatching()
		if cause := recover(); cause != nil {
			s.config.Logger.Error("a request has panicked", "cause", cause, "stack", string(debug.Stack()))
			c.Conn.Close()
		}
	}()
	c.body.reset(body, request.Request.Header.ContentLength())
	s.beginReply(&request.Response.Header)
	// Load balancers check a server's health with "OPTIONS *", which names no route.
	if !request.IsOptions() || string(request.RequestURI()) != "*" {
		s.config.Handler(c, request)
	}
	c.unread = !c.body.ended()
	if s.stopping.Err() != nil {
		request.SetConnectionClose()
	}
}

// reject answers a request that fasthttp could not read.
func (s *Server) reject(request *fasthttp.RequestCtx, err error) {
	allowWrite(request)
	_, tooLong := errors.AsType[*fasthttp.ErrSmallBuffer](err)
	_, broken := errors.AsType[net.Error](err)
	switch {
	case tooLong:
		s.refuse(request, http.StatusRequestHeaderFieldsTooLarge, "the headers are past the limit of 20 KiB")
	case broken: // or out of time
		s.beginReply(&request.Response.Header)
		request.Conn().(*Conn).Conn.Close()
	default:
		s.refuse(request, http.StatusBadRequest, "the request is not valid HTTP/1.1, or was cut short")
	}
}

// refuse sends a problem in the form that the API has, and closes the connection.
func (s *Server) refuse(request *fasthttp.RequestCtx, status int, detail string) {
	s.beginReply(&request.Response.Header)
	request.SetStatusCode(status)
	request.SetContentType("application/problem+json")
	fmt.Fprintf(request, `{"status":%d,"title":%q,"code":"invalid","detail":%q}`+"\n", status, http.StatusText(status), detail)
	request.SetConnectionClose()
	request.Conn().(*Conn).unread = true
}

// A datedHeader is what every reply of one second starts from. fasthttp's own Date
// comes from a goroutine that never ends, which no test for leaks and no simulated
// clock would accept. It ignores a Date that is set, but keeps one that it has parsed.
type datedHeader struct {
	second int64
	fasthttp.ResponseHeader
}

func (s *Server) beginReply(header *fasthttp.ResponseHeader) {
	now := time.Now()
	if dated := s.header.Load(); dated != nil && dated.second == now.Unix() {
		dated.CopyTo(header)
		return
	}
	text := "HTTP/1.1 200 OK\r\nDate: " + now.UTC().Format(http.TimeFormat) + "\r\nContent-Length: 0\r\n\r\n"
	_ = header.Read(bufio.NewReader(strings.NewReader(text))) // it is well formed
	header.SetProtocol(nil)
	header.SetStatusMessage(nil) // or every status would be "OK"
	dated := &datedHeader{second: now.Unix()}
	header.CopyTo(&dated.ResponseHeader)
	s.header.Store(dated)
}
