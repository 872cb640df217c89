package release

import (
	"go/types"
	"strings"
	"testing"

	"golang.org/x/exp/apidiff"
	"golang.org/x/tools/go/packages"
)

// importable returns the packages of the module in dir that another module can import.
func importable(t *testing.T, dir string) map[string]*types.Package {
	listed, err := packages.Load(&packages.Config{Context: t.Context(), Dir: dir, Mode: packages.NeedName}, "./...")
	if err != nil {
		t.Fatal(err)
	}
	var paths []string
	for _, p := range listed {
		if p.Name != "main" && !strings.Contains(p.PkgPath+"/", "/internal/") {
			paths = append(paths, p.PkgPath)
		}
	}
	loaded, err := packages.Load(&packages.Config{Context: t.Context(), Dir: dir, Mode: packages.NeedName | packages.NeedTypes}, paths...)
	if err != nil || packages.PrintErrors(loaded) > 0 {
		t.Fatalf("the packages in %s do not load: %v", dir, err)
	}
	byPath := map[string]*types.Package{}
	for _, p := range loaded {
		byPath[p.PkgPath] = p.Types
	}
	return byPath
}

func TestTheReleasedAPIIsKept(t *testing.T) {
	released, today := importable(t, Need(t)), importable(t, "../..")
	if released["github.com/ticketd/ticketd/client"] == nil {
		t.Fatalf("the release has only the packages %v", released)
	}
	for path, old := range released {
		if today[path] == nil {
			t.Errorf("%s is gone", path)
			continue
		}
		for _, change := range apidiff.Changes(old, today[path]).Changes {
			if !change.Compatible {
				t.Errorf("%s: %s", path, change.Message)
			}
		}
	}
}
