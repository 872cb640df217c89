package metrics_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/ticketd/ticketd/internal/testkit"
	"github.com/ticketd/ticketd/internal/testkit/generated"
)

//go:generate go test . -run TestTheReferenceOfMetricsIsFresh -generate

// A scrape lacks the metrics that do not apply to its node, so this reads their declarations.
// Each is a call whose strings are the metric's name, its help and its labels.
func TestTheReferenceOfMetricsIsFresh(t *testing.T) {
	var rows []string
	for _, name := range testkit.Must(filepath.Glob("*.go"))(t) {
		if strings.HasSuffix(name, "_test.go") {
			continue
		}
		for node := range ast.Preorder(testkit.Must(parser.ParseFile(token.NewFileSet(), name, nil, 0))(t)) {
			texts := stringsOfCall(node)
			if len(texts) < 2 || !strings.HasPrefix(texts[0], "ticketd_") {
				continue
			}
			labels := ""
			if len(texts) > 2 {
				labels = "`" + strings.Join(texts[2:], "`, `") + "`"
			}
			rows = append(rows, generated.Row("`"+texts[0]+"`", labels, texts[1]))
		}
	}
	slices.Sort(rows)
	generated.Section(t, "../../../docs/reference.md", "## Metrics", generated.Table("Metric", "Labels", "Meaning")+strings.Join(rows, ""))
}

func stringsOfCall(node ast.Node) (texts []string) {
	if _, ok := node.(*ast.CallExpr); !ok {
		return nil
	}
	for part := range ast.Preorder(node) {
		if literal, ok := part.(*ast.BasicLit); ok && literal.Kind == token.STRING {
			text, _ := strconv.Unquote(literal.Value)
			texts = append(texts, text)
		}
	}
	return texts
}
