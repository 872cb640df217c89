package main

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"

	"github.com/ticketd/ticketd/bench/internal/report"
	"github.com/ticketd/ticketd/bench/internal/servers"
	"github.com/ticketd/ticketd/fsm"
)

func init() {
	register(suite{
		name: "growth", order: 82, title: "Ten times the size", onDemand: runtime.GOOS != "linux", run: runGrowth,
		method: "Each command runs against one node, at two sizes, with names in no order. Its cost is the processor time " +
			"of the command and of the node, and the command's largest resident set. A token's cost is the node's, for one of 500 " +
			"that are created and revoked in turn. Last, a node with an archive gets 100,000 generators of one kind from 64 clients, " +
			"who then take one ID of each. Its memory is the largest resident set until `/v1/archive` has been asked ten times.",
	})
}

const (
	commandCPU report.Metric = "The command's CPU, ms"
	nodeCPU    report.Metric = "The node's CPU, ms"
)

// A job is a command, whose output names each thing that it is about unless it reads a file.
type job struct {
	command string // FILE stands for a file that input fills, and NEW for a generator that is created first
	input   func(count int) []byte

	kind, definition string // of NEW
}

// A holding is many things of one kind, and the jobs that go through them all.
type holding struct {
	noun  string
	small int // the large one is ten times this
	first fsm.Command
	add   func(name string) fsm.Command
	jobs  []job
}

var holdings = []holding{{
	noun: "sequences", small: 10_000,
	add: func(name string) fsm.Command {
		return &fsm.PutSequence{Name: name + ".invoices", Start: 1000, Step: 1, Max: -1, Format: "INV-{id:6}"}
	},
	jobs: []job{
		{command: "sequence list"}, {command: "sequence list --json"}, {command: "export"},
		{command: "apply --check -f FILE", input: definitionsFile},
	},
}, {
	noun: "rows", small: 100_000,
	first: &fsm.PutSequence{Name: "orders", Start: 1, Step: 1, Max: -1, Partitioned: true, Ledger: true},
	add: func(name string) fsm.Command {
		return &fsm.Grant{Name: "orders", Partition: "shop:" + name, Key: "key-" + name[len(tenant):]}
	},
	jobs: []job{
		{command: "sequence partitions orders"},
		{command: "sequence ledger orders --json"}, {command: "sequence ledger orders --csv --prefix shop"},
		{command: "sequence import NEW FILE", input: partitionsFile, kind: "sequences", definition: `{"partitioned":true}`},
		{command: "codespace import NEW FILE", input: func(count int) []byte { return oldCodes(0, count, 7) }, kind: "codespaces"},
	},
}}

const tenant = "tenant"

// tenantName differs for each number, and sorts in no relation to it.
func tenantName(i int) string {
	return tenant + strconv.FormatUint(uint64(uint32(i)*2_654_435_761), 36)
}

func definitionsFile(count int) []byte {
	file := []byte("sequences:\n")
	for i := range count {
		file = fmt.Appendf(file, "  %s.invoices:\n    start: 1000\n    format: INV-{id:6}\n", tenantName(i))
	}
	return file
}

func partitionsFile(count int) (file []byte) {
	for i := range count {
		file = fmt.Appendf(file, "%s,%d\n", tenantName(i), i+1)
	}
	return file
}

func runGrowth(l *lab) error {
	for _, h := range holdings {
		if err := l.compareSizes(h); err != nil {
			return err
		}
		l.Reset()
	}
	if err := l.compareTokens(); err != nil {
		return err
	}
	l.Reset()
	return l.useEachOnce()
}

