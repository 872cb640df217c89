package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ticketd/ticketd/client"
	"github.com/ticketd/ticketd/internal/testkit"
	"github.com/ticketd/ticketd/server/servertest"
)

func TestEveryBatchOfPartitionsFitsARequest(t *testing.T) {
	t.Parallel()
	c := servertest.Start(t, 1).Client()
	testkit.Must(c.CreateSequence(t.Context(), "s", client.SequenceConfig{Partitioned: true}))(t)
	lastIDs := map[string]int64{}
	for i := range int64(batchPartitions + 1) {
		lastIDs[fmt.Sprint("a", i)] = i + 1
	}
	for i := range int64(1500) { // JSON takes six bytes for a <
		lastIDs[fmt.Sprint("b", strings.Repeat("<", 250), i)] = 1<<62 + i
	}
	for batch := range batches(lastIDs) {
		testkit.Must(c.AdvancePartitions(t.Context(), "s", batch))(t)
	}
	listed := testkit.Must(c.Partitions(t.Context(), "s", ""))(t)
	if len(listed) != len(lastIDs) {
		t.Fatalf("%d partitions are listed, want %d", len(listed), len(lastIDs))
	}
	for i, p := range listed {
		if *p.Next != lastIDs[p.Partition]+1 || i > 0 && p.Partition <= listed[i-1].Partition {
			t.Fatalf("partition %d is %q, at %d", i, p.Partition, *p.Next)
		}
	}
}
