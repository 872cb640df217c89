package simrunner

import (
	"io"
	"slices"
	"testing"

	"github.com/ticketd/ticketd/jepsen/internal/checkers"
	"github.com/ticketd/ticketd/jepsen/sim"
)

func TestShorteningKeepsTheStepsThatCauseTheSameFailure(t *testing.T) {
	schedule := sim.NewSchedule(1, 100, false)
	needed := []sim.Step{schedule.Steps[17], schedule.Steps[18], schedule.Steps[60]}
	run := func(s sim.Schedule) *Failure {
		check := "liveness"
		if slices.ContainsFunc(needed, func(step sim.Step) bool { return !slices.Contains(s.Steps, step) }) {
			check = "another"
		}
		return &Failure{s, sim.Result{Findings: []checkers.Finding{{Check: check}}}}
	}
	if got := shorten(run(schedule), run, io.Discard); !slices.Equal(got.Schedule.Steps, needed) {
		t.Errorf("it kept %v, want %v", got.Schedule.Steps, needed)
	}
}
