package e2e

import (
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/ticketd/ticketd/cluster/restore"
	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/testkit"
)

// largeBackup returns a file with so many partitions, and as many aliases.
func largeBackup(t *testing.T, count int) string {
	const batch = 1000
	state := fsm.New()
	apply := func(cmds ...fsm.Command) {
		var requests [][]byte
		for _, cmd := range cmds {
			requests = append(requests, fsm.Encode(cmd))
		}
		entry, _ := state.Lead(fsm.Holder{}).Propose(fsm.Header{Limits: fsm.DefaultLimits()}, fsm.ParseAll(requests...))
		for i, result := range testkit.Must(state.Apply(state.Index()+1, entry))(t) {
			testkit.Must(0, fsm.ReadResult(cmds[i], result))(t)
		}
	}
	apply(&fsm.PutSequence{Name: "many", Start: 1, Step: 1, Max: -1, Partitioned: true},
		&fsm.PutCodeSpace{Name: "many", Format: fsm.CodeFormat{Alphabet: "base58", Length: 7, Scramble: true}})
	for first := 0; first < count; first += batch {
		var cmds []fsm.Command
		for i := first; i < first+batch; i++ {
			cmds = append(cmds, &fsm.Grant{Name: "many", Partition: fmt.Sprint("chat-", i), Size: 1 + rand.Int64N(1000)},
				&fsm.ClaimAlias{Name: "many", Alias: fmt.Sprint("campaign-", i)})
		}
		apply(cmds...)
	}
	backup, _, err := (&restore.Saved{State: state, ClusterID: "large"}).Encode()
	testkit.Must(0, err)(t)
	path := filepath.Join(t.TempDir(), "backup")
	testkit.Must(0, os.WriteFile(path, testkit.Must(io.ReadAll(backup))(t), 0o600))(t)
	return path
}

func TestANodeJoinsALargeClusterWithoutAnElection(t *testing.T) {
	if os.Getenv("TICKETD_TEST_LONG") == "" {
		t.Skip("it needs the machine to itself; set TICKETD_TEST_LONG=1")
	}
	const count = 1_000_000
	nodes := []*process{newProcess(t, "n1"), newProcess(t, "n2"), newProcess(t, "n3"), newProcess(t, "n4")}
	backup := largeBackup(t, count)
	ticketd(t, "backup", "restore", backup, "--data-dir", nodes[0].dir, "--name", "n1", "--skip", "0")
	ctx, operator := t.Context(), connect(t, nodes[0])
	for _, p := range nodes {
		p.start()
		p.must("GET", "/livez", nil)
	}
	for _, p := range nodes[1:3] {
		testkit.Must(operator.AddNode(ctx, p.flag("--gossip-addr")))(t)
	}
	tr := startTraffic(t, nodes[:3], everyDraw(t, operator))
	term := testkit.Must(operator.Status(ctx))(t).Term

	start := time.Now()
	testkit.Must(operator.AddNode(ctx, nodes[3].flag("--gossip-addr")))(t)
	joined := time.Now()
	ticketd(t, "backup", "save", backup, "--addr", nodes[3].url)
	t.Logf("under load, the join took %v and a backup of %d bytes %v", joined.Sub(start), testkit.Must(os.Stat(backup))(t).Size(), time.Since(joined))
	t.Logf("%d requests; the slowest took %v", tr.stop(), tr.slowest)

	for _, p := range nodes {
		if now := testkit.Must(connect(t, p).Status(ctx))(t); now.Term != term {
			t.Errorf("%s went from term %d to %d", now.Name, term, now.Term)
		}
	}
	// The backup is the newcomer's own copy of the state.
	file := testkit.Must(os.Open(backup))(t)
	defer file.Close()
	leader := testkit.Must(restore.ReadBackup(file))(t).State.Lead(fsm.Holder{})
	sequence, space := &fsm.GetSequence{Name: "many"}, &fsm.GetCodeSpace{Name: "many"}
	for _, query := range []fsm.Command{sequence, space} {
		result, _ := leader.Serve(fsm.Parse(fsm.Encode(query)), 0)
		testkit.Must(0, fsm.ReadResult(query, result))(t)
	}
	if sequence.Info.Partitions != count || space.Info.Aliases != count {
		t.Errorf("the newcomer holds %+v and %+v", sequence.Info, space.Info)
	}
}
