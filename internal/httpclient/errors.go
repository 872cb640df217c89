package httpclient

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
)

// Code is one of the API's stable error codes, as a target for errors.Is.
type Code string

func (c Code) Error() string { return strings.ReplaceAll(string(c), "_", " ") }

// The two ways in which a call ends with no verdict from the cluster.
var (
	// ErrUnavailable means that no node served the request and nothing changed.
	ErrUnavailable = errors.New("cluster unavailable")
	// ErrOutcomeUnknown means that the request may have been applied.
	ErrOutcomeUnknown error = Code("outcome_unknown")
)

// Error is a node's refusal.
type Error struct {
	Status int    `json:"status"`
	Code   string `json:"code"` // empty if something other than ticketd answered
	Title  string `json:"title"`
	Detail string `json:"detail"`
}

func (e *Error) Error() string {
	if e.Code == "" {
		return e.Detail
	}
	return fmt.Sprintf("%s (%s)", e.Detail, e.Code)
}

// Is matches the Code that e carries.
func (e *Error) Is(target error) bool {
	code, ok := target.(Code)
	return ok && string(code) == e.Code
}

func invalid(detail string) *Error {
	return &Error{Status: http.StatusBadRequest, Code: "invalid", Title: "Bad Request", Detail: detail}
}

// parseError reads a reply that is not a success. A proxy or the wrong server
// may have sent it, so it need not be a problem document.
func parseError(status int, body []byte) *Error {
	e := new(Error)
	if json.Unmarshal(body, e) != nil || e.Code == "" {
		*e = Error{Title: http.StatusText(status)}
		e.Detail = fmt.Sprintf("HTTP %d, not from ticketd's API: %.120q", status, strings.TrimSpace(string(body)))
	}
	e.Status = status
	if e.Detail == "" {
		e.Detail = e.Title
	}
	return e
}

// gaveUp is the error of a call that no node settled.
type gaveUp struct {
	verdict error   // ErrUnavailable or ErrOutcomeUnknown
	causes  []error // the last failure at each node, then the context's error
}

func (e *gaveUp) Error() string {
	causes := make([]string, len(e.causes))
	for i, cause := range e.causes {
		causes[i] = cause.Error()
	}
	return e.verdict.Error() + ": " + strings.Join(causes, "; ")
}

func (e *gaveUp) Unwrap() []error { return append([]error{e.verdict}, e.causes...) }
