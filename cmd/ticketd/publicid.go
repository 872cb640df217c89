package main

import (
	"net/http"

	"github.com/urfave/cli/v2"

	"github.com/ticketd/ticketd/internal/httpclient"
)

func encryptCommand(route string) *cli.Command {
	return &cli.Command{
		Name: "encrypt", ArgsUsage: "NAME ID...", Flags: remoteFlags(),
		Usage:  "turn IDs into public IDs, which give nothing away",
		Action: convertIDs(route, "encrypt", "ids", "public_ids"),
	}
}

func decryptCommand(route string) *cli.Command {
	return &cli.Command{
		Name: "decrypt", ArgsUsage: "NAME PUBLIC_ID...", Flags: remoteFlags(),
		Usage:  "turn public IDs back into IDs",
		Action: convertIDs(route, "decrypt", "public_ids", "ids"),
	}
}

// convertIDs sends the arguments as the list from, and prints the reply's list to.
func convertIDs(route, action, from, to string) cli.ActionFunc {
	return func(c *cli.Context) error {
		req := httpclient.Request{
			Method: http.MethodPost, Path: httpclient.Path(route, c.Args().First(), action),
			Body: map[string][]string{from: c.Args().Tail()}, Repeatable: true,
		}
		return show(c, req, func(reply map[string][]string) { sayEach(c, reply[to]) })
	}
}

// sayEach prints one value a line.
func sayEach(c *cli.Context, values []string) {
	for _, value := range values {
		say(c, "%s", value)
	}
}
