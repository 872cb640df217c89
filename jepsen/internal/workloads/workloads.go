// Package workloads holds the clients that call the cluster during a run, and
// what their histories must satisfy. Each workload registers itself from its own file.
package workloads

import (
	"context"
	"fmt"
	"slices"

	"github.com/ticketd/ticketd/jepsen/internal/answers"
	"github.com/ticketd/ticketd/jepsen/internal/api"
	"github.com/ticketd/ticketd/jepsen/internal/catalog"
	"github.com/ticketd/ticketd/jepsen/internal/checkers"
	"github.com/ticketd/ticketd/jepsen/internal/history"
	"github.com/ticketd/ticketd/jepsen/internal/hosts"
)

// Workload is one way to use the cluster. Its generators are its own.
type Workload struct {
	Name, About string
	// Flags, if set, returns more flags for the server at a place.
	Flags func(hosts.Place) []string
	// Setup is sent before the first fault. Each request must be safe to repeat.
	Setup []api.Request
	// AfterRelease says that it needs what the release lacks, so it cannot run on a cluster that the release founds.
	AfterRelease bool
	// NeedsArchive says that only a disaster can prove it wrong.
	NeedsArchive bool
	// Exact says that its sequence loses nothing in a restore, neither a key nor a number. Its checks then span the generations.
	Exact bool
	// Run makes and records calls until ctx ends, which is after the last fault
	// has healed. An error fails the run.
	Run func(ctx context.Context, env *Env) error
	// Check judges this workload's calls. It may be given the history so far, so it
	// must not mind calls that are missing. It must not change ops, or their order.
	Check func(ops []*history.Op) []checkers.Finding
	// CheckEnd, if set, judges what holds only for the history of a complete run.
	CheckEnd func(ops []*history.Op) []checkers.Finding
}

// Catalog holds every workload.
var Catalog = catalog.New[Workload]("workload")

func register(w Workload) { Catalog.Add(w.Name, w) }

func ofKind(ops []*history.Op, kind string) []*history.Op {
	return slices.DeleteFunc(slices.Clone(ops), func(op *history.Op) bool { return op.Kind != kind })
}

// everyKindDone returns a check that keeps one busy kind of call from hiding that another never worked.
func everyKindDone(workload string, kinds ...string) func([]*history.Op) []checkers.Finding {
	return func(ops []*history.Op) (found []checkers.Finding) {
		for _, kind := range kinds {
			if !slices.ContainsFunc(ops, func(op *history.Op) bool { return op.Kind == kind && op.Outcome == history.Done }) {
				found = append(found, checkers.Finding{Check: "traffic", Message: fmt.Sprintf("no %q call of %s was done", kind, workload)})
			}
		}
		return found
	}
}

// Recheck asks the cluster at env whether the answers that this workload has had so far still hold.
func (w Workload) Recheck(env *Env) (err error) {
	env.Spawn(1, func(c *Client) { err = answers.Recheck(c, c.Rand, env.Recorder.Ops()[w.Name], w.Exact) })
	return err
}
