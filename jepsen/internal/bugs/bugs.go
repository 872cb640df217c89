// Package bugs holds mistakes to plant in ticketd, to prove that the suite would catch them.
//
// A bug is a patch of the real source. When that source changes, the patch stops
// applying and this package's test fails: carry the mistake over to the new code.
package bugs

import (
	"github.com/ticketd/ticketd/jepsen/internal/build"
	"github.com/ticketd/ticketd/jepsen/internal/catalog"
)

// Bug is a mistake, and the run that must find a violation because of it.
type Bug struct {
	Name, About       string
	Patches           []build.Patch
	Workloads, Faults []string
	// Sign is for the simulator: a text near the end of a failure's log if this bug is
	// its cause. Without it, any other stall would count as finding the bug.
	Sign string
}

// Catalog holds every bug.
var Catalog = catalog.New[Bug]("bug")

func register(bug Bug) { Catalog.Add(bug.Name, bug) }
