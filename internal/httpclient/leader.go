package httpclient

import (
	"strconv"
)

// forwardedHeader is in a follower's reply to a request that it passed to the leader.
// It holds the follower's term, during which the leader stays the same.
const forwardedHeader = "Ticketd-Forwarded"

// firstNode returns the node to ask first. That is the preferred one, unless it is a
// follower and the request would be quicker at the leader. Then the call tries another.
// Each node gets one such try in a term, so one that is dead or hung costs little.
func (c *Caller) firstNode(preferred int, req Request) int {
	term := c.notLeading[preferred].Load()
	if !req.ForLeader || term == 0 {
		return preferred
	}
	for node := range c.notLeading {
		if c.notLeading[node].Swap(term) != term {
			return node
		}
	}
	return preferred
}

// noteRole remembers whether the sender of a reply leads.
func (c *Caller) noteRole(reply *Reply) {
	term, _ := strconv.ParseUint(reply.Header.Get(forwardedHeader), 10, 64) // the leader sends none
	c.notLeading[reply.node].Store(term)
}
