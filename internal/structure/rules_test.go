package structure

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"maps"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"
)

// layers lists the tree from top to bottom. A package may import from its own layer
// and from those below. It belongs to the longest path here that contains it.
var layers = [][]string{
	notShipped,
	{"cmd"},
	{"server/servertest"},
	{"server"},
	frontEnds,
	{"server/internal"},
	{"server/internal/service"},
	{"server/internal/access", "server/internal/stock"},
	{"cluster"},
	{"transport"},
	{"fsm"},
	{"internal/pgfeed"},
	{"client"},
	{"internal"},
	{"id"},
}

var (
	notShipped = []string{"e2e", "examples", "jepsen", "packaging"}
	frontEnds  = []string{"server/internal/httpapi", "server/internal/resp"}

	raft       = []string{"github.com/hashicorp/raft"}
	bolt       = []string{"go.etcd.io/bbolt", "github.com/boltdb/bolt", "github.com/hashicorp/raft-boltdb"}
	memberlist = []string{"github.com/hashicorp/memberlist"}
)

// simulator gives nodes a network and a disk of its own, so it knows their libraries.
const simulator = "jepsen/sim"

// rules apply to all code but tests. Each comes with a file that breaks it.
var rules = []struct {
	name       string
	violations func(tree) []string
	badPackage string
	badCode    string
}{
	{"no package imports from a higher layer", upwardImports, "internal/version", `import _ "MODULE/fsm"`},
	{"every package has a layer", withoutLayer, "newcomer", ``},
	{"fsm links no network, Raft, disk or clock",
		neverLinks("fsm", slices.Concat(raft, bolt, []string{"net", "internal/disk", "internal/clock"})), "internal/problem", `import _ "net/http"`},
	{"fsm imports no files and no randomness",
		neverImports("fsm", "os", "syscall", "crypto/rand", "math/rand"), "fsm", `import _ "math/rand/v2"`},
	{"access links no Raft", neverLinks("server/internal/access", raft), "server/internal/access", `import _ "MODULE/cluster"`},
	{"stock links no Raft", neverLinks("server/internal/stock", raft), "server/internal/stock", `import _ "MODULE/cluster"`},
	{"only cluster knows Bolt", onlyImportedBy(bolt, "cluster", simulator), "transport", `import _ "go.etcd.io/bbolt"`},
	{"only cluster knows memberlist", onlyImportedBy(memberlist, "cluster", simulator), "server", `import _ "github.com/hashicorp/memberlist"`},
	{"only cluster and transport know Raft", onlyImportedBy(raft, "cluster", "transport", simulator), "server", `import _ "github.com/hashicorp/raft"`},
	{"client links no other module", linksNoOtherModule("client"), "internal/httpclient", `import _ "github.com/google/uuid"`},
	{"id links no other module", linksNoOtherModule("id"), "id/ff1", `import _ "github.com/google/uuid"`},
	{"the command line calls nodes through client, as a user does", neverImports("cmd", "internal/httpclient"), "cmd/ticketd", `import _ "MODULE/internal/httpclient"`},
	{"the front ends build no command", commandsInFrontEnds, "server/internal/resp", `import "MODULE/fsm"; var _ = new(fsm.Grant)`},
	{"no type embeds the node or one of its parts", embeddedParts, "cluster", `type part struct{ *Node }`},
	{"the parts of a node form no circle", circlesOfParts, "cluster", `type left struct{ r *right }; type right struct{ l []left }`},
	{"decisions about members are pure", impureDecisions, "cluster/internal/members", `import "time"; var _ = time.Now()`},
	{"only its standing stops a node", stopsOutsideStanding, "cluster", `func stop(c Config) { c.Halt(nil) }`},
	{"the header of an if or a switch only declares", effectsInHeaders, "fsm", `func count(n *int) { if *n++; *n > 9 { *n = 0 } }`},
	{"nothing that ships has an init function", initFunctions, "cmd/ticketd", `func init() {}`},
}

func TestTheTreeKeepsEveryRule(t *testing.T) {
	source := newTree(t)
	for _, rule := range rules {
		for _, violation := range rule.violations(source) {
			t.Errorf("%s, but %s", rule.name, violation)
		}
	}
}

func TestEveryRuleCanFail(t *testing.T) {
	source := newTree(t)
	for _, rule := range rules {
		if len(rule.violations(source.with(rule.badPackage, rule.badCode))) == 0 {
			t.Errorf("%q allows %s in %s", rule.name, rule.badCode, rule.badPackage)
		}
	}
}

