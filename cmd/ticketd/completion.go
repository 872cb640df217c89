package main

import (
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"
)

// completionScripts ask the binary for candidates, so that they never go out of
// date. Where it has none, the shell offers file names.
var completionScripts = map[string]string{
	"bash": `_ticketd() {
	local IFS=$'\n'
	COMPREPLY=($("${COMP_WORDS[0]}" __complete -- "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null))
}
complete -o default -F _ticketd ticketd
`,
	"zsh": `#compdef ticketd
_ticketd() {
	local -a found
	found=(${(f)"$(${words[1]} __complete -- "${(@)words[2,CURRENT]}" 2>/dev/null)"})
	if (( $#found )); then compadd -a found; else _files; fi
}
if [[ $funcstack[1] == _ticketd ]]; then _ticketd "$@"; else compdef _ticketd ticketd; fi
`,
	"fish": `function __ticketd_complete
	set -l words (commandline -opc)
	set -l current (commandline -ct)
	set -l found (ticketd __complete -- $words[2..-1] "$current" 2>/dev/null)
	if set -q found[1]
		printf '%s\n' $found
	else
		__fish_complete_path "$current"
	end
end
complete -c ticketd -f -a '(__ticketd_complete)'
`,
}

func completionCommand() *cli.Command {
	return &cli.Command{
		Name:      "completion",
		Usage:     "print the script that completes commands and flags in a shell",
		ArgsUsage: "bash|zsh|fish",
		Description: "bash:  source <(ticketd completion bash)\n" +
			"zsh:   source <(ticketd completion zsh)\n" +
			"fish:  ticketd completion fish | source",
		Action: func(c *cli.Context) error {
			script, ok := completionScripts[c.Args().First()]
			if !ok {
				return usagef("unknown shell %q: try bash, zsh or fish", c.Args().First())
			}
			fmt.Fprint(c.App.Writer, script)
			return nil
		},
	}
}

func completeCommand() *cli.Command {
	return &cli.Command{
		Name:      "__complete",
		Hidden:    true,
		ArgsUsage: "WORD...",
		Action: func(c *cli.Context) error {
			words := c.Args().Slice()
			typed, partial := words[:len(words)-1], words[len(words)-1]
			for _, word := range candidates(newApp().Commands, typed, partial) {
				if strings.HasPrefix(word, partial) {
					say(c, "%s", word)
				}
			}
			return nil
		},
	}
}

// candidates returns the words that may follow those typed.
func candidates(top []*cli.Command, typed []string, partial string) []string {
	// With --help an unfinished line is no error, but a flag that awaits its value is.
	line, err := parseLine(top, append([]string{"--help"}, typed...))
	switch {
	case err != nil:
		return nil
	case line.leaf == nil:
		return commandNames(line.next)
	case strings.HasPrefix(partial, "-"):
		words := []string{"--help"}
		for _, name := range flagNames(line.leaf.VisibleFlags()) {
			words = append(words, "--"+name)
		}
		return words
	}
	// An argument that is written as a choice, such as "bash|zsh|fish".
	if want := strings.Fields(line.leaf.ArgsUsage); len(line.args) < len(want) && strings.Contains(want[len(line.args)], "|") {
		return strings.Split(want[len(line.args)], "|")
	}
	return nil
}
