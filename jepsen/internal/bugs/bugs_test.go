package bugs

import (
	"go/format"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/ticketd/ticketd/jepsen/internal/build"
	"github.com/ticketd/ticketd/jepsen/internal/faults"
	"github.com/ticketd/ticketd/jepsen/internal/workloads"
)

func TestEveryBugStillApplies(t *testing.T) {
	root, err := build.Root()
	if err != nil {
		t.Fatal(err)
	}
	for _, bug := range append(Catalog.All(), Simulated.All()...) {
		t.Run(bug.Name, func(t *testing.T) {
			files, err := build.Apply(root, bug.Patches)
			if err != nil || len(files) == 0 {
				t.Fatalf("patched %d files: %v", len(files), err)
			}
			for name, text := range files {
				if _, err := format.Source([]byte(text)); err != nil {
					t.Errorf("%s no longer parses: %v", name, err)
				}
			}
			if _, err := workloads.Catalog.Find(bug.Workloads...); err != nil {
				t.Error(err)
			}
			if _, err := faults.Catalog.Find(bug.Faults...); err != nil {
				t.Error(err)
			}
		})
	}
}

func TestTheBugsCanShareABinary(t *testing.T) {
	root, err := build.Root()
	if err != nil {
		t.Fatal(err)
	}
	if _, err := build.Apply(root, Patches(Catalog.All())); err != nil {
		t.Error(err)
	}
	for _, bug := range Catalog.All() {
		if !slices.ContainsFunc(bug.Patches, func(p build.Patch) bool { return strings.Contains(p.New, strconv.Quote(bug.Name)) }) {
			t.Errorf("%s does not depend on PLANTED, so it would act in the other bugs' runs", bug.Name)
		}
	}
}
