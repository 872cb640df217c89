package release

import (
	"go/types"
	"testing"

	"golang.org/x/exp/apidiff"
	"golang.org/x/tools/go/packages"
)

// documented returns the packages of the module in dir that the manual shows to users.
func documented(t *testing.T, dir string) map[string]*types.Package {
	paths := []string{"./client", "./server/servertest", "./id/..."}
	loaded, err := packages.Load(&packages.Config{Context: t.Context(), Dir: dir, Mode: packages.NeedName | packages.NeedTypes}, paths...)
	if err != nil || packages.PrintErrors(loaded) > 0 {
		t.Fatalf("the packages in %s do not load: %v", dir, err)
	}
	byPath := map[string]*types.Package{}
	for _, p := range loaded {
		byPath[p.PkgPath] = p.Types
	}
	delete(byPath, "github.com/ticketd/ticketd/id/ff1")
	return byPath
}

func TestTheReleasedAPIIsKept(t *testing.T) {
	released, today := documented(t, Need(t)), documented(t, "../..")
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
