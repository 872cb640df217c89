// Package problem holds the refusals that every layer shares. One is made where
// its cause is known and reaches the user unchanged.
package problem

import (
	"cmp"
	"errors"
	"fmt"
	"time"
)

// Code is the stable name of a kind of refusal.
type Code string

// The codes of the API.
const (
	Invalid          Code = "invalid"
	Unauthorized     Code = "unauthorized"
	Forbidden        Code = "forbidden"
	NotFound         Code = "not_found"
	MethodNotAllowed Code = "method_not_allowed"
	Retired          Code = "retired"
	Conflict         Code = "conflict"
	Exhausted        Code = "exhausted"
	AliasTaken       Code = "alias_taken"
	Frozen           Code = "frozen"
	Closed           Code = "closed"
	NoFreeWorker     Code = "no_free_worker"
	LeaseLost        Code = "lease_lost"
	LimitReached     Code = "limit_reached"
	WouldLoseQuorum  Code = "would_lose_quorum"
	UpgradePending   Code = "upgrade_pending"
	Outdated         Code = "outdated"
	TooLarge         Code = "too_large"
	KeyMismatch      Code = "key_mismatch"
	OverBudget       Code = "over_budget"
	NoQuorum         Code = "no_quorum"
	Overloaded       Code = "overloaded"
	ClockSkew        Code = "clock_skew"
	ArchiveBehind    Code = "archive_behind"
	OutcomeUnknown   Code = "outcome_unknown"
)

// statuses are spelled as numbers, so that the state machine links no HTTP.
var statuses = map[Code]int{
	Invalid: 400, Unauthorized: 401, Forbidden: 403, NotFound: 404, MethodNotAllowed: 405,
	Conflict: 409, Exhausted: 409, AliasTaken: 409, Frozen: 409, Closed: 409, NoFreeWorker: 409, LeaseLost: 409,
	LimitReached: 409, WouldLoseQuorum: 409, UpgradePending: 409,
	Retired: 410, Outdated: 412, TooLarge: 413, KeyMismatch: 422, OverBudget: 429,
	NoQuorum: 503, Overloaded: 503, ClockSkew: 503, ArchiveBehind: 503,
}

// Status returns the HTTP status that goes with the code. That of an unknown outcome is 504.
func (c Code) Status() int { return cmp.Or(statuses[c], 504) }

// Error is a refusal. Its detail names the cause and says what to do.
type Error struct {
	Code   Code   `json:"code"`
	Detail string `json:"detail"`
	// RetryAfter is how long it is no use to ask again, if the node that refuses knows.
	RetryAfter time.Duration `json:"-"`
}

func (e *Error) Error() string { return e.Detail }

// New returns a refusal with a formatted detail.
func New(code Code, format string, args ...any) error {
	return &Error{Code: code, Detail: fmt.Sprintf(format, args...)}
}

// From returns the refusal in err. Any other error is an unknown outcome, the
// one answer that promises nothing.
func From(err error) *Error {
	if refusal, ok := errors.AsType[*Error](err); ok {
		return refusal
	}
	return &Error{Code: OutcomeUnknown, Detail: err.Error()}
}

// Is reports whether err is a refusal with the given code.
func Is(err error, code Code) bool {
	refusal, ok := errors.AsType[*Error](err)
	return ok && refusal.Code == code
}
