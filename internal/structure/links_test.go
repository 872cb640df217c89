package structure

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

var (
	fencedBlock  = regexp.MustCompile("(?ms)^ *```.*?^ *```")
	codeSpan     = regexp.MustCompile("`[^`\n]*`")
	relativeLink = regexp.MustCompile(`\]\(([^):\s]+)\)`)
	heading      = regexp.MustCompile(`(?m)^#+ (.+)`)
	notInAnchor  = regexp.MustCompile(`[^\pL\pN _-]`)
)

func TestEveryLinkInTheDocsResolves(t *testing.T) {
	manual := newManual(os.DirFS(root))
	for _, page := range sourceFiles(t) {
		if path.Ext(page) != ".md" || strings.Contains(page, "node_modules/") {
			continue
		}
		for _, problem := range manual.brokenLinks(page, read(t, page)) {
			t.Errorf("%s: %s", page, problem)
		}
	}
}

func TestBrokenLinksAreFound(t *testing.T) {
	files := fstest.MapFS{"docs/b.md": {Data: []byte("# `GET /v1/{kind}`, in full\n```sh\n# comment\n```\n")}}
	text := "[ok](b.md#get-v1kind-in-full) [ok](https://example.com/c.md) `f[T](x)` [no page](c.md) [no heading](b.md#comment)"
	want := []string{"c.md leads to no file", "b.md#comment leads to no heading"}
	if got := newManual(files).brokenLinks("docs/a.md", text); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

// A manual reads each page's headings once.
type manual struct {
	files   fs.FS
	anchors map[string][]string
}

func newManual(files fs.FS) manual { return manual{files, map[string][]string{}} }

// brokenLinks describes each relative link in a page's text that leads nowhere.
func (m manual) brokenLinks(page, text string) (problems []string) {
	prose := codeSpan.ReplaceAllString(fencedBlock.ReplaceAllString(text, ""), "")
	for _, link := range matches(relativeLink, prose) {
		file, anchor, _ := strings.Cut(link, "#")
		target := page
		if file != "" {
			target = path.Join(path.Dir(page), file)
		}
		if _, err := fs.Stat(m.files, target); err != nil {
			problems = append(problems, fmt.Sprint(link, " leads to no file"))
		} else if anchor != "" && !slices.Contains(m.anchorsOf(target), anchor) {
			problems = append(problems, fmt.Sprint(link, " leads to no heading"))
		}
	}
	return problems
}

// anchorsOf returns the anchors that GitHub gives a page's headings.
func (m manual) anchorsOf(page string) []string {
	anchors, known := m.anchors[page]
	if !known {
		text, _ := fs.ReadFile(m.files, page) // a directory has none
		for _, title := range matches(heading, fencedBlock.ReplaceAllString(string(text), "")) {
			anchors = append(anchors, strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(title), ""), " ", "-"))
		}
		m.anchors[page] = anchors
	}
	return anchors
}
