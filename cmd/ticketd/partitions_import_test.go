package main

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/ticketd/ticketd/client"
	"github.com/ticketd/ticketd/cmd/ticketd/internal/partitionfile"
	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/testkit"
	"github.com/ticketd/ticketd/server"
	"github.com/ticketd/ticketd/server/servertest"
)

func TestEveryBatchOfPartitionsFitsARequest(t *testing.T) {
	t.Parallel()
	c := servertest.Start(t, 1).Client()
	testkit.Must(c.CreateSequence(t.Context(), "s", client.SequenceConfig{Partitioned: true}))(t)
	want := map[string]int64{}
	for i := range int64(batchPartitions + 1) {
		want[fmt.Sprint("a", i)] = i + 1
	}
	for i := range int64(1500) { // JSON takes six bytes for a <
		want[fmt.Sprint("b", strings.Repeat("<", 250), i)] = 1<<62 + i
	}
	var rows []partitionfile.Row
	for _, partition := range slices.Sorted(maps.Keys(want)) {
		rows = append(rows, partitionfile.Row{Partition: partition, LastID: want[partition]})
	}
	for batch := range batches(slices.Values(rows)) {
		testkit.Must(c.AdvancePartitions(t.Context(), "s", lastIDs(batch)))(t)
	}
	listed := testkit.Must(c.Partitions(t.Context(), "s", ""))(t)
	if len(listed) != len(want) {
		t.Fatalf("%d partitions are listed, want %d", len(listed), len(want))
	}
	for i, p := range listed {
		if *p.Next != want[p.Partition]+1 || i > 0 && p.Partition <= listed[i-1].Partition {
			t.Fatalf("partition %d is %q, at %d", i, p.Partition, *p.Next)
		}
	}
}

func TestPartitionsThatCannotFitChangeNothing(t *testing.T) {
	t.Parallel()
	runScripts(t, "testdata/partition_limit", func(env *testscript.Env, state *scriptState) {
		state.options = append(state.options, func(c *server.Config) {
			c.Cluster.Limits = fsm.DefaultLimits()
			c.Cluster.Limits.Partitions = 12_000
		})
		for name, count := range map[string]int{"many.csv": 12_001, "fewer.csv": batchPartitions + 1} {
			var file bytes.Buffer
			for i := range count {
				fmt.Fprintf(&file, "p%d,7\n", i)
			}
			if err := os.WriteFile(filepath.Join(env.WorkDir, name), file.Bytes(), 0o600); err != nil {
				env.T().Fatal(err)
			}
		}
	})
}
