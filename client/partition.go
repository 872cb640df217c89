package client

import (
	"context"
	"fmt"
	"strconv"
	"unicode/utf8"
)

// PartitionPosition says where one partition of a sequence stands.
type PartitionPosition struct {
	Partition string `json:"partition"`
	Next      *int64 `json:"next,omitempty,string"` // nil if no ID is left
}

// Partitions lists the partitions in use whose names start with prefix, which may
// be empty, in the order of their bytes.
func (c *Client) Partitions(ctx context.Context, name, prefix string) ([]PartitionPosition, error) {
	const largestPage = 1000 // a node takes as long for a small one
	return allPages("partitions", func(page string) ([]PartitionPosition, string, error) {
		return c.PartitionPage(ctx, name, prefix, page, largestPage)
	})
}

// PartitionPage is one page of [Client.Partitions]. page and limit are as for [Client.SequencePage].
func (c *Client) PartitionPage(ctx context.Context, name, prefix, page string, limit int) (items []PartitionPosition, next string, err error) {
	req := get("sequences", name, "partitions")
	if req.Query = pageQuery(page, limit); prefix != "" {
		req.Query.Set("prefix", prefix)
	}
	return readPage[PartitionPosition](ctx, c, req, "partitions")
}

// AdvancePartitions moves each partition past its ID, or after a refusal none of
// them. It takes up to 10,000 partitions, and fails with [ErrTooLarge] if they make
// more than 1 MiB of JSON. It returns those that stood further on, and stay there.
func (c *Client) AdvancePartitions(ctx context.Context, name string, past map[string]int64) (ahead []PartitionPosition, err error) {
	ids := make(map[string]string, len(past))
	for partition, id := range past {
		if !utf8.ValidString(partition) { // JSON would turn it into another partition's name
			return nil, fmt.Errorf("%w: the partition %q is not UTF-8", ErrInvalid, partition)
		}
		ids[partition] = strconv.FormatInt(id, 10)
	}
	reply, err := call[struct{ Ahead []PartitionPosition }](ctx, c, post(map[string]map[string]string{"partitions": ids}, "sequences", name, "advance"))
	return reply.Ahead, err
}
