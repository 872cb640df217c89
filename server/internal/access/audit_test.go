package access

import (
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ticketd/ticketd/internal/problem"
)

func TestAFloodOfRefusalsIsCountedAndHidesNoChange(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		caller := New(Config{Logger: slog.New(slog.NewTextHandler(&log, nil))}).Stranger()
		refusal := problem.New(problem.Unauthorized, "no")
		for range maxRefusalLines + 6 {
			caller.Audit(Act{}, refusal)
		}
		caller.Audit(Act{}, problem.New(problem.NoQuorum, "only the leader can vouch for this token"))
		caller.Audit(Act{Action: "sequence.delete"}, nil)
		time.Sleep(refusalWindow)
		caller.Audit(Act{}, refusal)

		lines := strings.Split(strings.TrimSpace(log.String()), "\n")
		if len(lines) != maxRefusalLines+2 || !strings.Contains(lines[maxRefusalLines], "sequence.delete") || !strings.HasSuffix(lines[maxRefusalLines+1], "refusals_left_out=7") {
			t.Errorf("%d lines, which end with %q", len(lines), lines[len(lines)-2:])
		}
	})
}
