package gossip

import (
	"strings"
	"testing"

	"github.com/ticketd/ticketd/internal/network"
)

// memberlist would panic.
func TestADescriptionThatIsTooLongForGossipIsRefused(t *testing.T) {
	self := Member{ID: "a", HTTPAddr: strings.Repeat("x", 512) + ":7400"}
	_, err := Start(Config{Network: network.OS{}, Bind: "127.0.0.1:0", Advertise: "127.0.0.1", Self: self})
	if err == nil || !strings.Contains(err.Error(), "too long for gossip") {
		t.Errorf("got %v", err)
	}
}
