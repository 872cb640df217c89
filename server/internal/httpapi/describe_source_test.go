package httpapi

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"github.com/ticketd/ticketd/internal/testkit"
)

const (
	module = "github.com/ticketd/ticketd/"
	root   = "../../.."
)

// A source is what reflection cannot tell of a package.
type source struct {
	comments  map[string]string   // by "Type", "Type.Field" or a route's pattern
	constants map[string][]string // the strings that are declared with each type
}

// sources reads each package once.
type sources struct {
	t      *testing.T
	byPath map[string]*source
}

func (s sources) of(typ reflect.Type) *source {
	path := typ.PkgPath()
	if s.byPath[path] != nil {
		return s.byPath[path]
	}
	src := &source{comments: map[string]string{}, constants: map[string][]string{}}
	s.byPath[path] = src
	for _, name := range testkit.Must(filepath.Glob(filepath.Join(root, strings.TrimPrefix(path, module), "*.go")))(s.t) {
		if !strings.HasSuffix(name, "_test.go") {
			files := token.NewFileSet()
			src.read(files, testkit.Must(parser.ParseFile(files, name, nil, parser.ParseComments))(s.t))
		}
	}
	return src
}

func (src *source) read(files *token.FileSet, file *ast.File) {
	comments := ast.NewCommentMap(files, file, file.Comments)
	commentOf := func(node ast.Node) (text string) {
		for _, group := range comments[node] {
			text += group.Text()
		}
		return strings.Join(strings.Fields(text), " ")
	}
	ast.Inspect(file, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.GenDecl:
			for _, spec := range node.Specs {
				if spec, ok := spec.(*ast.TypeSpec); ok {
					src.comments[spec.Name.Name] = commentOf(node)
					src.readFields(spec, commentOf)
				}
			}
		case *ast.ValueSpec:
			if typ, ok := node.Type.(*ast.Ident); ok && len(node.Values) == 1 && stringOf(node.Values[0]) != "" {
				src.constants[typ.Name] = append(src.constants[typ.Name], stringOf(node.Values[0]))
			}
		case *ast.CompositeLit: // a route starts with its pattern
			if len(node.Elts) > 0 {
				if first, ok := node.Elts[0].(*ast.KeyValueExpr); ok {
					src.comments[stringOf(first.Value)] = commentOf(node)
				}
			}
		}
		return true
	})
}

func (src *source) readFields(spec *ast.TypeSpec, commentOf func(ast.Node) string) {
	if members, ok := spec.Type.(*ast.StructType); ok {
		for _, member := range members.Fields.List {
			for _, name := range member.Names {
				src.comments[spec.Name.Name+"."+name.Name] = commentOf(member)
			}
		}
	}
}

// stringOf returns "" for anything but a string literal.
func stringOf(expr ast.Expr) (text string) {
	if literal, ok := expr.(*ast.BasicLit); ok {
		text, _ = strconv.Unquote(literal.Value)
	}
	return text
}

// helpOf returns the comment of a struct's field, which may be that of a struct embedded in it.
func (s sources) helpOf(owner reflect.Type, member reflect.StructField) string {
	for _, i := range member.Index[:len(member.Index)-1] {
		owner = owner.Field(i).Type
		if owner.Kind() == reflect.Pointer {
			owner = owner.Elem()
		}
	}
	return s.of(owner).comments[owner.Name()+"."+member.Name]
}
