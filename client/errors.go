package client

import "github.com/ticketd/ticketd/internal/httpclient"

// Error is a node's refusal, for [errors.As]. Its fields are Status (the HTTP
// status), Code (stable, such as "exhausted"), Title, and Detail, which says
// what to do.
type Error = httpclient.Error

// A call that no node settled, in time or before its context ended, matches one
// of these. It also matches the last failure at each node, such as
// [ErrNoQuorum], and the context's error.
var (
	// ErrUnavailable means that nothing changed.
	ErrUnavailable = httpclient.ErrUnavailable
	// ErrOutcomeUnknown means that the request may have been applied.
	ErrOutcomeUnknown = httpclient.ErrOutcomeUnknown
)

// The API's error codes.
var (
	ErrInvalid          error = httpclient.Code("invalid")            // a bad parameter
	ErrUnauthorized     error = httpclient.Code("unauthorized")       // no valid token
	ErrForbidden        error = httpclient.Code("forbidden")          // the token lacks this right
	ErrNotFound         error = httpclient.Code("not_found")          // no such generator or node
	ErrMethodNotAllowed error = httpclient.Code("method_not_allowed") // the route does not take this method
	ErrRetired          error = httpclient.Code("retired")            // the generator was deleted
	ErrConflict         error = httpclient.Code("conflict")           // the name has another definition
	ErrExhausted        error = httpclient.Code("exhausted")          // too few IDs are left
	ErrAliasTaken       error = httpclient.Code("alias_taken")        // the alias is used
	ErrFrozen           error = httpclient.Code("frozen")             // the sequence or code space is frozen
	ErrPartitionClosed  error = httpclient.Code("closed")             // the partition is closed, or forgotten
	ErrNoFreeWorker     error = httpclient.Code("no_free_worker")     // every worker is leased
	ErrLeaseLost        error = httpclient.Code("lease_lost")         // the lease is no longer the caller's
	ErrLimitReached     error = httpclient.Code("limit_reached")      // a quota of the cluster is full
	ErrWouldLoseQuorum  error = httpclient.Code("would_lose_quorum")  // the removal would stop the cluster
	ErrUpgradePending   error = httpclient.Code("upgrade_pending")    // it needs a later format; see Client.FinishUpgrade
	ErrTooLarge         error = httpclient.Code("too_large")          // the body is past its limit
	ErrKeyMismatch      error = httpclient.Code("key_mismatch")       // the key was used with other parameters
	ErrOverBudget       error = httpclient.Code("over_budget")        // the token has used its budget of IDs, for now
	ErrNoQuorum         error = httpclient.Code("no_quorum")          // no majority of voters is in reach
	ErrOverloaded       error = httpclient.Code("overloaded")         // the node's queue is full
	ErrArchiveBehind    error = httpclient.Code("archive_behind")     // a generator is at its horizon, or the archive cannot vouch for the cluster
	ErrClockSkew        error = httpclient.Code("clock_skew")         // a clock is too far from the others
)
