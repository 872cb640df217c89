package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

func init() { scriptCommands["host"] = scriptHost }

// scriptHost does what an operator does on the machines of a script's cluster:
//
//	host wipe NAME...
//	host boot NAME...
//	host start NAME...    boot, and wait until they are ready
//	host enter NAME       set $dir to its data directory
func scriptHost(ts *testscript.TestScript, neg bool, args []string) {
	if neg || len(args) < 2 {
		ts.Fatalf("usage: host wipe|boot|start|enter NAME...")
	}
	c := stateOf(ts).cluster
	each := func(do func(node int)) {
		for _, name := range args[1:] {
			n, err := strconv.Atoi(strings.TrimPrefix(name, "n"))
			ts.Check(err)
			do(n - 1)
		}
	}
	switch args[0] {
	case "wipe":
		each(c.Wipe)
	case "boot":
		each(c.Launch)
	case "start":
		each(c.Launch)
		each(c.WaitReady)
	case "enter":
		each(func(node int) { ts.Setenv("dir", c.Config(node).Cluster.DataDir) })
	default:
		ts.Fatalf("host cannot %s", args[0])
	}
}

func TestEveryCommandOfTheRunbooksIsInAScript(t *testing.T) {
	read := func(path string) string {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	}
	var scripts string
	paths, _ := filepath.Glob("testdata/runbook_*.txtar")
	for _, path := range paths {
		scripts += read(path)
	}
	local := strings.NewReplacer("10.0.0.4:7402", "$n4_gossip", "10.0.0.5:7402", "$n5_gossip", "/var/lib/ticketd", "$dir")
	commands := regexp.MustCompile(`(?m)^ *(ticketd [^#\n]*)`).FindAllStringSubmatch(read("../../docs/operations.md"), -1)
	for _, match := range commands {
		if command := local.Replace(strings.TrimSpace(match[1])); !strings.Contains(scripts, "\n"+command+"\n") {
			t.Errorf("no script runs %s", command)
		}
	}
	if len(commands) == 0 {
		t.Error("the page has no commands")
	}
}
