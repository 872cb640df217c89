package main

import (
	"fmt"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"
	"github.com/xrash/smetrics"
)

const (
	envPrefix = "TICKETD_"
	// nearMiss is the Jaro-Winkler similarity from which a name is taken for a misspelt flag.
	nearMiss = 0.85
)

// serviceVariable matches the NAME=VALUE pairs that Kubernetes gives every pod for
// a Service named ticketd or ticketd-something, such as TICKETD_PORT=tcp://10.96.0.7:7400.
var serviceVariable = regexp.MustCompile(`^\w+_(PORT=(tcp|udp|sctp)://|(SERVICE_HOST|SERVICE_PORT\w*|PORT_\d+_(TCP|UDP|SCTP)\w*)=)`)

func envName(flag string) string {
	return envPrefix + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// variable returns a variable's value, or "" if it is not meant as a setting.
func variable(name string) string {
	value := os.Getenv(name)
	if serviceVariable.MatchString(name + "=" + value) {
		return ""
	}
	return value
}

// useVariables lets each flag that was not typed take its variable. Left to
// itself, urfave/cli would parse a variable that a flag overrides, and read an
// empty one as false or as an empty list.
func (l *commandLine) useVariables() {
	for _, flag := range l.leaf.Flags {
		name := flag.Names()[0]
		typed := slices.ContainsFunc(l.flags, func(word string) bool { return slices.Contains(flag.Names(), flagName(word)) })
		if !typed && variable(envName(name)) != "" {
			reflect.ValueOf(flag).Elem().FieldByName("EnvVars").Set(reflect.ValueOf([]string{envName(name)}))
		}
	}
}

// fromVariable reports whether a text flag was not typed, and has taken its variable.
func fromVariable(c *cli.Context, name string) bool {
	return slices.ContainsFunc(c.Command.Flags, func(flag cli.Flag) bool {
		text, ok := flag.(*cli.StringFlag)
		return ok && text.Name == name && len(text.EnvVars) > 0
	})
}

// strayVariables returns a warning for each TICKETD_* variable that no command
// has. A command that runs a node warns of them all. The others run in scripts,
// among variables like TICKETD_VERSION, and warn only of a near miss.
func (l *commandLine) strayVariables(top []*cli.Command) (warnings []string) {
	for _, pair := range slices.Sorted(slices.Values(os.Environ())) {
		name, _, _ := strings.Cut(pair, "=")
		rest, ours := strings.CutPrefix(name, envPrefix)
		flag := strings.ToLower(strings.ReplaceAll(rest, "_", "-"))
		if !ours || variable(name) == "" || findFlag(top, flag) != nil && envName(flag) == name {
			continue
		}
		if nearest, similarity := nearestFlag(l.leaf, flag); l.runsNodes() || similarity >= nearMiss {
			warnings = append(warnings, fmt.Sprintf("%s is ignored, since no flag has that name; the nearest is %s, for --%s", name, envName(nearest), nearest))
		}
	}
	return warnings
}

func nearestFlag(cmd *cli.Command, name string) (nearest string, similarity float64) {
	for _, flag := range flagNames(cmd.Flags) {
		// Winkler's own constants: from 0.7 up, as many as 4 equal first letters count extra.
		if s := smetrics.JaroWinkler(flag, name, 0.7, 4); s >= similarity {
			nearest, similarity = flag, s
		}
	}
	return nearest, similarity
}
