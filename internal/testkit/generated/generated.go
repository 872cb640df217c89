// Package generated keeps files in step with the tables in the code. A test renders a table and
// hands the text to File or Section. That fails if the file is stale, or under `go generate` writes it.
package generated

import (
	"flag"
	"os"
	"strings"
	"testing"
)

var generate = flag.Bool("generate", false, "write generated files, in place of checking them")

// File sees to a file that is generated whole.
func File(t testing.TB, path, text string) {
	t.Helper()
	if *generate {
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if read(t, path) != text {
		t.Errorf("%s is stale; run `go generate ./...`", path)
	}
}

// Section sees to the part of a Markdown file from a heading, such as "## Flags", up to the next of its level.
func Section(t testing.TB, path, heading, text string) {
	t.Helper()
	before, rest, found := strings.Cut(read(t, path), "\n"+heading+"\n")
	if !found {
		t.Fatalf("%s lacks the heading %s", path, heading)
	}
	whole := before + "\n" + heading + "\n\n" + strings.TrimSpace(text) + "\n"
	if next := strings.Index(rest, "\n## "); next >= 0 {
		whole += rest[next:]
	}
	File(t, path, whole)
}

// Row returns a row of a Markdown table.
func Row(cells ...string) string {
	row := "|"
	for _, cell := range cells {
		row += strings.TrimRight(" "+strings.ReplaceAll(cell, "|", `\|`), " ") + " |"
	}
	return row + "\n"
}

// Table returns the head of a Markdown table, with an empty line before it.
func Table(columns ...string) string {
	return "\n" + Row(columns...) + strings.Repeat("|---", len(columns)) + "|\n"
}

func read(t testing.TB, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}
