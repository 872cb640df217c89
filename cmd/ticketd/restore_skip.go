package main

import (
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/ticketd/ticketd/cluster/restore"
	"github.com/ticketd/ticketd/fsm"
)

const skipHelp = "--skip must exceed how far any generator has moved since, with its advances, aliases, imports and burned IDs; " +
	"'ticketd backup inspect' shows their rates. A generator with a skip of 0 comes back frozen."

func skipFlag(required bool) cli.Flag {
	return &cli.StringSliceFlag{
		Name: "skip", Required: required,
		Usage: "burn `N` IDs or codes of each generator; repeat as KIND/NAME=N for one that differs",
	}
}

// parseSkips requires a skip for all generators, unless there is an archive to go by.
func parseSkips(values []string, hasArchive bool) (restore.Skips, error) {
	s := restore.Skips{ByPath: map[string]uint64{}}
	usuals := 0
	for _, value := range values {
		path, number, named := strings.Cut(value, "=")
		if !named {
			number = value
		}
		count, err := strconv.ParseUint(strings.TrimSpace(number), 10, 64)
		if err != nil {
			return s, usagef("--skip takes N or KIND/NAME=N, with N a whole number in plain digits, not %q", value)
		}
		if !named {
			s.Usual, s.HasUsual = count, true
			usuals++
			continue
		}
		// The commands are named in the singular, and the routes in the plural.
		kind, name, _ := strings.Cut(strings.TrimSpace(path), "/")
		plural := fsm.Kind(strings.TrimSuffix(kind, "s") + "s")
		path = restore.Path(plural, name)
		_, repeated := s.ByPath[path]
		switch {
		case plural == fsm.Snowflakes:
			return s, usagef("--skip %s: a snowflake takes no count, since it skips past the present time", value)
		case plural != fsm.Sequences && plural != fsm.CodeSpaces || name == "":
			return s, usagef("--skip %s: write sequences/NAME=N or codespaces/NAME=N", value)
		case repeated:
			return s, usagef("--skip names %s twice", path)
		}
		s.ByPath[path] = count
	}
	if usuals > 1 || usuals == 0 && !hasArchive {
		return s, usagef("give --skip N once, in plain digits without commas; it holds for every generator that no --skip KIND/NAME=N names")
	}
	return s, nil
}
