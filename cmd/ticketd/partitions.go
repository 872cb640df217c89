package main

import (
	"context"
	"fmt"
	"iter"

	"github.com/urfave/cli/v2"

	"github.com/ticketd/ticketd/client"
)

func partitionsCommand() *cli.Command {
	return &cli.Command{
		Name: "partitions", ArgsUsage: "NAME", Action: remote(listPartitions),
		Usage: "list a sequence's partitions by name, each with its next ID",
		Flags: remoteFlags(append(pageFlags(), &cli.StringFlag{Name: "prefix", Usage: "list only those that start with `TEXT`"})...),
	}
}

func listPartitions(c *cli.Context, api *session) error {
	const none = "There are no such partitions."
	name, prefix, header := c.Args().First(), c.String("prefix"), []string{"PARTITION", "NEXT"}
	all := func(ctx context.Context) iter.Seq2[client.PartitionPosition, error] {
		return api.EachPartition(ctx, name, prefix)
	}
	switch {
	case c.IsSet("limit") || c.IsSet("page"):
		partitions, next, err := api.PartitionPage(api.ctx, name, prefix, c.String("page"), c.Int("limit"))
		return api.print(err, func() {
			printList(c, partitions, none, header, partitionRow)
			if next != "" {
				remark(c, "There are more: add --page %s", next)
			}
		})
	case c.Bool("json"):
		return streamJSON(c, "partitions", all)
	}
	return streamList(c, all(c.Context), none, header, partitionRow) // api.ctx would keep every page
}

func partitionRow(p client.PartitionPosition) []string {
	if p.Next == nil {
		return []string{p.Partition, ""}
	}
	return []string{p.Partition, fmt.Sprint(*p.Next)}
}
