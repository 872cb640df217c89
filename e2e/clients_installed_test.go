package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"

	"github.com/ticketd/ticketd/internal/testkit"
)

// installedProgram saves source beside the installed clients, and returns the command that runs it there.
func installedProgram(t *testing.T, interpreter, extension, source string, args ...string) *exec.Cmd {
	file := testkit.Must(os.CreateTemp(*installedClients, "program*"+extension))(t)
	t.Cleanup(func() { os.Remove(file.Name()) })
	testkit.Must(file.WriteString(source))(t)
	file.Close()
	cmd := exec.CommandContext(t.Context(), interpreter, append([]string{file.Name()}, args...)...)
	cmd.Dir, cmd.Stderr = *installedClients, t.Output()
	return cmd
}

var fencedCode = regexp.MustCompile("(?s)```(python|js)\n(.*?)```")

// Each page's blocks in one language make one program, which must run against `ticketd dev`.
func TestInstalledClientsRunTheDocsExamples(t *testing.T) {
	if *installedClients == "" {
		t.Skip("make clients runs this")
	}
	t.Parallel()
	for _, example := range []struct{ page, language, interpreter, extension string }{
		{"README.md", "python", "venv/bin/python", ".py"},
		{"README.md", "js", "node", ".mjs"},
		{"client/python/README.md", "python", "venv/bin/python", ".py"},
		{"client/typescript/README.md", "js", "node", ".mjs"},
	} {
		_, port := startDev(t, t.TempDir())
		var source string
		for _, block := range fencedCode.FindAllStringSubmatch(string(testkit.Must(os.ReadFile(filepath.Join("..", example.page)))(t)), -1) {
			if block[1] == example.language {
				source += devPort.ReplaceAllStringFunc(block[2], func(p string) string {
					return strconv.Itoa(testkit.Must(strconv.Atoi(p))(t) - 7400 + port)
				})
			}
		}
		out, err := installedProgram(t, example.interpreter, example.extension, source).Output()
		if err != nil || !regexp.MustCompile(`^1n?\n`).Match(out) {
			t.Errorf("%s, in %s: it should print the ID 1 first, and gave %q, %v", example.page, example.language, out, err)
		}
	}
}

// These cover what only one language has, such as fork().
func TestInstalledClientsPassTheirOwnTests(t *testing.T) {
	if *installedClients == "" {
		t.Skip("make clients runs this")
	}
	t.Parallel()
	dev, _ := startDev(t, t.TempDir())
	for interpreter, script := range map[string]string{"venv/bin/python": "python/tests/test_client.py", "node": "typescript/test/client.test.mjs"} {
		cmd := installedProgram(t, interpreter, filepath.Ext(script), string(testkit.Must(os.ReadFile("../client/"+script))(t)))
		cmd.Env, cmd.Stdout = append(os.Environ(), "TICKETD_ADDR="+dev.url), t.Output()
		if err := cmd.Run(); err != nil {
			t.Errorf("%s: %v", script, err)
		}
	}
}
