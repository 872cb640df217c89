package main

import (
	"errors"
	"strconv"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/ticketd/ticketd/client"
	"github.com/ticketd/ticketd/internal/usertext"
)

func tokenCommand() *cli.Command {
	return &cli.Command{
		Name:  "token",
		Usage: "who may use the API, and for what",
		Subcommands: []*cli.Command{
			{
				Name: "create", ArgsUsage: "NAME", Action: remote(tokenCreate),
				Usage: "create a token and print its secret, which is never shown again",
				Flags: remoteFlags(
					&cli.StringFlag{Name: "role", Usage: "the `ROLE`: issue, monitor, backup or admin", Required: true},
					&cli.StringFlag{Name: "prefix", Usage: "reach only generators whose names start with `TEXT`, up to a separator"},
					&cli.Int64Flag{Name: "ids-per-hour", Usage: "take at most `N` IDs and codes an hour at each node", DefaultText: "no limit"},
					expiresFlag(),
				),
			},
			{
				Name: "update", ArgsUsage: "NAME", Action: remote(tokenUpdate), Usage: "change a token's budget or expiry",
				Flags: remoteFlags(
					&cli.Int64Flag{Name: "ids-per-hour", Usage: "take at most `N` IDs and codes an hour at each node; 0 is no limit"},
					expiresFlag(),
				),
			},
			{Name: "list", Action: remote(tokenList), Usage: "list the tokens, without their secrets", Flags: remoteFlags()},
			{Name: "revoke", ArgsUsage: "NAME", Action: remote(tokenRevoke), Usage: "end a token on every node", Flags: remoteFlags()},
		},
	}
}

func expiresFlag() cli.Flag {
	return &cli.StringFlag{Name: "expires", Usage: "be refused from this `DATE` on, in UTC; or an RFC 3339 time, or never"}
}

func expiry(c *cli.Context) (time.Time, error) {
	if !c.IsSet("expires") {
		return time.Time{}, nil
	}
	expires, err := usertext.Expiry(c.String("expires"))
	if err != nil {
		return expires, usagef("--expires %v", err)
	}
	return expires, nil
}

func tokenCreate(c *cli.Context, api *session) error {
	name := c.Args().First()
	expires, err := expiry(c)
	if err != nil {
		return err
	}
	token, err := api.CreateToken(api.ctx, name, client.TokenConfig{Role: c.String("role"), Prefix: c.String("prefix"), IDsPerHour: c.Int64("ids-per-hour"), Expires: expires})
	if errors.Is(err, client.ErrOutcomeUnknown) {
		return advise(err, "If the token was created, its secret is lost. Run 'ticketd token revoke %s', then create it again.", name)
	}
	// The secret alone goes to standard output, for a script to capture.
	return api.print(err, func() {
		reach := "every generator"
		if token.Prefix != "" {
			reach = "generators under " + token.Prefix
		}
		remark(c, "Created the %s token %s, for %s. Store it now: it cannot be shown again.", token.Role, token.Name, reach)
		if token.Warning != "" {
			remark(c, "Warning: %s.", token.Warning)
		}
		say(c, "%s", token.Secret)
	})
}

func tokenUpdate(c *cli.Context, api *session) error {
	var change client.TokenChange
	expires, err := expiry(c)
	if err != nil {
		return err
	}
	if c.IsSet("expires") {
		change.Expires = &expires
	}
	if c.IsSet("ids-per-hour") {
		change.IDsPerHour = new(c.Int64("ids-per-hour"))
	}
	if change == (client.TokenChange{}) {
		return usagef("give --ids-per-hour, --expires or both")
	}
	token, err := api.UpdateToken(api.ctx, c.Args().First(), change)
	if errors.Is(err, client.ErrOutcomeUnknown) {
		return advise(err, "It may have been changed. Run this again to be sure.")
	}
	return api.print(err, func() {
		say(c, "The token %s may take %s IDs an hour at each node. Expires: %s.", token.Name, budgetText(token), expiryText(token))
	})
}

func expiryText(token client.Token) string {
	if token.Expires.IsZero() {
		return "never"
	}
	return token.Expires.Format(time.RFC3339)
}

func budgetText(token client.Token) string {
	if token.IDsPerHour == 0 {
		return "unlimited"
	}
	return strconv.FormatInt(token.IDsPerHour, 10)
}

func tokenList(c *cli.Context, api *session) error {
	row := func(t client.Token) []string {
		return []string{t.Name, t.Role, t.Prefix, t.Created.Format(time.RFC3339), budgetText(t), expiryText(t)}
	}
	tokens, err := api.Tokens(api.ctx)
	return api.print(err, func() {
		printList(c, tokens, "There are no tokens.", []string{"NAME", "ROLE", "PREFIX", "CREATED", "IDS/HOUR", "EXPIRES"}, row)
	})
}

func tokenRevoke(c *cli.Context, api *session) error {
	name := c.Args().First()
	err := api.RevokeToken(api.ctx, name)
	if errors.Is(err, client.ErrOutcomeUnknown) {
		return advise(err, "It may have been revoked. Run this again to be sure.")
	}
	return api.print(err, func() { say(c, "Revoked the token %s.", name) })
}
