package main

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/ticketd/ticketd/client"
)

// zeroIsAValue lists the flags whose 0 or "" reaches the cluster, or means "none".
var zeroIsAValue = []string{"hidden-parts", "start", "max", "past", "id", "count", "page", "token", "ca-cert"}

// refuseZeros refuses any other flag that is given as 0 or typed empty, as the API
// does. The client would take it for left out, and --prefix "$UNSET" must not make
// a token for every tenant.
func refuseZeros(c *cli.Context) error {
	for _, flag := range flagNames(c.Command.Flags) {
		if !c.IsSet(flag) || slices.Contains(zeroIsAValue, flag) {
			continue
		}
		switch param := strings.ReplaceAll(flag, "-", "_"); c.Value(flag) {
		case "":
			return invalidf("%s must not be empty", param)
		case 0, int64(0):
			return invalidf("%s must be a whole number from 1 up, not 0", param)
		}
	}
	return nil
}

// invalidf refuses a parameter that the client's types cannot carry to the cluster.
// Scripts see what they would if the cluster had refused it.
func invalidf(format string, args ...any) error {
	return &client.Error{Status: http.StatusBadRequest, Code: "invalid", Detail: fmt.Sprintf(format, args...)}
}

// optional reads a flag, or returns nil if it is left to the server's default.
func optional[T bool | int64](c *cli.Context, flag string, read func(flag string) T) *T {
	if !c.IsSet(flag) {
		return nil
	}
	return new(read(flag))
}

// words reads a list, which may end in a comma. It is nil only if the flag is left
// out, so that --blocked-words "" clears a list.
func words(c *cli.Context, flag string) []string {
	if !c.IsSet(flag) {
		return nil
	}
	return append([]string{}, strings.Fields(strings.Join(c.StringSlice(flag), " "))...)
}
