package main

import (
	"math"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/ticketd/ticketd/client"
)

func encryptCommand(publicIDs func(*client.Client, string) client.PublicIDs) *cli.Command {
	return &cli.Command{
		Name: "encrypt", ArgsUsage: "NAME ID...", Flags: remoteFlags(),
		Usage: "turn IDs into public IDs, which give nothing away",
		Action: remote(func(c *cli.Context, api *session) error {
			var ids []int64
			for _, text := range c.Args().Tail() {
				id, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
				if err != nil {
					return invalidf("each of ids must be a whole number from 0 to %d, not %.60q", int64(math.MaxInt64), text)
				}
				ids = append(ids, id)
			}
			public, err := publicIDs(api.Client, c.Args().First()).Encrypt(api.ctx, ids...)
			return api.print(err, func() { sayEach(c, public) })
		}),
	}
}

func decryptCommand(publicIDs func(*client.Client, string) client.PublicIDs) *cli.Command {
	return &cli.Command{
		Name: "decrypt", ArgsUsage: "NAME PUBLIC_ID...", Flags: remoteFlags(),
		Usage: "turn public IDs back into IDs",
		Action: remote(func(c *cli.Context, api *session) error {
			ids, err := publicIDs(api.Client, c.Args().First()).Decrypt(api.ctx, c.Args().Tail()...)
			return api.print(err, func() { sayEach(c, ids) })
		}),
	}
}
