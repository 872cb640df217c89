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
	for _, page := range sourceFiles(t) {
		if path.Ext(page) != ".md" || strings.Contains(page, "node_modules/") {
			continue
		}
		for _, problem := range brokenLinks(os.DirFS(root), page, read(t, page)) {
			t.Errorf("%s: %s", page, problem)
		}
	}
}

func TestBrokenLinksAreFound(t *testing.T) {
	files := fstest.MapFS{"docs/b.md": {Data: []byte("# `GET /v1/{kind}`, in full\n```sh\n# comment\n```\n")}}
	text := "[ok](b.md#get-v1kind-in-full) [ok](https://example.com/c.md) `f[T](x)` [no page](c.md) [no heading](b.md#comment)"
	want := []string{"c.md leads to no file", "b.md#comment leads to no heading"}
	if got := brokenLinks(files, "docs/a.md", text); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

// brokenLinks describes each relative link in a page's text that leads nowhere.
func brokenLinks(files fs.FS, page, text string) (problems []string) {
	prose := codeSpan.ReplaceAllString(fencedBlock.ReplaceAllString(text, ""), "")
	for _, link := range matches(relativeLink, prose) {
		file, anchor, _ := strings.Cut(link, "#")
		target := page
		if file != "" {
			target = path.Join(path.Dir(page), file)
		}
		if _, err := fs.Stat(files, target); err != nil {
			problems = append(problems, fmt.Sprint(link, " leads to no file"))
		} else if anchor != "" && !hasAnchor(files, target, anchor) {
			problems = append(problems, fmt.Sprint(link, " leads to no heading"))
		}
	}
	return problems
}

// hasAnchor reports whether a page has a heading to which GitHub gives that anchor.
func hasAnchor(files fs.FS, page, anchor string) bool {
	text, err := fs.ReadFile(files, page)
	if err != nil {
		return false
	}
	titles := matches(heading, fencedBlock.ReplaceAllString(string(text), ""))
	return slices.ContainsFunc(titles, func(title string) bool {
		return strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(title), ""), " ", "-") == anchor
	})
}
