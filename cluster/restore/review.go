package restore

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/ticketd/ticketd/fsm"
)

// review finds a plan's objections, warnings and unknowns. An objection is a sign that the restore would issue an ID
// again, or would lose something for good. Nobody uses a drill's IDs, so few of them apply to it.
func (r *Restoration) review(now time.Time) {
	r.Objections, r.Warnings, r.Unknown, r.Wait = []string{}, []string{}, []string{}, 0
	usedUp := r.Paths(func(g Generator) bool { return g.UsedUp })
	if usedUp != "" && r.options.Skips.HasUsual {
		r.object("the skip would use up %s", usedUp)
	} else if usedUp != "" {
		r.warn("these are used up, since nothing is left beyond their horizons: %s", usedUp)
	}
	if r.archive != nil {
		r.reviewArchive(now)
	} else {
		r.reviewGuess()
	}
	if !r.Drill {
		r.reviewCost()
	}
}

func (r *Restoration) object(format string, args ...any) {
	r.Objections = append(r.Objections, fmt.Sprintf(format, args...))
}

func (r *Restoration) warn(format string, args ...any) {
	r.Warnings = append(r.Warnings, fmt.Sprintf(format, args...))
}

// Paths lists the first few generators that meet a condition, and says how many more do.
func (r *Restoration) Paths(condition func(Generator) bool) string {
	return r.list(func(g Generator) (string, bool) { return g.Path(), condition(g) })
}

func (r *Restoration) list(describe func(Generator) (text string, listed bool)) string {
	const shown = 10
	var texts []string
	for _, g := range r.Generators {
		text, listed := describe(g)
		if listed {
			texts = append(texts, text)
		}
	}
	if len(texts) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(texts[:shown], ", "), len(texts)-shown)
	}
	return strings.Join(texts, ", ")
}

// reviewGuess is for a restore without an archive. It looks for signs that the operator's skip is too small.
func (r *Restoration) reviewGuess() {
	r.Unknown = []string{
		"Whether --skip is enough. If a generator has moved further since, the difference will be issued again.",
		"Whether this machine's clock is right. It said " + r.Clock + ", and snowflakes go on from there. " +
			"If that is behind the old cluster's time, they may be issued again: set the clock and start over.",
		"Generators created since. They are gone: create them again above their highest ID, or import their codes.",
		"Aliases claimed since. Every code space is frozen: import them, then run 'ticketd codespace resume'.",
		"Rows of ledgers since. Their IDs show as skipped, and a repeat with one of their keys gets a fresh grant.",
		"Other changes since, such as a raised max, a deletion or a revoked token. Make them again.",
		"Whether old nodes still run. Stop every one, and start no second cluster from the same state.",
	}
	hasSnowflake := slices.ContainsFunc(r.Generators, func(g Generator) bool { return g.Kind == fsm.Snowflakes })
	if hasSnowflake && r.From.Age.Milliseconds() < -fsm.MaxSkewMS {
		r.object("this machine's clock is %v before the time of saving, and snowflakes skip by that clock: set it right",
			-r.From.Age.Round(time.Second))
	}
	outrun := r.list(func(g Generator) (string, bool) {
		perHour, _ := r.saved.Rate(g.before)
		since := math.Ceil(perHour * r.From.Age.Hours())
		count, given := r.options.Skips.of(g.Kind, g.Name)
		return fmt.Sprintf("%s (%.0f)", g.Path(), since), given && since > float64(count) && g.UsedRatio < 1 && !g.Short
	})
	if outrun != "" {
		r.warn("at their recent rates until now, these would have moved further than their skip: %s", outrun)
	}
	if r.Drill {
		return
	}
	r.reviewOrigin()
	if r.sources.Backup != nil {
		r.reviewReceipt()
	}
	if r.saved.State.Archive().Mode == fsm.ArchiveEnabled {
		r.warn("this cluster had an archive, from which 'ticketd archive restore' and 'ticketd recover --archive' need no guess. " +
			"After a restore with --skip alone, never restore from that archive, and give the new cluster an empty one")
	}
}

// reviewOrigin looks for signs that another cluster has gone further than the saved state.
func (r *Restoration) reviewOrigin() {
	from := r.From
	if from.Removed {
		r.object("this node was removed, and its cluster went on without it and may still run: prefer a member's directory or a later backup")
	}
	if from.Successor != "" {
		r.object("this node's cluster was replaced by the cluster %.40q: stop that one first, and skip all that it burned and issued too",
			from.Successor)
	}
	if from.YieldedTo != "" {
		r.object("this node found the cluster %.40q still running: stop that one first, and skip all that it has issued since", from.YieldedTo)
	}
	if from.Fault != "" {
		r.object("this node had stopped itself with the fault %q, so its data may lack grants: prefer another member's directory", from.Fault)
	}
	if from.Drill {
		r.object("this is the state of a drill, which knows nothing of what the real cluster has issued since and cannot stop it: " +
			"use the real cluster's, or add --drill")
	}
}

// reviewCost warns of what a restore burns for good, if the operator has not asked for it by name.
func (r *Restoration) reviewCost() {
	skips := r.options.Skips
	unasked := func(g Generator) bool {
		return g.Kind != fsm.Snowflakes && !g.UsedUp && !g.before.Retired && !skips.names(g.Kind, g.Name)
	}
	costly := r.Paths(func(g Generator) bool { return unasked(g) && g.UsedRatio-g.before.Share > (1-g.before.Share)/10 })
	if costly != "" && skips.HasUsual {
		r.warn("over a tenth of what is left is burned in %s; --skip KIND/NAME=N gives one a skip of its own", costly)
	}
	if r.Exact {
		return // only a sequence that has chosen a headroom gets gaps
	}
	gapped := r.Paths(func(g Generator) bool {
		return unasked(g) && g.before.Partitioned && g.after.Distance > g.before.Distance
	})
	if gapped != "" {
		r.warn("every partition of %s gets a gap, which cannot be closed once the cluster has started. For numbers without gaps, "+
			"restore with --skip sequences/NAME=0, and set them from your database with 'ticketd sequence import'", gapped)
	}
}