func (l *lab) compareSizes(h holding) error {
	if l.smoke {
		h.small /= 100
	}
	counts, nodes := [2]int{h.small, 10 * h.small}, [2]*servers.Ticketd{}
	for i, count := range counts {
		var err error
		nodes[i], err = l.nodeWith(h, count, servers.TicketdConfig{})
		if err != nil {
			return err
		}
	}
	var contenders []*contender
	for _, j := range h.jobs {
		for i, count := range counts {
			name := fmt.Sprintf("`%s`, %s %s", j.command, report.Number(float64(count)), h.noun)
			contenders = append(contenders, newContender(name, nodes[i], func(row *report.Row) error { return l.runJob(row, nodes[i], j, count) }))
		}
	}
	if err := l.inTurns(contenders...); err != nil {
		return err
	}
	for i, j := range h.jobs {
		small, large := contenders[2*i], contenders[2*i+1]
		l.AtMost(fmt.Sprintf("The command's CPU for `%s` at ten times the size", j.command), 12, large.Of(commandCPU), small.Of(commandCPU))
		l.AtMost("The node's CPU for that", 12, large.Of(nodeCPU), small.Of(nodeCPU))
		if j.input == nil {
			l.Under("The command's memory for that, in MB", 100, large.Of(memoryMB))
		}
	}
	return nil
}

// nodeWith starts one node that holds count things.
func (l *lab) nodeWith(h holding, count int, config servers.TicketdConfig) (node *servers.Ticketd, err error) {
	config.Nodes = 1
	config.Backup, err = l.Backup(func(yield func(fsm.Command) bool) {
		more := h.first == nil || yield(h.first)
		for i := 0; more && i < count; i++ {
			more = yield(h.add(tenantName(i)))
		}
	})
	if err != nil {
		return nil, err
	}
	return l.Ticketd(config)
}

func (l *lab) runJob(row *report.Row, node *servers.Ticketd, j job, count int) error {
	dir, err := l.TempDir("job")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	file, name := filepath.Join(dir, "input"), fmt.Sprint("round", len(row.Of(nodeCPU).Rounds))
	if j.input != nil {
		err = os.WriteFile(file, j.input(count), 0o600)
	}
	if err == nil && j.kind != "" {
		err = node.Create(j.kind+"/"+name, j.definition)
	}
	if err != nil {
		return err
	}
	args := strings.Fields(j.command)
	for i, arg := range args {
		args[i] = strings.NewReplacer("FILE", file, "NEW", name).Replace(arg)
	}
	cost, err := node.Cost(args...)
	if err != nil {
		return err
	}
	if listed := bytes.Count(cost.Output, []byte(tenant)); j.input == nil && listed < count {
		return fmt.Errorf("it has listed %d of %d", listed, count)
	}
	row.Add(commandCPU, milliseconds(cost.Command))
	row.Add(nodeCPU, milliseconds(cost.Node))
	row.Add(memoryMB, megabytes(cost.Memory))
	return nil
}

func (l *lab) compareTokens() error {
	tokens := holding{add: func(name string) fsm.Command {
		return &fsm.PutToken{Token: fsm.Token{Name: name, Role: fsm.RoleIssue, Prefix: name, Hash: sha256.Sum256([]byte(name))}}
	}}
	var contenders []*contender
	for _, count := range []int{900, 9000} {
		node, err := l.nodeWith(tokens, count, servers.TicketdConfig{Secure: true})
		if err != nil {
			return err
		}
		name := fmt.Sprintf("A token among %s", report.Number(float64(count)))
		contenders = append(contenders, newContender(name, node, func(row *report.Row) error { return churnTokens(row, node) }))
	}
	if err := l.inTurns(contenders...); err != nil {
		return err
	}
	l.AtMost("The node's CPU for a token among 9,000 against 900", 1.2, contenders[1].Of(nodeCPU), contenders[0].Of(nodeCPU))
	return nil
}

func churnTokens(row *report.Row, node *servers.Ticketd) error {
	const count = 500
	before, err := node.Nodes[0].CPU()
	for i := 0; err == nil && i < count; i++ {
		err = node.Create("tokens/new", `{"role":"issue"}`)
		if err == nil {
			_, err = node.Call(0, http.MethodDelete, "/v1/tokens/new", "")
		}
	}
	if err != nil {
		return err
	}
	after, err := node.Nodes[0].CPU()
	row.Add(nodeCPU, milliseconds(after-before)/count)
	return err
}
