package main

import (
	"errors"
	"fmt"
	"os/exec"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/ticketd/ticketd/server/servertest"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"ticketd": main})
}

// scriptCommands are what a script may use beyond testscript's own. A test file
// adds to them in init.
var scriptCommands = map[string]func(ts *testscript.TestScript, neg bool, args []string){"exits": exits}

// scriptState is what one script's commands share.
type scriptState struct {
	t       testing.TB
	cluster *servertest.Cluster
	options []servertest.Option // for each of its nodes
	site    site
}

type stateKey struct{}

func stateOf(ts *testscript.TestScript) *scriptState { return ts.Value(stateKey{}).(*scriptState) }

// TestScripts runs testdata/*.txtar, each a terminal session with the real binary.
func TestScripts(t *testing.T) {
	t.Parallel()
	runScripts(t, "testdata", func(*testscript.Env, *scriptState) {})
}

func runScripts(t *testing.T, dir string, setUp func(*testscript.Env, *scriptState)) {
	testscript.Run(t, testscript.Params{
		Dir:  dir,
		Cmds: scriptCommands,
		Setup: func(env *testscript.Env) error {
			state := &scriptState{t: env.T().(testing.TB)}
			env.Values[stateKey{}] = state
			state.options = append(state.options, state.site.adopt)
			env.Setenv("GORACE", "atexit_sleep_ms=0") // or each command takes a second more
			env.Setenv("TICKETD_ADDR", "127.0.0.1:1") // never a developer's own cluster
			setUp(env, state)
			return nil
		},
	})
}

// exits runs a program and checks its exit code: exits CODE PROGRAM [ARG...]
func exits(ts *testscript.TestScript, neg bool, args []string) {
	if neg || len(args) < 2 {
		ts.Fatalf("usage: exits CODE PROGRAM [ARG...]")
	}
	code := 0
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code, err = exit.ExitCode(), nil
	}
	ts.Check(err)
	if fmt.Sprint(code) != args[0] {
		ts.Fatalf("the exit code is %d, want %s", code, args[0])
	}
}
