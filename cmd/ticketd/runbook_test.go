package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/ticketd/ticketd/internal/objectstore"
	"github.com/ticketd/ticketd/internal/objectstore/objectstoretest"
	"github.com/ticketd/ticketd/internal/testkit"
)

func init() {
	scriptCommands["await"] = scriptAwait
	scriptCommands["fresh"] = scriptFresh
}

// TestTheArchivesRunbooks runs testdata/archive/*.txtar against each kind of store, whose URL is in $archive.
func TestTheArchivesRunbooks(t *testing.T) {
	t.Parallel()
	for kind, newStore := range map[string]func(testing.TB) string{"directory": testing.TB.TempDir, "S3": objectstoretest.S3} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			runScripts(t, "testdata/archive", func(env *testscript.Env, state *scriptState) {
				url := newStore(state.t)
				env.Vars = append(append(env.Vars, objectstoretest.Env...), "archive="+url)
				state.site.archive = testkit.Must(objectstore.Open(url))(state.t)
				// The nodes live a minute in the past, so that a script need not
				// wait until a dead cluster's last record is 30 s old.
				state.site.clockOffset.Store(int64(-time.Minute))
			})
		})
	}
}

// scriptAwait repeats a program until its output matches: await REGEXP PROGRAM [ARG...]
func scriptAwait(ts *testscript.TestScript, neg bool, args []string) {
	if neg || len(args) < 2 {
		ts.Fatalf("usage: await REGEXP PROGRAM [ARG...]")
	}
	pattern := regexp.MustCompile("(?m)" + args[0])
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(100 * time.Millisecond) {
		err := ts.Exec(args[1], args[2:]...)
		if pattern.MatchString(ts.ReadFile("stdout")) {
			return
		}
		if time.Now().After(deadline) {
			ts.Fatalf("no match for %s after a minute; the last run ended with %v", args[0], err)
		}
	}
}

// An issued is a block of a sequence, or one code.
type issued struct {
	generator, code string
	first, last     int64
}

// scriptFresh fails if the block or the codes just printed were printed before: fresh GENERATOR
func scriptFresh(ts *testscript.TestScript, neg bool, args []string) {
	output := strings.TrimSpace(ts.ReadFile("stdout"))
	if neg || len(args) != 1 || output == "" {
		ts.Fatalf("usage, after a command that prints a block or codes: fresh GENERATOR")
	}
	site := &stateOf(ts).site
	for line := range strings.SplitSeq(output, "\n") {
		next := issued{generator: args[0]}
		if _, err := fmt.Sscanf(line, "%d 1 %d", &next.first, &next.last); err != nil {
			next = issued{generator: args[0], code: line}
		}
		if slices.ContainsFunc(site.issued, func(old issued) bool {
			return old.generator == next.generator && old.code == next.code && old.first <= next.last && next.first <= old.last
		}) {
			ts.Fatalf("%s has issued %s, or a part of it, before", args[0], line)
		}
		site.issued = append(site.issued, next)
	}
}

func TestEveryCommandOfTheRunbooksIsInAScript(t *testing.T) {
	read := func(path string) string { return string(testkit.Must(os.ReadFile(path))(t)) }
	var scripts string
	for _, pattern := range []string{"testdata/runbook_*.txtar", "testdata/archive/*.txtar"} {
		for _, path := range testkit.Must(filepath.Glob(pattern))(t) {
			scripts += read(path)
		}
	}
	local := strings.NewReplacer("10.0.0.4:7402", "$n4_gossip", "10.0.0.5:7402", "$n5_gossip", "/var/lib/ticketd", "$dir", "s3://acme-ids/prod", "$archive")
	for _, page := range []string{"operations.md", "archive.md", "importing.md"} {
		commands := regexp.MustCompile(`(?m)^ *(ticketd [^#\n]*)`).FindAllStringSubmatch(read("../../docs/"+page), -1)
		for _, match := range commands {
			if command := local.Replace(strings.TrimSpace(match[1])); !strings.Contains(scripts, "\n"+command+"\n") {
				t.Errorf("%s: no script runs %s", page, command)
			}
		}
		if len(commands) == 0 {
			t.Errorf("%s has no commands", page)
		}
	}
}
