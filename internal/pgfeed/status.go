package pgfeed

import (
	"context"
	"errors"
	"maps"
	"math"
	"slices"

	"github.com/ticketd/ticketd/client"
)

// An Entry describes one sequence of one database.
type Entry struct {
	Database string `json:"database"`
	Sequence string `json:"sequence"`
	State    State  `json:"state"`
	Reason   string `json:"reason,omitempty"` // why it is left alone, or what is wrong and what to do

	Name        string   `json:"name,omitempty"` // of ticketd's sequence
	First       int64    `json:"first,omitempty,string"`
	Last        int64    `json:"last,omitempty,string"`
	Left        *int64   `json:"left,omitempty,string"`  // how many more values it can give; nil if it is locked or has no block
	SecondsLeft *float64 `json:"seconds_left,omitempty"` // at its average rate in this block; nil if it has none
}

// NeedsAttention reports whether inserts fail, or may repeat another shard's keys.
func (e Entry) NeedsAttention() bool { return problems[e.State] != "" }

func (f fleet) entry(s *sequence) Entry {
	e := Entry{Database: s.view.db.name, Sequence: s.Quoted, State: f.state(s)}
	e.Reason = problems[e.State] + s.whyLeftAlone()
	if s.record == nil {
		return e
	}
	e.Name = s.record.Name
	if s.record.hasBlock() {
		e.First, e.Last = s.record.First, s.record.Last
	}
	if s.located && e.State.hasOwnBlock() {
		e.Left = new((s.Max - s.position) / s.Increment)
		if left := s.secondsLeft(); !math.IsInf(left, 1) {
			e.SecondsLeft = &left
		}
	}
	return e
}

// A Status describes the shards.
type Status struct {
	Sequences []Entry  `json:"sequences"`
	Replicas  []string `json:"replicas"` // which take no writes, and so need no block
	// Warnings say why ticketd could not give the next block.
	Warnings []string `json:"warnings"`
}

// ReadStatus describes every sequence. With an error it still describes the databases that answered.
// It does not need the cluster, since it matters most while that is down.
func ReadStatus(ctx context.Context, ids *client.Client, databases []*Database) (Status, error) {
	shards, err := readAll(ctx, databases)
	status := Status{Sequences: []Entry{}, Replicas: []string{}, Warnings: []string{}}
	for _, v := range shards {
		if v != nil && v.replica() {
			status.Replicas = append(status.Replicas, v.db.name)
		}
	}
	fed := map[string]bool{}
	for _, s := range shards.sequences() {
		e := shards.entry(s)
		status.Sequences = append(status.Sequences, e)
		if e.State.hasOwnBlock() {
			fed[e.Name] = true
		}
	}
	for _, name := range slices.Sorted(maps.Keys(fed)) {
		info, err := source(ctx, ids, name)
		if held := shards.highestOwned(name); err == nil && nextOf(info) <= held {
			err = errWentBack(info, held)
		}
		if err != nil {
			status.Warnings = append(status.Warnings, "no further block can be had: "+err.Error())
		}
		if errors.Is(err, client.ErrUnavailable) || errors.Is(err, client.ErrUnauthorized) || errors.Is(err, client.ErrForbidden) {
			break
		}
	}
	return status, errors.Join(err, shards.checkNames(nil))
}
