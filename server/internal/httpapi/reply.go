package httpapi

import (
	"bytes"
	"encoding/json"
	"errors"
	"mime"
	"net/http"
	"strconv"
	"strings"

	"github.com/ticketd/ticketd/internal/problem"
	"github.com/ticketd/ticketd/server/internal/service"
)

const (
	jsonType    = "application/json"
	textType    = "text/plain; charset=utf-8"
	problemType = "application/problem+json"
)

// write sends a reply. No cache may keep one: it would hand out an ID twice.
func (c *call) write(status int, contentType string, body []byte) error {
	c.http.SetStatusCode(status)
	c.http.SetContentType(contentType)
	c.setHeader("Cache-Control", "no-store")
	switch {
	case len(body) <= roomBytes:
		c.http.SetBody(body) // a copy, since it goes out when the call has another user
	case len(body) > largeBytes:
		c.writeLarge(body)
	default:
		c.http.Response.SetBodyRaw(body) // the connection would keep a copy's memory
	}
	return nil
}

// reply sends value as JSON, or as lines of text if it has that form and the caller prefers it.
func reply[T any](c *call, status int, value T) error {
	if text, ok := any(value).(interface{ Lines() []string }); ok && c.wantsText() {
		return c.write(status, textType, []byte(strings.Join(text.Lines(), "\n")+"\n"))
	}
	body, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return c.write(status, jsonType, append(body, '\n'))
}

// wantsText reports whether the caller names text/plain and prefers it to JSON.
// Many HTTP libraries list both by default, with equal weight, and mean JSON.
func (c *call) wantsText() bool {
	accept := strings.ToLower(string(bytes.Join(c.http.Request.Header.PeekAll("Accept"), []byte(","))))
	if !strings.Contains(accept, "text/plain") {
		return false
	}
	text, _ := weight(accept, "text/plain")
	if named, ok := weight(accept, "application/json"); ok {
		return text > named
	}
	wildcard, ok := weight(accept, "application/*")
	if !ok {
		wildcard, _ = weight(accept, "*/*")
	}
	return text > 0 && text >= wildcard
}

// weight returns the q that an Accept header gives a media range, if it lists it.
func weight(accept, mediaRange string) (q float64, listed bool) {
	for item := range strings.SplitSeq(accept, ",") {
		// With malformed parameters it still returns the type.
		if name, params, _ := mime.ParseMediaType(item); name == mediaRange {
			if q, err := strconv.ParseFloat(params["q"], 64); err == nil {
				return q, true
			}
			return 1, true
		}
	}
	return 0, false
}

// replyList sends {"field": ["a", "b"]}, or one item a line. What appendItem
// adds must need no escaping in JSON.
func replyList[T any](c *call, field string, items []T, appendItem func([]byte, T) []byte) error {
	body := c.scratch(24 + 24*len(items))
	if c.wantsText() {
		for _, item := range items {
			body = append(appendItem(body, item), '\n')
		}
		return c.write(http.StatusOK, textType, body)
	}
	body = append(append(append(body, `{"`...), field...), `":[`...)
	for i, item := range items {
		if i > 0 {
			body = append(body, ',')
		}
		body = append(appendItem(append(body, '"'), item), '"')
	}
	return c.write(http.StatusOK, jsonType, append(body, "]}\n"...))
}

func appendID(body []byte, id int64) []byte { return strconv.AppendInt(body, id, 10) }

func appendText(body []byte, text string) []byte { return append(body, text...) }

// markReplayed says so if a reply is the repeat of an earlier one.
func (c *call) markReplayed(replayed bool) {
	if replayed {
		c.setHeader("Idempotent-Replayed", "true")
	}
}

// A problemReply is a refusal, as RFC 9457 describes.
type problemReply struct {
	Status int    `json:"status"`
	Title  string `json:"title"`
	*problem.Error
}

// refuse sends a problem.
func (c *call) refuse(err error) {
	if outdated, ok := errors.AsType[*service.OutdatedError](err); ok {
		c.setHeader(revisionHeader, strconv.FormatUint(outdated.Revision, 10))
		err = problem.New(problem.Outdated, "%v; if the request still stands, send it with %s: %d", err, revisionHeader, outdated.Revision)
	}
	refusal := problem.From(err)
	status := refusal.Code.Status()
	if status == http.StatusServiceUnavailable {
		c.setHeader("Retry-After", "1")
	} else if refusal.RetryAfter > 0 {
		c.setHeader("Retry-After", strconv.Itoa(int(refusal.RetryAfter.Seconds())))
	}
	body, _ := json.Marshal(problemReply{status, http.StatusText(status), refusal}) // strings and a number cannot fail
	_ = c.write(status, problemType, append(body, '\n'))
}
