package client

import "github.com/ticketd/ticketd/internal/rest"

// Error is a node's refusal, for [errors.As]. Its fields are Status (the HTTP
// status), Code (stable, such as "exhausted"), Title, and Detail, which says
// what to do.
type Error = rest.Error

// A call that no node settled, in time or before its context ended, matches one
// of these. It also matches the last failure at each node, such as
// [ErrNoQuorum], and the context's error.
var (
	// ErrUnavailable means that nothing changed.
	ErrUnavailable = rest.ErrUnavailable
	// ErrOutcomeUnknown means that the request may have been applied.
	ErrOutcomeUnknown = rest.ErrOutcomeUnknown
)

// The API's error codes.
var (
	ErrInvalid          error = rest.Code("invalid")            // a bad parameter
	ErrUnauthorized     error = rest.Code("unauthorized")       // no valid token
	ErrForbidden        error = rest.Code("forbidden")          // the token lacks this right
	ErrNotFound         error = rest.Code("not_found")          // no such generator or node
	ErrMethodNotAllowed error = rest.Code("method_not_allowed") // the route does not take this method
	ErrRetired          error = rest.Code("retired")            // the generator was deleted
	ErrConflict         error = rest.Code("conflict")           // the name has another definition
	ErrExhausted        error = rest.Code("exhausted")          // too few IDs are left
	ErrAliasTaken       error = rest.Code("alias_taken")        // the alias is used
	ErrFrozen           error = rest.Code("frozen")             // the code space is frozen
	ErrNoFreeWorker     error = rest.Code("no_free_worker")     // every worker is leased
	ErrLeaseLost        error = rest.Code("lease_lost")         // the lease is no longer the caller's
	ErrLimitReached     error = rest.Code("limit_reached")      // a quota of the cluster is full
	ErrWouldLoseQuorum  error = rest.Code("would_lose_quorum")  // the removal would stop the cluster
	ErrUpgradePending   error = rest.Code("upgrade_pending")    // it needs a later format; see Client.FinishUpgrade
	ErrTooLarge         error = rest.Code("too_large")          // the body is past its limit
	ErrKeyMismatch      error = rest.Code("key_mismatch")       // the key was used with other parameters
	ErrNoQuorum         error = rest.Code("no_quorum")          // no majority of voters is in reach
	ErrOverloaded       error = rest.Code("overloaded")         // the node's queue is full
	ErrClockSkew        error = rest.Code("clock_skew")         // a clock is too far from the others
)
