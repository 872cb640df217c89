// Package peers finds out how the other nodes are.
//
// Gossip takes seconds to notice a failure, and knows nothing of lag or clocks. So a [Poller] trades a [Report] with
// every other node twice a second. The rest of the node sees the outcome only as a [View], which never changes.
//
// The reports also let a node learn that its own data cannot be trusted: see [Witness] and [Hashes].
package peers
