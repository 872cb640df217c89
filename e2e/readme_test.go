package e2e

import (
	"bufio"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/ticketd/ticketd/internal/testkit"
)

// startDev runs `ticketd dev` on the first free ports that it finds, below those
// that the system hands out.
func startDev(t *testing.T, dir string) (p *process, port int) {
	for range 10 {
		port = 10000 + 100*rand.N(200)
		cmd := exec.Command(binary, "dev", "--data-dir", dir, "--port", strconv.Itoa(port))
		cmd.Stderr = t.Output()
		out := testkit.Must(cmd.StdoutPipe())(t)
		p = &process{t: t}
		p.run(cmd)
		if line, _ := bufio.NewReader(out).ReadString('\n'); strings.Contains(line, "is ready") {
			p.url = fmt.Sprint("http://127.0.0.1:", port)
			t.Cleanup(func() { _ = p.stop(syscall.SIGKILL) })
			return p, port
		}
		_ = p.stop(syscall.SIGKILL)
	}
	t.Fatal("ticketd dev does not start")
	return nil, 0
}

var (
	example     = regexp.MustCompile(`(?m)^\$ (.*)\n([^$#\x60\n].*)?`)
	devPort     = regexp.MustCompile(`\b74\d\d\b`)
	randomValue = regexp.MustCompile(`"[0-9A-Za-z-]{7,}"([,\]])`)
)

func TestTheREADMEsExamples(t *testing.T) {
	t.Parallel()
	readme, err := os.ReadFile("../README.md")
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	dev, port := startDev(t, dir)
	examples := example.FindAllStringSubmatch(string(readme), -1)
	if len(examples) < 5 {
		t.Fatalf("found only %d examples", len(examples))
	}
	for _, e := range examples {
		line := devPort.ReplaceAllStringFunc(strings.Replace(e[1], "bin/ticketd", binary, 1), func(p string) string {
			number, _ := strconv.Atoi(p)
			return strconv.Itoa(number - 7400 + port)
		})
		words := strings.Fields(line)
		t.Run(filepath.Base(words[0]), func(t *testing.T) {
			cmd := exec.CommandContext(t.Context(), testkit.Tool(t, words[0]), words[1:]...)
			cmd.Env = []string{"TICKETD_ADDR=" + dev.url} // and no proxy
			out, err := cmd.Output()
			got, want := strings.TrimSpace(string(out)), strings.TrimPrefix(e[2], "(integer) ") // as it prints to a terminal
			if err != nil || want != "" && randomValue.ReplaceAllString(got, "*$1") != randomValue.ReplaceAllString(want, "*$1") {
				t.Errorf("%s\ngave %s, %v\nwant %s", e[1], got, err, want)
			}
		})
	}

	var before, after block
	dev.must("POST", "/v1/sequences/demo/blocks", &before)
	if err := dev.stop(syscall.SIGINT); err != nil {
		t.Errorf("Ctrl-C ended it with %v", err)
	}
	dev, _ = startDev(t, dir)
	if dev.must("POST", "/v1/sequences/demo/blocks", &after); after.First <= before.Last {
		t.Errorf("%+v came after a restart, and %+v before", after, before)
	}
}
