package service

import (
	"cmp"
	"context"
	"crypto/rand"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/server/internal/access"
)

// A SequenceDefinition defines a sequence. What may change stays as it is if it is left out.
type SequenceDefinition struct {
	Attempt
	Start       *int64   `json:"start,string"`              // The first ID. The default is 1.
	Step        int64    `json:"step"`                      // From one ID to the next. The default is 1.
	Max         *int64   `json:"max,string"`                // No ID is above it. 2^63 - 1 at first; it may be raised.
	MaxBlock    int64    `json:"max_block"`                 // The most IDs in one block. 10,000,000 at first.
	KeepKeys    int64    `json:"keep_keys" max:"100000000"` // How many idempotency keys to remember. 100,000 at first.
	Partitioned bool     `json:"partitioned"`               // Count each partition on its own.
	Headroom    Headroom `json:"headroom"`                  // How many IDs the horizon is kept ahead. At first `auto`, by demand.
	RedisPrefix string   `json:"redis_prefix"`              // Redis keys that start with it name partitions. Once set, it stays.
	Format      string   `json:"format"`                    // How people read an ID, such as `INV-{id:6}`. Once set, it stays.
	HiddenParts *int64   `json:"hidden_parts" max:"8"`      // How many leading parts of a partition, split at `:`, the format leaves out.
	Ledger      bool     `json:"ledger"`                    // Keep every grant with its idempotency key, which each then needs.
}

// A Sequence is a definition, and how far the sequence or one partition has come.
type Sequence struct {
	Name        string   `json:"name"`
	Start       int64    `json:"start,string"`
	Step        int64    `json:"step"`
	Max         int64    `json:"max,string"`
	MaxBlock    int64    `json:"max_block"`
	KeepKeys    int64    `json:"keep_keys"`
	Partitioned bool     `json:"partitioned"`
	RedisPrefix string   `json:"redis_prefix,omitempty"`
	Format      string   `json:"format,omitempty"`
	HiddenParts int64    `json:"hidden_parts,omitempty"`
	Ledger      bool     `json:"ledger,omitempty"`
	LedgerRows  *int64   `json:"ledger_rows,omitempty"` // How many rows its ledger has, if it keeps one.
	Frozen      bool     `json:"frozen"`
	Retired     bool     `json:"retired"`
	Partitions  *int64   `json:"partitions,omitempty"`      // How many there are, if it is partitioned.
	Closed      int64    `json:"closed_prefixes,omitempty"` // How many prefixes are closed or forgotten.
	Partition   string   `json:"partition,omitempty"`       // The one that was asked for.
	Next        *int64   `json:"next,omitempty,string"`     // Absent if none is left, or if it depends on the partition.
	Used        uint64   `json:"used,string"`               // Issued, burned or in a node's memory; of the furthest partition by default.
	Remaining   uint64   `json:"remaining,string"`          // How many IDs are left.
	SecondsLeft *float64 `json:"seconds_left,omitempty"`    // How long it lasts at its present rate, if the node knows one.
	Headroom    *uint64  `json:"headroom,omitempty,string"` // As chosen, or else an archive's default at present.
	Horizon     *int64   `json:"horizon,omitempty,string"`  // The highest ID that may be issued until the archive has a new record.
}

// viewSequence describes one partition, or with "" a whole sequence.
func viewSequence(info fsm.SequenceInfo, partition string) Sequence {
	next, hasNext := info.Next()
	return Sequence{
		Name: info.Name, Start: info.Start, Step: info.Step, Max: info.Max, MaxBlock: info.MaxBlock, KeepKeys: info.KeepKeys,
		Partitioned: info.Partitioned, RedisPrefix: info.RedisPrefix, Format: info.Format, Ledger: info.Ledger,
		Frozen: info.Frozen, Retired: info.Retired, Partition: partition, Used: info.Used, Remaining: info.Remaining,
		HiddenParts: info.HiddenParts, Closed: info.ClosedPrefixes,

		LedgerRows: onlyIf(info.Ledger, info.LedgerRows),
		Partitions: onlyIf(info.Partitioned, info.Partitions),
		Next:       onlyIf(hasNext && info.Partitioned == (partition != ""), next),
		Headroom:   headroomOf(info.HorizonInfo),
		Horizon:    onlyIf(info.Horizon > 0, info.Start+int64(info.Horizon-1)*info.Step),
	}
}

