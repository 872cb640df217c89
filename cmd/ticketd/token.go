package main

import (
	"errors"
	"net/http"

	"github.com/urfave/cli/v2"

	"github.com/ticketd/ticketd/internal/httpclient"
)

// tokenReply is the API's description of a token. Only its creation shows the secret.
type tokenReply struct {
	Name    string `json:"name"`
	Role    string `json:"role"`
	Prefix  string `json:"prefix"`
	Created string `json:"created"`
	Secret  string `json:"token"`
	Warning string `json:"warning"`
}

func tokenCommand() *cli.Command {
	return &cli.Command{
		Name:  "token",
		Usage: "who may use the API, and for what",
		Subcommands: []*cli.Command{
			{
				Name: "create", ArgsUsage: "NAME", Action: tokenCreate,
				Usage: "create a token and print its secret, which is never shown again",
				Flags: remoteFlags(
					&cli.StringFlag{Name: "role", Usage: "the `ROLE`: issue, monitor or admin", Required: true},
					&cli.StringFlag{Name: "prefix", Usage: "reach only generators whose names start with `TEXT`"},
				),
			},
			{Name: "list", Action: tokenList, Usage: "list the tokens, without their secrets", Flags: remoteFlags()},
			{Name: "revoke", ArgsUsage: "NAME", Action: tokenRevoke, Usage: "end a token on every node", Flags: remoteFlags()},
		},
	}
}

func tokenCreate(c *cli.Context) error {
	name := c.Args().First()
	req := httpclient.Request{Method: http.MethodPut, Path: httpclient.Path("tokens", name), Body: params(c, "role", "prefix")}
	// The secret alone goes to standard output, for a script to capture.
	err := show(c, req, func(token tokenReply) {
		reach := "every generator"
		if token.Prefix != "" {
			reach = "generators named " + token.Prefix + "*"
		}
		remark(c, "Created the %s token %s, for %s. Store it now: it cannot be shown again.", token.Role, token.Name, reach)
		if token.Warning != "" {
			remark(c, "Warning: %s.", token.Warning)
		}
		say(c, "%s", token.Secret)
	})
	if errors.Is(err, httpclient.ErrOutcomeUnknown) {
		return advise(err, "If the token was created, its secret is lost. Run 'ticketd token revoke %s', then create it again.", name)
	}
	return err
}

func tokenList(c *cli.Context) error {
	type list struct {
		Tokens []tokenReply `json:"tokens"`
	}
	return show(c, httpclient.Request{Method: http.MethodGet, Path: httpclient.Path("tokens")}, func(reply list) {
		if len(reply.Tokens) == 0 {
			remark(c, "There are no tokens.")
			return
		}
		rows := [][]string{{"NAME", "ROLE", "PREFIX", "CREATED"}}
		for _, token := range reply.Tokens {
			rows = append(rows, []string{token.Name, token.Role, token.Prefix, token.Created})
		}
		printTable(c, rows)
	})
}

func tokenRevoke(c *cli.Context) error {
	name := c.Args().First()
	_, err := send(c, httpclient.Request{Method: http.MethodDelete, Path: httpclient.Path("tokens", name)})
	switch {
	case errors.Is(err, httpclient.ErrOutcomeUnknown):
		return advise(err, "It may have been revoked. Run this again to be sure.")
	case err != nil:
		return err
	case c.Bool("json"):
		return printJSON(c, struct{}{}) // the API's reply has no body
	}
	say(c, "Revoked the token %s.", name)
	return nil
}
