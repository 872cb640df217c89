package main

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strconv"
	"strings"
)

// A console prints the warnings that precede a command and the error that ends it.
type console struct {
	stderr  io.Writer
	command string       // such as "ticketd sequence block"
	log     *slog.Logger // nil unless the command runs nodes
	json    bool         // stderr is a JSON log, and must hold nothing else
}

func newConsole(line commandLine, words []string, stderr io.Writer) console {
	c := console{stderr: stderr, command: line.name()}
	if line.runsNodes() {
		c.json = asksForJSON(words)
		c.log = slog.New(logHandler(stderr, c.json, slog.LevelWarn))
	}
	return c
}

// asksForJSON finds --json or its variable, even in a command line that does not parse.
func asksForJSON(words []string) bool {
	value := variable(envName("json"))
	for _, word := range words {
		if isFlag(word) && flagName(word) == "json" {
			value = "true"
			if _, typed, ok := strings.Cut(word, "="); ok {
				value = typed
			}
		}
	}
	on, _ := strconv.ParseBool(value) // the flag parser reports a bad value
	return on
}

func logHandler(w io.Writer, json bool, level slog.Leveler) slog.Handler {
	options := &slog.HandlerOptions{Level: level}
	if json {
		return slog.NewJSONHandler(w, options)
	}
	return slog.NewTextHandler(w, options)
}

func (c console) warn(warning string) {
	if c.log != nil {
		c.log.Warn(warning)
		return
	}
	fmt.Fprintf(c.stderr, "Warning: %s.\n", safe(warning))
}

func (c console) fail(err error) {
	var advice []string
	if advised, ok := errors.AsType[advisedError](err); ok {
		advice = append(advice, advised.advice)
	}
	if exitCode(err) == exitUsage {
		advice = append(advice, fmt.Sprintf("See '%s --help'.", c.command))
	}
	if c.json {
		c.log.Error(err.Error(), "advice", strings.Join(advice, " "))
		return
	}
	fmt.Fprintln(c.stderr, "ticketd:", safe(err.Error()))
	for _, line := range advice {
		fmt.Fprintln(c.stderr, safe(line))
	}
}
