package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// Each section of docs/recipes.md is a test. The lines of its console blocks that
// start with "$ " run in one shell, so they share variables and files, against a
// real cluster. What follows a command is what it must print; if nothing does, it
// need only succeed. A command must fail if and only if it is shown with an error.
//
// Times may differ from those shown. So may whatever matches a regular expression
// that the section gives as <!-- varies: EXPRESSION -->.
var (
	consoleBlock = regexp.MustCompile("(?s)```console\n(.*?)```")
	variesNote   = regexp.MustCompile(`<!-- varies: (.+) -->`)
	anyTime      = regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:.]+Z`)
	commandEnd   = regexp.MustCompile(`\x1e(\d+)\n`)
)

// errorMark starts the message of a command that fails.
const errorMark = "ticketd: "

type recipeStep struct{ command, output string }

func TestTheRecipes(t *testing.T) {
	t.Parallel()
	sections := strings.Split(readDoc(t, "recipes.md"), "\n## ")[1:]
	if len(sections) == 0 {
		t.Fatal("there are no recipes")
	}
	dev, _ := startDev(t, t.TempDir())
	for _, section := range sections {
		title, _, _ := strings.Cut(section, "\n")
		t.Run(title, func(t *testing.T) {
			if link := "recipes.md#" + strings.ReplaceAll(strings.ToLower(title), " ", "-"); !strings.Contains(readDoc(t, "which-id.md"), "("+link+")") {
				t.Errorf("which-id.md does not lead to %s", link)
			}
			followRecipe(t, section, dev.url)
		})
	}
}

func TestThePageOnSequences(t *testing.T) {
	t.Parallel()
	dev, _ := startDev(t, t.TempDir())
	followRecipe(t, readDoc(t, "sequences.md"), dev.url)
}

func readDoc(t *testing.T, name string) string {
	text, err := os.ReadFile(filepath.Join("../docs", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func stepsOf(section string) (steps []recipeStep) {
	for _, block := range consoleBlock.FindAllStringSubmatch(section, -1) {
		for _, step := range strings.Split("\n"+block[1], "\n$ ")[1:] {
			command, output, _ := strings.Cut(step, "\n")
			steps = append(steps, recipeStep{command, strings.TrimSpace(output)})
		}
	}
	return steps
}

func followRecipe(t *testing.T, section, url string) {
	steps, script := stepsOf(section), ""
	for _, step := range steps {
		script += fmt.Sprintf("%s\nprintf '\\036%%d\\n' $?\n", step.command)
	}
	shell := exec.CommandContext(t.Context(), "sh", "-c", script)
	shell.Dir = t.TempDir()
	shell.Env = []string{"TICKETD_ADDR=" + url, "PATH=" + filepath.Dir(binary) + string(filepath.ListSeparator) + os.Getenv("PATH")}
	out, err := shell.CombinedOutput()
	outputs, statuses := commandEnd.Split(string(out), -1), commandEnd.FindAllStringSubmatch(string(out), -1)
	if err != nil || len(steps) == 0 || len(statuses) != len(steps) {
		t.Fatalf("%d of %d commands ran: %v\n%s", len(statuses), len(steps), err, out)
	}

	mask := func(text string) string {
		text = anyTime.ReplaceAllString(strings.TrimSpace(text), "*")
		for _, note := range variesNote.FindAllStringSubmatch(section, -1) {
			text = regexp.MustCompile(note[1]).ReplaceAllString(text, "*")
		}
		return text
	}
	for i, step := range steps {
		failed := statuses[i][1] != "0"
		if failed != strings.HasPrefix(step.output, errorMark) || step.output != "" && mask(outputs[i]) != mask(step.output) {
			t.Errorf("$ %s\nended with status %s, and printed\n%s\nwant\n%s", step.command, statuses[i][1], outputs[i], step.output)
		}
	}
}
