package main

import (
	"fmt"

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

func listPartitions(c *cli.Context, api *session) (err error) {
	var partitions []client.PartitionPosition
	var next string
	name, prefix := c.Args().First(), c.String("prefix")
	if c.IsSet("limit") || c.IsSet("page") {
		partitions, next, err = api.PartitionPage(api.ctx, name, prefix, c.String("page"), c.Int("limit"))
	} else if partitions, err = api.Partitions(api.ctx, name, prefix); err == nil && c.Bool("json") {
		return printPages(c, "partitions", api.replies)
	}
	return api.print(err, func() {
		printList(c, partitions, "There are no such partitions.", []string{"PARTITION", "NEXT"}, partitionRow)
		if next != "" {
			remark(c, "There are more: add --page %s", next)
		}
	})
}

func partitionRow(p client.PartitionPosition) []string {
	if p.Next == nil {
		return []string{p.Partition, ""}
	}
	return []string{p.Partition, fmt.Sprint(*p.Next)}
}
