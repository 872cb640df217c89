// Package fsm is the state that ticketd's nodes replicate, and the commands
// that read and change it. It knows nothing of Raft, networks, disks or clocks.
//
// The contract:
//
//   - Applying the same entries gives the same state, byte for byte. Apply reads
//     no clock, flag, random source or map order; times, keys and limits arrive
//     in the log.
//   - A bad request is refused and changes nothing. It never panics, for that
//     would stop every node on every replay.
//   - What Apply does, and how things are encoded, depends on the state's [Format].
//   - An entry or snapshot that this version cannot read is an error, on which
//     the node halts. Skipping it would forget grants.
//   - Counters, bitmaps and ceilings only rise. Only idempotency keys are evicted.
//   - Every command is safe to apply twice, because a node asks again when it
//     cannot tell what became of a request. At worst the repeat burns IDs.
//
// This package is a part of the server. Programs use package client.
package fsm
