package structure

import (
	"io/fs"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/ticketd/ticketd/internal/testkit"
)

var (
	quotedPath  = regexp.MustCompile("`(\\w+(?:/[\\w.]+)+)`")
	quotedTest  = regexp.MustCompile("`((?:Test|Fuzz)\\w+)`")
	definedTest = regexp.MustCompile(`(?m)^func ((?:Test|Fuzz)\w+)\(`)
	ruleTable   = regexp.MustCompile(`(?m)^\| Rule \| Reason \| Code \| Test \|\n.*\n((?:\|.*\n)+)`)
)

func TestTheFilesAndTestsThatTheDocsNameExist(t *testing.T) {
	source, tests := os.DirFS(root), map[string]bool{}
	for _, path := range sourceFiles(t) {
		if strings.HasSuffix(path, "_test.go") {
			for _, name := range matches(definedTest, read(t, path)) {
				tests[name] = true
			}
		}
	}
	for _, doc := range append(designPages(t), "CONTRIBUTING.md", "docs/architecture.md", "jepsen/README.md", "bench/README.md") {
		text := read(t, doc)
		for _, path := range matches(quotedPath, text) {
			if _, err := fs.Stat(source, strings.TrimSuffix(path, "/...")); err != nil {
				t.Errorf("%s names %s: %v", doc, path, err)
			}
		}
		for _, name := range matches(quotedTest, text) {
			if !tests[name] {
				t.Errorf("%s names %s, but there is no such test", doc, name)
			}
		}
	}
}

func TestEverySafetyRuleNamesItsCodeAndATest(t *testing.T) {
	for _, page := range designPages(t) {
		rows := strings.Join(matches(ruleTable, read(t, page)), "")
		if rows == "" {
			t.Errorf("%s has no rules", page)
		}
		for row := range strings.Lines(rows) {
			cells := strings.Split(row, " | ")
			if len(cells) != 4 || !quotedPath.MatchString(cells[2]) || !quotedTest.MatchString(cells[3]) {
				t.Errorf("this rule of %s lacks its code or its test:\n%s", page, row)
			}
		}
	}
}

func TestTheArchitectureLinksToEveryDesign(t *testing.T) {
	architecture := read(t, "docs/architecture.md")
	for _, page := range designPages(t) {
		if !strings.Contains(architecture, "](../"+page+")") {
			t.Errorf("docs/architecture.md has no link to %s", page)
		}
	}
}

// designPages returns the path of each package's DESIGN.md.
func designPages(t *testing.T) (pages []string) {
	t.Helper()
	for _, path := range sourceFiles(t) {
		if strings.HasSuffix(path, "/DESIGN.md") && !strings.Contains(path, "node_modules/") {
			pages = append(pages, path)
		}
	}
	if len(pages) == 0 {
		t.Fatal("no package has a DESIGN.md")
	}
	return pages
}

func read(t *testing.T, path string) string {
	t.Helper()
	return string(testkit.Must(fs.ReadFile(os.DirFS(root), path))(t))
}

// matches returns the first group of each match.
func matches(pattern *regexp.Regexp, text string) (groups []string) {
	for _, match := range pattern.FindAllStringSubmatch(text, -1) {
		groups = append(groups, match[1])
	}
	return groups
}
