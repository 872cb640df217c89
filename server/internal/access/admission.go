package access

import (
	"context"
	"time"

	"github.com/ticketd/ticketd/internal/problem"
	"github.com/ticketd/ticketd/server/internal/access/internal/fair"
)

// A Resource is something of which a node has only so much. A request takes a slot before it uses one.
type Resource int

// The resources.
const (
	Requests       Resource = iota // under way
	Lists                          // being made, each of which may fill megabytes
	BulkWork                       // long pipelines, requests for many IDs, and replies with lists of words
	Parsing                        // of large bodies
	LargeBodies                    // up to 256 KiB, from their last byte to their reply
	HugeBodies                     // likewise, up to 1 MiB
	LargePlans                     // likewise, for the files of definitions that are larger still
	UnsentReplies                  // of lists and bulk work, until their client has read them
	ReadAhead                      // MiB of commands from clients that do not read their replies yet
	PartitionLists                 // each keeps a processor busy
	Imports                        // each keeps a file on the disk
	Backups                        // each keeps a view of the state alive
	Scrapes                        // of the metrics
	tokenQuestions                 // to the leader, about tokens that this node does not know
	resourceCount
)

// A Slot is a caller's part of a Resource. The zero Slot holds nothing.
type Slot = fair.Slot

// A supply is what a node has of one resource.
type supply struct {
	fair.Pool
	refusal error
}

// newSupplies is the admission table. Open slots go to whoever comes first, and no token or generator
// gets all the shared ones. What may reach the leader must stay well below the cluster's limit on
// commands under way, which leaves room there for probes, refills and renewals.
func newSupplies() [resourceCount]supply {
	refusal := func(what string) error {
		return problem.New(problem.Overloaded, "this node has no room for more %s; try again shortly, or at another node", what)
	}
	return [...]supply{
		Requests:       {fair.Pool{Open: 1024, Shared: 6144}, refusal("requests of this token or generator")},
		Lists:          {fair.Pool{Shared: 8, Patience: 2 * time.Second}, refusal("lists for this token")},
		BulkWork:       {fair.Pool{Open: 48, Shared: 32, Patience: 5 * time.Second}, refusal("large requests of this token or generator")},
		Parsing:        {fair.Pool{Shared: 8, Patience: 2 * time.Second}, refusal("large bodies of this token or generator")},
		LargeBodies:    {fair.Pool{Shared: 512}, refusal("large bodies of this token or generator")},
		HugeBodies:     {fair.Pool{Shared: 128}, refusal("large bodies of this token or generator")},
		LargePlans:     {fair.Pool{Open: 2}, refusal("large files of definitions at once")},
		UnsentReplies:  {fair.Pool{Shared: 160}, refusal("large replies that this token's clients have not read")},
		ReadAhead:      {fair.Pool{Shared: 128}, refusal("commands that wait for their client to read")},
		PartitionLists: {fair.Pool{Open: 1, Patience: 5 * time.Second}, refusal("lists of partitions")},
		Imports:        {fair.Pool{Open: 4}, refusal("imports at once")},
		Backups:        {fair.Pool{Open: 2}, refusal("backups at once")},
		Scrapes:        {fair.Pool{Open: 16}, refusal("scrapes at once")},
		tokenQuestions: {fair.Pool{Open: 1024, Shared: 2048}, refusal("questions to the leader about unknown tokens")},
	}
}

// Admit returns a slot, which the caller must release, or refuses with "overloaded".
// A token's share is divided by name: the generator's, or failing that the route's
// or the connection's. Where no tokens are checked, all callers count as one token.
func (c Caller) Admit(ctx context.Context, resource Resource, name string) (Slot, error) {
	return c.gate.supplies[resource].take(ctx, c.account.number, name)
}

func (s *supply) take(ctx context.Context, tenant uint64, name string) (Slot, error) {
	slot, ok := s.Take(ctx, tenant, name)
	if !ok {
		return slot, s.refusal
	}
	return slot, nil
}
