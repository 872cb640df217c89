package service

import (
	"context"
	"time"

	"github.com/ticketd/ticketd/internal/problem"
	"github.com/ticketd/ticketd/server/internal/service/internal/fair"
)

// A Resource is something of which a node has only so much. The front ends take a
// slot before they use one, and no token or generator gets all the slots.
type Resource int

// The resources.
const (
	Requests      Resource = iota // under way
	Lists                         // being made, each of which may fill megabytes
	BulkWork                      // long pipelines, requests for many IDs, and replies with lists of words
	Parsing                       // of large bodies
	LargeBodies                   // up to 256 KiB, from their last byte to their reply
	HugeBodies                    // likewise, up to 1 MiB
	UnsentReplies                 // of lists and bulk work, until their client has read them
	ReadAhead                     // MiB of commands from clients that do not read their replies yet
	resourceCount
)

// A Slot is a caller's part of a Resource. The zero Slot holds nothing.
type Slot = fair.Slot

// A supply is what a node has of one resource.
type supply struct {
	fair.Pool
	refusal error
}

// newSupplies sets the limits. Their sum must stay well below the cluster's limit on
// commands under way, which leaves room there for probes, refills and renewals.
func newSupplies() [resourceCount]supply {
	refusal := func(what string) error {
		return problem.New(problem.Overloaded, "this node has no room for more %s; try again shortly, or at another node", what)
	}
	return [...]supply{
		Requests:      {fair.Pool{Open: 1024, Shared: 6144}, refusal("requests of this token or generator")},
		Lists:         {fair.Pool{Shared: 8, Patience: 2 * time.Second}, refusal("lists for this token")},
		BulkWork:      {fair.Pool{Open: 48, Shared: 32, Patience: 5 * time.Second}, refusal("large requests of this token or generator")},
		Parsing:       {fair.Pool{Shared: 8, Patience: 2 * time.Second}, refusal("large bodies of this token or generator")},
		LargeBodies:   {fair.Pool{Shared: 512}, refusal("large bodies of this token or generator")},
		HugeBodies:    {fair.Pool{Shared: 128}, refusal("large bodies of this token or generator")},
		UnsentReplies: {fair.Pool{Shared: 160}, refusal("large replies that this token's clients have not read")},
		ReadAhead:     {fair.Pool{Shared: 128}, refusal("commands that wait for their client to read")},
	}
}

// Stranger returns a caller who has shown no token. It passes no access check, but can take slots.
func (s *Service) Stranger() Caller { return Caller{s: s, account: &s.accounts.anonymous} }

// Admit returns a slot, which the caller must release, or refuses with "overloaded".
// A token's share is divided by name: the generator's, or failing that the route's
// or the connection's. Where no tokens are checked, all callers count as one token.
func (c Caller) Admit(ctx context.Context, resource Resource, name string) (Slot, error) {
	supply := &c.s.supplies[resource]
	slot, ok := supply.Take(ctx, c.account.number, name)
	if !ok {
		return slot, supply.refusal
	}
	return slot, nil
}
