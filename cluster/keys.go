package cluster

import (
	"strings"

	"github.com/ticketd/ticketd/internal/clusterkey"
)

// keyMismatch reports a peer that holds another cluster key, or none.
func (l *logs) keyMismatch(reason string) {
	l.warn(clusterkey.ErrMismatch.Error()+", so a peer is kept out; give every node the same --cluster-key-file", "reason", reason)
}

// isKeyMismatch reads one of memberlist's messages, which come only as text.
func isKeyMismatch(message string) bool {
	return strings.Contains(message, "no installed keys could decrypt") ||
		strings.Contains(message, "encryption is not configured") ||
		strings.Contains(message, "remote state is not encrypted")
}