// layerOf returns an index in layers, or -1.
func layerOf(path string) int {
	found, longest := -1, 0
	for i, layer := range layers {
		for _, dir := range layer {
			if within(path, dir) && len(dir) > longest {
				found, longest = i, len(dir)
			}
		}
	}
	return found
}

func upwardImports(tr tree) (found []string) {
	for _, p := range tr.graph(".") {
		for _, imported := range p.Imports {
			if inModule(imported) && layerOf(pathOf(imported)) < layerOf(pathOf(p)) {
				found = append(found, pathOf(p)+" imports "+pathOf(imported))
			}
		}
	}
	return found
}

func withoutLayer(tr tree) (found []string) {
	for _, p := range tr.graph(".") {
		if layerOf(pathOf(p)) < 0 {
			found = append(found, pathOf(p)+" is not in the table of layers")
		}
	}
	return found
}

// imports returns a check that no package under dir has an import that is forbidden.
func imports(dir string, forbidden func(by, imported *packages.Package) bool) func(tree) []string {
	return func(tr tree) (found []string) {
		for _, p := range tr.graph(dir) {
			for _, path := range slices.Sorted(maps.Keys(p.Imports)) {
				if forbidden(p, p.Imports[path]) {
					found = append(found, pathOf(p)+" imports "+path)
				}
			}
		}
		return found
	}
}

func neverImports(dir string, paths ...string) func(tree) []string {
	return imports(dir, func(_, imported *packages.Package) bool { return within(pathOf(imported), paths...) })
}

func onlyImportedBy(library []string, dirs ...string) func(tree) []string {
	return imports(".", func(by, imported *packages.Package) bool {
		return within(imported.PkgPath, library...) && !within(pathOf(by), dirs...)
	})
}

// links returns a check that nothing forbidden is among the imports, direct or not, of the packages under dir.
func links(dir string, forbidden func(*packages.Package) bool) func(tree) []string {
	return func(tr tree) (found []string) {
		for p := range packages.Postorder(tr.graph(dir)) {
			if forbidden(p) {
				found = append(found, dir+" links "+p.PkgPath)
			}
		}
		return found
	}
}

func neverLinks(dir string, paths []string) func(tree) []string {
	return links(dir, func(p *packages.Package) bool { return within(pathOf(p), paths...) })
}

// linksNoOtherModule keeps a user's program from compiling any library on our account.
func linksNoOtherModule(dir string) func(tree) []string {
	return links(dir, func(p *packages.Package) bool { return p.Module != nil && !p.Module.Main })
}

// commandsInFrontEnds finds every expression that has the type of a command, and so
// every literal, new and variable.
func commandsInFrontEnds(tr tree) (found []string) {
	loaded := tr.load(packages.LoadSyntax, append([]string{"fsm"}, frontEnds...)...)
	fsm := slices.IndexFunc(loaded, func(p *packages.Package) bool { return pathOf(p) == "fsm" })
	command := loaded[fsm].Types.Scope().Lookup("Command").Type().Underlying().(*types.Interface)
	for _, p := range slices.Delete(loaded, fsm, fsm+1) {
		for expr, info := range p.TypesInfo.Types {
			if types.Implements(types.NewPointer(info.Type), command) {
				found = append(found, fmt.Sprintf("%s has a %s", p.Fset.Position(expr.Pos()), strings.TrimPrefix(info.Type.String(), module+"/")))
			}
		}
	}
	return found
}

// initFunctions would register things out of sight. A table shows them in one place.
func initFunctions(tr tree) []string {
	return inspect(tr, []string{"..."}, func(p *packages.Package, node ast.Node) string {
		if f, ok := node.(*ast.FuncDecl); ok && f.Recv == nil && f.Name.Name == "init" && !within(pathOf(p), notShipped...) {
			return "is one"
		}
		return ""
	})
}

// effectsInHeaders finds a call or an assignment where a reader expects only a test.
func effectsInHeaders(tr tree) (found []string) {
	for _, p := range tr.load(packages.LoadFiles|packages.NeedSyntax, "...") {
		if within(pathOf(p), notShipped...) {
			continue
		}
		for _, file := range p.Syntax {
			for node := range ast.Preorder(file) {
				var first ast.Stmt
				switch node := node.(type) {
				case *ast.IfStmt:
					first = node.Init
				case *ast.SwitchStmt:
					first = node.Init
				}
				assignment, assigns := first.(*ast.AssignStmt)
				if first != nil && (!assigns || assignment.Tok != token.DEFINE) {
					found = append(found, fmt.Sprint(p.Fset.Position(first.Pos()), " does more"))
				}
			}
		}
	}
	return found
}
