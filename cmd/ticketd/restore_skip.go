package main

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/ticketd/ticketd/fsm"
)

const skipHelp = "--skip must exceed how far any generator has moved since, with its advances, aliases, imports and burned IDs; 'ticketd backup inspect' shows their rates."

// skips are what --skip asks for.
type skips struct {
	usual    uint64
	hasUsual bool
	byPath   map[string]uint64 // by KIND/NAME
}

// parseSkips requires a skip for all generators, unless there are horizons to go by.
func parseSkips(values []string, horizons bool) (skips, error) {
	s := skips{byPath: map[string]uint64{}}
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
			s.usual, s.hasUsual = count, true
			usuals++
			continue
		}
		// The commands are named in the singular, and the routes in the plural.
		kind, name, _ := strings.Cut(strings.TrimSpace(path), "/")
		plural := fsm.Kind(strings.TrimSuffix(kind, "s") + "s")
		path = generatorPath(plural, name)
		switch _, repeated := s.byPath[path]; {
		case plural == fsm.Snowflakes:
			return s, usagef("--skip %s: a snowflake takes no count, since it skips past the present time", value)
		case plural != fsm.Sequences && plural != fsm.CodeSpaces || name == "":
			return s, usagef("--skip %s: write sequences/NAME=N or codespaces/NAME=N", value)
		case repeated:
			return s, usagef("--skip names %s twice", path)
		}
		s.byPath[path] = count
	}
	if usuals > 1 || usuals == 0 && !horizons {
		return s, usagef("give --skip N once, in plain digits without commas; it holds for every generator that no --skip KIND/NAME=N names")
	}
	return s, nil
}

func (s skips) of(kind fsm.Kind, name string) uint64 {
	if count, ok := s.byPath[generatorPath(kind, name)]; ok {
		return count
	}
	return s.usual
}

func (s skips) names(kind fsm.Kind, name string) bool {
	_, named := s.byPath[generatorPath(kind, name)]
	return named
}

// checkNames refuses a mistyped name, which would leave its generator with too small a skip.
func (s skips) checkNames(skipped []fsm.Skipped) error {
	unknown := maps.Clone(s.byPath)
	for _, g := range skipped {
		delete(unknown, generatorPath(g.Before.Kind, g.Before.Name))
	}
	if len(unknown) > 0 {
		return advise(fmt.Errorf("--skip names %s, which the saved state does not hold", strings.Join(slices.Sorted(maps.Keys(unknown)), ", ")),
			"Nothing was changed. 'ticketd backup inspect' lists the generators.")
	}
	return nil
}
