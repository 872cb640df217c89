// Package madeupkey marks the idempotency keys that a client makes up for its own
// retries. Such a key names nothing, so a ledger refuses it as it refuses no key.
package madeupkey

// Prefix starts each of them.
const Prefix = "made-up:"
