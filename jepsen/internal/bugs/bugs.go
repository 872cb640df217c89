// Package bugs holds mistakes to plant in ticketd, to prove that the suite would catch them.
//
// A bug is a patch of the real source. When that source changes, the patch stops
// applying and this package's test fails: carry the mistake over to the new code.
//
// To build a binary takes longer than to catch most bugs, so those of the Catalog share one. Their
// patches must change nothing unless PLANTED holds, which stands for "this bug is switched on".
package bugs

import (
	"fmt"
	"strings"

	"github.com/ticketd/ticketd/jepsen/internal/build"
	"github.com/ticketd/ticketd/jepsen/internal/catalog"
)

// Bug is a mistake, and the run that must find a violation because of it.
type Bug struct {
	Name, About       string
	Patches           []build.Patch
	Workloads, Faults []string
	// Stalls is set if the bug repeats no ID, and the check of liveness alone must catch it.
	Stalls bool
	// Sign is for the simulator: a text near the end of a failure's log if this bug is
	// its cause. Without it, any other stall would count as finding the bug.
	Sign string
	// Checks, if set, take the place of Sign: one of these checks of the simulator must fail.
	Checks []string
	// NeedsDisaster has the simulator hunt it with schedules full of disasters.
	NeedsDisaster bool
}

// Catalog holds every bug.
var Catalog = catalog.New[Bug]("bug")

func register(bug Bug) {
	for i, patch := range bug.Patches {
		bug.Patches[i].New = strings.ReplaceAll(patch.New, "PLANTED", fmt.Sprintf("(planted == %q)", bug.Name))
	}
	Catalog.Add(bug.Name, bug)
}

// Patches returns the patches of all the bugs.
func Patches(bugs []Bug) (all []build.Patch) {
	for _, bug := range bugs {
		all = append(all, bug.Patches...)
	}
	return all
}
