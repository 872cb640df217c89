package structure

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"

	"github.com/ticketd/ticketd/internal/testkit"
)

const (
	module = "github.com/ticketd/ticketd"
	root   = "../.."
)

// A tree is the module's source, and perhaps a file that exists only in memory.
type tree struct {
	t      *testing.T
	extra  map[string][]byte
	loaded map[string][]*packages.Package // by the arguments of load
}

func newTree(t *testing.T) tree {
	// `go test` reuses a result until something changes that this process has opened.
	// It does not see what `go list` reads, so open every directory here.
	sourceFiles(t)
	return tree{t: t, loaded: map[string][]*packages.Package{}}
}

// sourceFiles lists the module's files, except in hidden directories.
func sourceFiles(t *testing.T) (paths []string) {
	err := fs.WalkDir(os.DirFS(root), ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case !entry.IsDir():
			paths = append(paths, path)
		case path != "." && entry.Name()[0] == '.':
			return fs.SkipDir
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return paths
}

// with adds a file to the package in dir. In code, MODULE stands for the module's path.
func (tr tree) with(dir, code string) tree {
	name := filepath.Base(dir)
	if within(dir, "cmd") {
		name = "main"
	}
	path := testkit.Must(filepath.Abs(filepath.Join(root, dir, "extra.go")))(tr.t)
	tr.extra = map[string][]byte{path: []byte("package " + name + "\n" + strings.ReplaceAll(code, "MODULE", module))}
	tr.loaded = map[string][]*packages.Package{}
	return tr
}

// load returns the packages in some directories, without their tests.
func (tr tree) load(mode packages.LoadMode, dirs ...string) []*packages.Package {
	tr.t.Helper()
	key := fmt.Sprint(mode, dirs)
	if loaded := tr.loaded[key]; loaded != nil {
		return slices.Clone(loaded)
	}
	var patterns []string
	for _, dir := range dirs {
		patterns = append(patterns, "./"+dir)
	}
	loaded, err := packages.Load(&packages.Config{Context: tr.t.Context(), Dir: root, Mode: mode, Overlay: tr.extra}, patterns...)
	if err != nil || len(loaded) == 0 || packages.PrintErrors(loaded) > 0 {
		tr.t.Fatalf("the packages in %v do not load: %v", dirs, err)
	}
	tr.loaded[key] = loaded
	return slices.Clone(loaded)
}

// graph returns the packages under dir, with all that they import. "." is the whole module.
func (tr tree) graph(dir string) []*packages.Package {
	tr.t.Helper()
	return tr.load(packages.NeedName|packages.NeedImports|packages.NeedDeps|packages.NeedModule, dir+"/...")
}

func inModule(p *packages.Package) bool { return within(p.PkgPath, module) }

// pathOf returns the directory of one of our packages, and the import path of any other.
func pathOf(p *packages.Package) string { return strings.TrimPrefix(p.PkgPath, module+"/") }

// within reports whether path is one of dirs or lies under one.
func within(path string, dirs ...string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return strings.HasPrefix(path+"/", dir+"/") })
}
