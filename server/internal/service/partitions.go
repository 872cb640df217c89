package service

import (
	"cmp"
	"context"
	"encoding/base64"
	"maps"
	"net/url"
	"slices"
	"unicode/utf8"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/problem"
	"github.com/ticketd/ticketd/server/internal/access"
)

// A Partition says where one partition stands.
type Partition struct {
	Partition string `json:"partition"`
	Next      *int64 `json:"next,omitempty,string"` // Absent if none is left.
	Escaped   string `json:"escaped,omitempty"`     // Only if its name is not UTF-8, which JSON cannot hold: the name as in a query string.
}

func viewPartition(info fsm.PartitionInfo) Partition {
	view := Partition{Partition: info.Partition, Next: onlyIf(info.Next >= 0, info.Next)}
	if !utf8.ValidString(info.Partition) {
		view.Escaped = url.QueryEscape(info.Partition)
	}
	return view
}

// A PartitionQuery selects partitions.
type PartitionQuery struct {
	Prefix string `json:"prefix"` // Only those that start with this.
	Paging
}

// A PartitionPage is one page of a list of partitions.
type PartitionPage struct {
	Partitions []Partition `json:"partitions"`
	More
}

// Partitions describes a page of partitions. It names a page by the partition before it, in base64: a partition may hold any bytes.
func (i Issuer) Partitions(ctx context.Context, query PartitionQuery) (PartitionPage, error) {
	after, err := base64.RawURLEncoding.DecodeString(string(query.Page))
	if err != nil {
		return PartitionPage{}, errPage
	}
	state, err := i.s.currentState(ctx)
	if err != nil {
		return PartitionPage{}, err
	}
	slot, err := i.caller.Admit(ctx, access.PartitionLists, i.name)
	if err != nil {
		return PartitionPage{}, err
	}
	infos, next, err := state.Partitions(i.name, fsm.Page{Prefix: query.Prefix, After: string(after), Limit: query.limit()})
	slot.Release()
	page := PartitionPage{viewAll(infos, viewPartition), More{NextPage: base64.RawURLEncoding.EncodeToString([]byte(next))}}
	return page, cmp.Or(i.s.awaitJournal(ctx, fsm.Sequences, i.name), err)
}

// An Advance has `past`, or else `partitions`.
type Advance struct {
	Past       *int64  `json:"past,string"`         // Every later block lies above this ID.
	Partition  string  `json:"partition" max:"256"` // With `past`: needed by a partitioned sequence, and refused by any other.
	Partitions LastIDs `json:"partitions"`          // Up to 10,000 partitions, each with the ID to move past. All move, or none.
	DryRun     bool    `json:"dry_run"`             // With `partitions`: change nothing, and say what would happen.
}

// Advanced is a sequence after an advance.
type Advanced struct {
	Sequence
	Ahead  []Partition     `json:"ahead,omitempty"`   // Those of `partitions` that stood further on.
	DryRun *AdvancePreview `json:"dry_run,omitempty"` // Only after a dry run.
}

// An AdvancePreview says what an advance would take. An import adds up those of its batches before it sends the first.
type AdvancePreview struct {
	New       int64       `json:"new"`               // How many partitions it would add.
	Room      int64       `json:"room"`              // How many the sequence may still add.
	DiskBytes int64       `json:"disk_bytes"`        // About how much disk it would take on each node.
	DiskRoom  int64       `json:"disk_room"`         // How much disk this node can spare.
	Drained   []Partition `json:"drained,omitempty"` // Those that would burn more than half of the IDs that they have left.
}

// Advance moves a sequence, one partition or many past an ID.
func (a Admin) Advance(ctx context.Context, req Advance) (Advanced, error) {
	switch {
	case req.Partitions != nil && (req.Past != nil || req.Partition != ""):
		return Advanced{}, problem.New(problem.Invalid, "partitions takes the place of past and partition; give one or the other")
	case req.Partitions != nil:
		return a.advancePartitions(ctx, req.Partitions, req.DryRun)
	case req.DryRun:
		return Advanced{}, problem.New(problem.Invalid, "dry_run needs partitions")
	case req.Past == nil:
		return Advanced{}, problem.New(problem.Invalid, "the parameter past is required")
	}
	advance := &fsm.Advance{Name: a.name, Partition: req.Partition, Past: *req.Past}
	err := a.s.do(ctx, advance)
	if req.Partition == "" { // no node holds a partition's IDs in memory
		err = a.s.awaitPeers(ctx, err)
	}
	return Advanced{Sequence: viewSequence(advance.Info, req.Partition)}, err
}

func (a Admin) advancePartitions(ctx context.Context, past LastIDs, dryRun bool) (Advanced, error) {
	advance := &fsm.AdvancePartitions{Name: a.name}
	for _, partition := range slices.Sorted(maps.Keys(past)) {
		advance.Past = append(advance.Past, fsm.LastID{Partition: partition, ID: past[partition]})
	}
	if dryRun {
		return a.s.previewAdvance(ctx, advance)
	}
	err := a.s.do(ctx, advance)
	return Advanced{Sequence: viewSequence(advance.Info, ""), Ahead: viewAll(advance.Ahead, viewPartition)}, err
}

func (s *Service) previewAdvance(ctx context.Context, advance *fsm.AdvancePartitions) (Advanced, error) {
	state, err := s.currentState(ctx)
	if err != nil {
		return Advanced{}, err
	}
	if err := s.checkSpelling(ctx, advance); err != nil {
		return Advanced{}, err
	}
	p, err := state.PreviewAdvance(advance, s.config.Log.Limits())
	if err := cmp.Or(s.awaitJournal(ctx, fsm.Sequences, advance.Name), err); err != nil {
		return Advanced{}, err
	}
	spare, err := s.spareDisk()
	preview := &AdvancePreview{New: p.New, Room: p.Room, DiskRoom: max(spare, smallImport), Drained: viewAll(p.Drained, viewPartition)}
	const idBytes = 8
	for _, last := range advance.Past {
		preview.DiskBytes += diskFor(1, int64(len(last.Partition))+idBytes)
	}
	return Advanced{viewSequence(p.Info, ""), viewAll(p.Ahead, viewPartition), preview}, err
}
