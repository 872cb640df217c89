package load

import (
	"fmt"
	"slices"
	"time"
)

// Timing says when a request ended, on the run's clock, and how long it took.
type Timing struct {
	Ended, Took time.Duration
}

// A Failure is a request that got no value.
type Failure struct {
	Timing
	Err error
}

// A Log is every request of a run, in no order.
type Log struct {
	Answers  []Timing
	Spans    []Span
	Failures []Failure
}

// Err describes the failures, if there were any.
func (l *Log) Err() error {
	if len(l.Failures) == 0 {
		return nil
	}
	return fmt.Errorf("%d requests failed, one of them with: %w", len(l.Failures), l.Failures[0].Err)
}

// Latencies returns, in rising order, how long the answers between two times took.
func (l *Log) Latencies(from, to time.Duration) []time.Duration {
	var took []time.Duration
	for _, answer := range l.Answers {
		if from <= answer.Ended && answer.Ended < to {
			took = append(took, answer.Took)
		}
	}
	slices.Sort(took)
	return took
}

// LongestPause returns the longest time between two others in which no client was answered.
func (l *Log) LongestPause(from, to time.Duration) (longest time.Duration) {
	times := []time.Duration{from, to}
	for _, answer := range l.Answers {
		if from <= answer.Ended && answer.Ended < to {
			times = append(times, answer.Ended)
		}
	}
	slices.Sort(times)
	for i := range times[1:] {
		longest = max(longest, times[i+1]-times[i])
	}
	return longest
}

// Percentile picks from durations that are in rising order.
func Percentile(sorted []time.Duration, percent int) time.Duration {
	return sorted[(len(sorted)-1)*percent/100]
}
