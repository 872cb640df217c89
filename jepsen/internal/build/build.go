// Package build compiles the ticketd under test. Changes to its source go in
// through `go build -overlay`, so the tree is never touched.
package build

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/ticketd/ticketd/internal/launch"
	"github.com/ticketd/ticketd/internal/release"
)

const module = "github.com/ticketd/ticketd"

// ClockVariable names the file from which a jumping clock reads its offset.
const ClockVariable = "JEPSEN_CLOCK_FILE"

// BugVariable names the bug that is to act. A patched package of ticketd has its value
// in the variable planted, so that one binary can hold many bugs.
const BugVariable = "JEPSEN_BUG"

// ClockLogLine, followed by the offset, is what a jumping clock logs when it jumps.
const ClockLogLine = "jepsen: the clock is off by "

//go:embed testdata/clock.go
var jumpingClock string

// A Patch replaces one piece of text in a source file.
type Patch struct {
	File     string // from the top of the module, with slashes
	Old, New string // Old must occur exactly once
}

// Options says what to build.
type Options struct {
	Patches      []Patch
	JumpingClock bool
	ForLinux     bool // for other machines, which have this one's architecture
	simulator    bool
}

// Binary builds today's ticketd below dir, and returns its path.
func Binary(ctx context.Context, dir string, options Options) (string, error) {
	root, err := Root()
	if err != nil {
		return "", err
	}
	return compile(ctx, root, filepath.Join(dir, "today"), options)
}

// Simulator builds the simulator below dir, and returns its path. It is a test
// binary, since only a test can have simulated time.
func Simulator(ctx context.Context, dir string, patches []Patch) (string, error) {
	root, err := Root()
	if err != nil {
		return "", err
	}
	return compile(ctx, root, filepath.Join(dir, "simulator"), Options{Patches: patches, simulator: true})
}

// Released is Binary for the released commit, which takes no patches.
func Released(ctx context.Context, dir string, options Options) (string, error) {
	root, err := release.Source(ctx)
	if err != nil {
		return "", err
	}
	options.Patches = nil
	return compile(ctx, root, filepath.Join(dir, "released"), options)
}

func compile(ctx context.Context, root, dir string, options Options) (string, error) {
	if err := os.Mkdir(dir, 0o755); err != nil {
		return "", err
	}
	files, err := Apply(root, options.Patches)
	if err != nil {
		return "", err
	}
	for _, patch := range options.Patches {
		pkg := path.Dir(patch.File)
		files[pkg+"/planted.go"] = fmt.Sprintf("%s\nimport \"os\"\nvar planted = os.Getenv(%q)\n", packageClause.FindString(files[patch.File]), BugVariable)
	}
	if options.JumpingClock {
		files["internal/clock/clock.go"] = jumpingClock
	}
	overlay, err := writeOverlay(root, dir, files)
	if err != nil {
		return "", err
	}
	binary := filepath.Join(dir, "ticketd")
	verb, target := []string{"build"}, "./cmd/ticketd"
	if options.simulator {
		verb, target = []string{"test", "-c", "-vet=off"}, "./jepsen/sim"
	}
	cmd := exec.CommandContext(ctx, "go", append(verb, "-buildvcs=false", "-ldflags=-s -w", "-overlay", overlay, "-o", binary, target)...)
	cmd.Dir = root
	if options.ForLinux {
		cmd.Env = append(os.Environ(), "GOOS=linux", "CGO_ENABLED=0")
	}
	_, err = launch.Output(cmd)
	return binary, err
}

var packageClause = regexp.MustCompile(`(?m)^package \w+`)

// Root returns the top of the source tree.
func Root() (string, error) {
	out, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", module).Output()
	if err != nil {
		return "", errors.New("the chaos tests build ticketd: run them inside its source tree, with go on the PATH")
	}
	return strings.TrimSpace(string(out)), nil
}

// Apply returns the patched text of each file that the patches name.
func Apply(root string, patches []Patch) (map[string]string, error) {
	files := map[string]string{}
	for _, patch := range patches {
		text, patched := files[patch.File]
		if !patched {
			source, err := os.ReadFile(filepath.Join(root, patch.File))
			if err != nil {
				return nil, fmt.Errorf("a patch no longer applies: %w", err)
			}
			text = string(source)
		}
		if count := strings.Count(text, patch.Old); count != 1 {
			return nil, fmt.Errorf("a patch no longer applies: %s must hold this text once, not %d times: %q", patch.File, count, patch.Old)
		}
		files[patch.File] = strings.Replace(text, patch.Old, patch.New, 1)
	}
	return files, nil
}

func writeOverlay(root, dir string, files map[string]string) (string, error) {
	replace := map[string]string{}
	for name, text := range files {
		copied := filepath.Join(dir, strings.ReplaceAll(name, "/", "-"))
		if err := os.WriteFile(copied, []byte(text), 0o644); err != nil {
			return "", err
		}
		replace[filepath.Join(root, name)] = copied
	}
	index, err := json.Marshal(struct{ Replace map[string]string }{replace})
	if err != nil {
		return "", err
	}
	overlay := filepath.Join(dir, "overlay.json")
	return overlay, os.WriteFile(overlay, index, 0o644)
}
