package cluster

import (
	"slices"
	"strings"
	"testing"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/problem"
)

func TestLargeEntriesDoNotStayInTheLog(t *testing.T) {
	r := newRig(t)
	r.add(func(c *Config) {
		if _, _, err := Init(c.DataDir, c.Name); err != nil {
			t.Fatal(err)
		}
	})
	r.ready()
	n := r.nodes[0]
	// Each is refused, so the state stays small. Together they are past what makes a snapshot due.
	megabyte := slices.Repeat([]string{strings.Repeat("x", 1023)}, 1024)
	for range 66 {
		if err := n.Do(t.Context(), &fsm.ImportCodes{Name: "absent", Batch: "b", Codes: megabyte}); !problem.Is(err, problem.NotFound) {
			t.Fatal(err)
		}
	}
	r.until("the log has little more than its tail of 16 MiB", func() bool {
		first, _ := n.store.FirstIndex()
		return n.raft.LastIndex()-first < 20
	})
}
