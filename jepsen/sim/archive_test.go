package sim

import (
	"testing"
	"time"

	"github.com/ticketd/ticketd/internal/testkit"
	"github.com/ticketd/ticketd/jepsen/internal/api"
	"github.com/ticketd/ticketd/jepsen/sim/internal/simstore"
)

// The load would pass the least default headroom many times over. The partitioned sequence sets a headroom, and so needs no journal.
func TestNoRequestFailsWhileTheArchiveIsAwayForTenMinutes(t *testing.T) {
	requests := []api.Request{
		api.Post("/v1/sequences/s/blocks?size=1000000"), api.Post("/v1/sequences/p/blocks?size=1000&partition=a"),
		api.Post("/v1/codespaces/c/codes?count=100"), api.Post("/v1/snowflakes/f/ids"),
	}
	inBubble(t, func(t *testing.T) {
		w := firstWorld(t, Schedule{Seed: 1, Nodes: 3, Founders: 3, SnapshotEntries: 4096, Headroom: 100_000, Pause: time.Hour})
		c := w.clients.newClient(probeTimeout)
		send := func(h *host, request api.Request) {
			if err := c.send(h, request, nil).Err(); err != nil {
				t.Fatalf("%s after %v: %v", request.Path, time.Since(w.began), err)
			}
		}
		for generator, definition := range map[string]string{"sequences/s": "",
			"sequences/p": `{"partitioned": true, "headroom": 10000000}`, "codespaces/c": "", "snowflakes/f": ""} {
			if generator == "snowflakes/f" {
				definition = `{"epoch": "1999-01-01"}`
			}
			send(w.hosts[0], api.Put("/v1/"+generator, definition))
		}
		for second := range 10 + 600 {
			switch second {
			case 10:
				w.archive.SetCondition(simstore.Hung)
			case 300:
				w.watch.leading().end(false)
			}
			for _, request := range requests {
				running := w.where((*host).runs)
				send(running[second%len(running)], request)
			}
			time.Sleep(time.Second)
		}
	})
}

func TestEachKindOfDisaster(t *testing.T) {
	s := Schedule{Seed: 1, Nodes: 3, Founders: 3, SnapshotEntries: 8, Headroom: 30, Pause: time.Second}
	for i, action := range []string{"lose-all", "slow-archive", "abandon", "roll-back"} {
		s.Steps = append(s.Steps, Step{Action: action, Target: Anyone, Seed: uint64(i), Wait: time.Second})
	}
	if r := simulate(t, s); len(r.Findings) > 0 || r.Disasters != 3 || r.Paths[takeoverSeen] == 0 || r.Paths[answerRechecked] < 20 {
		t.Errorf("%+v\n%+v", r.Findings, r.Totals)
	}
}

// Whether the archive has a later record depends on when the disks are copied, so it takes several tries to see both.
func TestARollbackIsFoundOrJumpedOver(t *testing.T) {
	var totals Totals
	for seed := uint64(0); totals.Paths[rollbackSeen] == 0 || totals.Paths[shortRollback] == 0; seed++ {
		step := Step{Action: "roll-back", Target: Anyone, Seed: seed}
		r := simulate(t,
			Schedule{Seed: seed, Nodes: 3, Founders: 3, SnapshotEntries: 8, Headroom: 100_000, Pause: time.Second, Steps: []Step{step}})
		totals.Add(r.Totals)
		if len(r.Findings) > 0 || seed == 100 {
			t.Fatalf("seed %d: %+v\n%+v", seed, r.Findings, totals)
		}
	}
}

// The journal starts from a backup, so every change waits for the first one.
func TestAnUploadThatGoesSilentIsSoonTriedAgain(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		schedule := Schedule{Seed: 1, Nodes: 3, Founders: 3, SnapshotEntries: 4096, Headroom: 100_000, Pause: time.Hour}
		l := testkit.Must(newLineage(schedule, t.TempDir()))(t)
		l.archive.LoseNext("backup-")
		w := l.newWorld(schedule, nil)
		for c := w.clients.newClient(probeTimeout); ; time.Sleep(time.Second) {
			err := c.send(w.hosts[0], api.Put("/v1/sequences/s", ""), nil).Err()
			if err == nil {
				return
			}
			if time.Since(l.began) > 30*time.Second {
				t.Fatal(err)
			}
		}
	})
}
