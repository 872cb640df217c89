package structure

import (
	"fmt"
	"go/ast"
	"go/types"
	"maps"
	"slices"
	"strings"

	"golang.org/x/tools/go/packages"
)

// These checks keep the parts of a node from reaching into each other. They read only the syntax, which is quick.

// inspect calls visit for each node of the syntax of the packages in dirs, and collects what it finds.
func inspect(tr tree, dirs []string, visit func(p *packages.Package, node ast.Node) (finding string)) (found []string) {
	for _, p := range tr.load(packages.LoadFiles|packages.NeedSyntax, dirs...) {
		for _, file := range p.Syntax {
			for node := range ast.Preorder(file) {
				if finding := visit(p, node); finding != "" {
					found = append(found, fmt.Sprint(p.Fset.Position(node.Pos()), " ", finding))
				}
			}
		}
	}
	return found
}

// fieldsInCluster returns the fields of each struct type in the top package of cluster.
func fieldsInCluster(tr tree) map[string][]*ast.Field {
	fields := map[string][]*ast.Field{}
	inspect(tr, []string{"cluster"}, func(_ *packages.Package, node ast.Node) string {
		if spec, ok := node.(*ast.TypeSpec); ok {
			if s, ok := spec.Type.(*ast.StructType); ok {
				fields[spec.Name.Name] = s.Fields.List
			}
		}
		return ""
	})
	return fields
}

// embeddedParts finds types that take over another's fields and methods, and so become one object with it.
func embeddedParts(tr tree) (found []string) {
	structs := fieldsInCluster(tr)
	for name, fields := range structs {
		for _, field := range fields {
			embedded, isPointer := strings.CutPrefix(types.ExprString(field.Type), "*")
			if len(field.Names) == 0 && structs[embedded] != nil && (isPointer || embedded == "Node") {
				found = append(found, name+" embeds "+embedded)
			}
		}
	}
	return found
}

// circlesOfParts finds types whose fields lead back to themselves.
func circlesOfParts(tr tree) (found []string) {
	structs := fieldsInCluster(tr)
	var follow func(path []string)
	follow = func(path []string) {
		for _, field := range structs[path[len(path)-1]] {
			for node := range ast.Preorder(field.Type) {
				name, ok := node.(*ast.Ident)
				if ok && name.Name == path[0] {
					found = append(found, strings.Join(append(path, name.Name), " holds "))
				} else if ok && structs[name.Name] != nil && !slices.Contains(path, name.Name) {
					follow(append(slices.Clone(path), name.Name))
				}
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(structs)) {
		follow([]string{name})
	}
	return found
}

// impureDecisions finds goroutines, channels, clocks and connections in the packages that only decide.
func impureDecisions(tr tree) []string {
	impure := []string{
		"time.Now", "time.Since", "time.Until", "time.Sleep", "time.After", "time.NewTimer", "time.NewTicker",
		"peers.Poller", "gossip.Gossip", "transport.Mux",
	}
	return inspect(tr, []string{"cluster/internal/members", "cluster/internal/overview"}, func(_ *packages.Package, node ast.Node) string {
		switch node := node.(type) {
		case *ast.GoStmt, *ast.ChanType:
			return "is concurrent"
		case *ast.ImportSpec:
			if within(strings.Trim(node.Path.Value, `"`), "context", "net", "os", "sync", "github.com") &&
				!strings.Contains(node.Path.Value, module) {
				return "imports " + node.Path.Value
			}
		case *ast.SelectorExpr:
			if name := types.ExprString(node); slices.Contains(impure, name) {
				return "uses " + name
			}
		}
		return ""
	})
}

// stopsOutsideStanding finds code in the top package of cluster that ends the process, or marks a data directory as out of service.
func stopsOutsideStanding(tr tree) []string {
	return inspect(tr, []string{"cluster"}, func(_ *packages.Package, node ast.Node) string {
		switch node := node.(type) {
		case *ast.CallExpr:
			if strings.HasSuffix(types.ExprString(node.Fun), ".Halt") {
				return "halts the node"
			}
		case *ast.AssignStmt:
			for _, target := range node.Lhs {
				field, ok := target.(*ast.SelectorExpr)
				if ok && slices.Contains([]string{"Removed", "Fault", "Successor", "YieldedTo"}, field.Sel.Name) {
					return "sets " + field.Sel.Name
				}
			}
		}
		return ""
	})
}