func (d SequenceDefinition) command(name string) *fsm.PutSequence {
	put := &fsm.PutSequence{
		Name: name, Start: valueOr(d.Start, 1), Step: cmp.Or(d.Step, 1), Max: valueOr(d.Max, -1),
		MaxBlock: d.MaxBlock, KeepKeys: d.KeepKeys, Partitioned: d.Partitioned, Headroom: d.Headroom.Size, AutoHeadroom: d.Headroom.Auto,
		RedisPrefix: d.RedisPrefix, Format: d.Format, HiddenParts: valueOr(d.HiddenParts, 0), Ledger: d.Ledger,
	}
	rand.Read(put.Key[:])
	return put
}

// DefineSequence creates a sequence, amends it, or brings it back from retirement.
func (a Admin) DefineSequence(ctx context.Context, d SequenceDefinition) (_ Sequence, created bool, err error) {
	if err := a.mayClaim(d.RedisPrefix); err != nil {
		return Sequence{}, false, err
	}
	put := d.command(a.name)
	err = a.change(ctx, d.Attempt, put)
	if d.Format != "" && !put.Created && !d.Partitioned { // the format may be new to nodes that hold IDs in memory
		err = a.s.awaitPeers(ctx, err)
	}
	return viewSequence(put.Info, ""), put.Created, err
}

// FreezeSequence makes a sequence take only advances and reads.
func (a Admin) FreezeSequence(ctx context.Context, attempt Attempt) (Sequence, error) {
	return a.setSequenceFrozen(ctx, attempt, true)
}

// ResumeSequence ends a freeze.
func (a Admin) ResumeSequence(ctx context.Context, attempt Attempt) (Sequence, error) {
	return a.setSequenceFrozen(ctx, attempt, false)
}

func (a Admin) setSequenceFrozen(ctx context.Context, attempt Attempt, frozen bool) (Sequence, error) {
	freeze := &fsm.FreezeSequence{Name: a.name, Frozen: frozen}
	err := a.s.awaitPeers(ctx, a.change(ctx, attempt, freeze))
	attempt.tell(freeze.Unarchived)
	return viewSequence(freeze.Info, ""), err
}

// A SequenceQuery asks about a sequence.
type SequenceQuery struct {
	Partition string `json:"partition" max:"256"` // Describe this partition. It takes the role `issue` or `admin`.
}

// Sequence describes a sequence, or one partition of it.
func (r Reader) Sequence(ctx context.Context, query SequenceQuery) (Sequence, error) {
	if query.Partition == "" {
		info, err := r.sequenceInfo(ctx, "")
		return r.s.viewWithForecast(info), err
	}
	if err := r.caller.May(access.Issue); err != nil { // a partition's name may be a customer's
		return Sequence{}, err
	}
	info, err := r.sequenceInfo(ctx, query.Partition)
	return viewSequence(info, query.Partition), err
}

func (g generator) sequenceInfo(ctx context.Context, partition string) (fsm.SequenceInfo, error) {
	get := &fsm.GetSequence{Name: g.name, Partition: partition}
	err := g.s.do(ctx, get)
	return get.Info, err
}

func (s *Service) viewWithForecast(info fsm.SequenceInfo) Sequence {
	view := viewSequence(info, "")
	view.SecondsLeft = s.secondsLeft(fsm.Sequences, info.Name)
	return view
}

// A SequencePage is one page of a list of sequences.
type SequencePage struct {
	Sequences []Sequence `json:"sequences"`
	More
}

// Sequences describes a page of sequences.
func (b Browser) Sequences(ctx context.Context, selection Selection) (SequencePage, error) {
	byName := func(page fsm.Page) ([]fsm.SequenceInfo, string, error) {
		list := &fsm.ListSequences{Page: page}
		err := b.s.do(ctx, list)
		return list.Infos, list.NextPage, err
	}
	nameOf := func(info fsm.SequenceInfo) string { return info.Name }
	all := catalogue[fsm.SequenceInfo]{fsm.Sequences, byName, (*fsm.State).FullestSequences, nameOf}
	infos, more, err := all.browse(ctx, b, selection)
	return SequencePage{viewAll(infos, b.s.viewWithForecast), more}, err
}
