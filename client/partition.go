package client

import (
	"context"
	"fmt"
	"iter"
	"net/url"
	"strconv"
	"unicode/utf8"

	"github.com/ticketd/ticketd/internal/paging"
)

// PartitionPosition says where one partition of a sequence stands.
type PartitionPosition struct {
	Partition string `json:"partition"`
	Next      *int64 `json:"next,omitempty,string"` // nil if no ID is left
}

// Partitions lists the partitions in use whose names start with prefix, which may
// be empty, in the order of their bytes.
func (c *Client) Partitions(ctx context.Context, name, prefix string) ([]PartitionPosition, error) {
	return paging.All(c.EachPartition(ctx, name, prefix))
}

// EachPartition is [Client.Partitions] for a long list. It holds one page at a time, and ends after an error.
func (c *Client) EachPartition(ctx context.Context, name, prefix string) iter.Seq2[PartitionPosition, error] {
	return paging.Each("partitions", func(page string, limit int) ([]PartitionPosition, string, error) {
		return c.PartitionPage(ctx, name, prefix, page, limit)
	})
}

// PartitionPage is one page of [Client.Partitions]. page and limit are as for [Client.SequencePage].
func (c *Client) PartitionPage(ctx context.Context, name, prefix, page string, limit int) (items []PartitionPosition, next string, err error) {
	req := get("sequences", name, "partitions")
	req.Query = pageQuery(page, limit)
	if prefix != "" {
		req.Query.Set("prefix", prefix)
	}
	listed, next, err := readPage[listedPartition](ctx, c, req, "partitions")
	if err != nil {
		return nil, "", err
	}
	items = make([]PartitionPosition, len(listed))
	for i, p := range listed {
		items[i] = p.PartitionPosition
		if p.Escaped == "" {
			continue
		}
		items[i].Partition, err = url.QueryUnescape(p.Escaped)
		if err != nil {
			return nil, "", fmt.Errorf("the reply has a malformed partition: %w", err)
		}
	}
	return items, next, nil
}

type listedPartition struct {
	PartitionPosition
	Escaped string `json:"escaped"` // the exact name, if that is not UTF-8
}

// checkPartition refuses a name that JSON would turn into another partition's.
func checkPartition(partition string) error {
	if !utf8.ValidString(partition) {
		return fmt.Errorf("%w: the partition %q is not UTF-8", ErrInvalid, partition)
	}
	return nil
}

// AdvancePartitions moves each partition past its ID, or after a refusal none of
// them. It takes up to 10,000 partitions, and fails with [ErrTooLarge] if they make
// more than 1 MiB of JSON. It returns those that stood further on, and stay there.
func (c *Client) AdvancePartitions(ctx context.Context, name string, past map[string]int64) (ahead []PartitionPosition, err error) {
	reply, err := c.advancePartitions(ctx, name, past, false)
	return reply.Ahead, err
}

// AdvancePreview says what [Client.AdvancePartitions] would do.
type AdvancePreview struct {
	Ahead []PartitionPosition `json:"-"` // those that stand further on
	// Drained lists the partitions that would burn more than half of the IDs that they have left.
	Drained []PartitionPosition `json:"drained"`

	New       int64 `json:"new"`        // how many partitions it would add
	Room      int64 `json:"room"`       // how many the sequence may still add
	DiskBytes int64 `json:"disk_bytes"` // about how much disk it would take on each node
	DiskRoom  int64 `json:"disk_room"`  // how much the node that answered can spare
}

// PreviewAdvance is a dry run of [Client.AdvancePartitions]. Before you send
// several batches, add up their previews to learn whether all of them fit.
func (c *Client) PreviewAdvance(ctx context.Context, name string, past map[string]int64) (AdvancePreview, error) {
	reply, err := c.advancePartitions(ctx, name, past, true)
	reply.DryRun.Ahead = reply.Ahead
	return reply.DryRun, err
}

type advanceRequest struct {
	Partitions map[string]string `json:"partitions"`
	DryRun     bool              `json:"dry_run,omitempty"`
}

type advanceReply struct {
	Ahead  []PartitionPosition `json:"ahead"`
	DryRun AdvancePreview      `json:"dry_run"`
}

func (c *Client) advancePartitions(ctx context.Context, name string, past map[string]int64, dryRun bool) (advanceReply, error) {
	ids := make(map[string]string, len(past))
	for partition, id := range past {
		if err := checkPartition(partition); err != nil {
			return advanceReply{}, err
		}
		ids[partition] = strconv.FormatInt(id, 10)
	}
	return call[advanceReply](ctx, c, post(advanceRequest{ids, dryRun}, "sequences", name, "advance"))
}
