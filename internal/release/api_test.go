package release

import (
	"go/types"
	"slices"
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

// members lists a type's exported fields and methods, with their types.
func members(t types.Type) (all []string) {
	for field := range t.Underlying().(*types.Struct).Fields() {
		all = append(all, field.String())
	}
	for method := range types.NewMethodSet(types.NewPointer(t)).Methods() {
		all = append(all, method.Obj().Name()+method.Type().String())
	}
	return all
}

func TestTheReleasedAPIIsKept(t *testing.T) {
	released, today := importable(t, Need(t)), importable(t, "../..")
	if released["github.com/ticketd/ticketd/client"] == nil {
		t.Fatalf("the release has only the packages %v", released)
	}
	// client.Error is an alias of an internal type, whose package no user can name.
	// apidiff objects to that package's new name, so the type is compared here.
	const client = "github.com/ticketd/ticketd/client"
	was, is := members(released[client].Scope().Lookup("Error").Type()), members(today[client].Scope().Lookup("Error").Type())
	if !slices.Equal(was, is) {
		t.Errorf("client.Error had %v, and has %v", was, is)
	}
	for path, old := range released {
		if today[path] == nil {
			t.Errorf("%s is gone", path)
			continue
		}
		for _, change := range apidiff.Changes(old, today[path]).Changes {
			if !change.Compatible && !strings.HasPrefix(change.Message, "Error: changed from ") {
				t.Errorf("%s: %s", path, change.Message)
			}
		}
	}
}
