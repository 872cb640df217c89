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
	for _, doc := range []string{"docs/safety.md", "docs/architecture.md"} {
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
	rows := strings.Join(matches(ruleTable, read(t, "docs/safety.md")), "")
	if rows == "" {
		t.Fatal("docs/safety.md has no rules")
	}
	for row := range strings.Lines(rows) {
		if cells := strings.Split(row, " | "); len(cells) != 4 || !quotedPath.MatchString(cells[2]) || !quotedTest.MatchString(cells[3]) {
			t.Errorf("this rule lacks its code or its test:\n%s", row)
		}
	}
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
