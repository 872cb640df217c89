package main

import (
	"math/big"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"
)

// commandLine is a command line sorted into its parts. urfave/cli reads flags
// only between a command and its first argument; people type them anywhere.
type commandLine struct {
	path  []string       // such as "sequence", "create"
	leaf  *cli.Command   // nil until the path names a command that runs
	next  []*cli.Command // what could extend the path
	flags []string       // each as "--name" or "--name=value"
	args  []string
	help  bool
}

func parseLine(top []*cli.Command, words []string) (commandLine, error) {
	line := commandLine{next: top}
	if len(words) == 1 && words[0] == "--version" {
		words = []string{"version"}
	}
	onlyArgs := false
	for i := 0; i < len(words); i++ {
		word := words[i]
		switch {
		case word == "--" && !onlyArgs:
			onlyArgs = true
		case onlyArgs || !isFlag(word):
			if err := line.addWord(word); err != nil {
				return line, err
			}
		case flagName(word) == "help" || flagName(word) == "h":
			line.help = true
		default:
			taken, err := line.addFlag(word, words[i+1:])
			if err != nil {
				return line, err
			}
			i += taken
		}
	}
	if line.help || len(words) == 0 {
		return line, nil
	}
	if line.leaf == nil {
		return line, usagef("a command is missing: one of %s", strings.Join(commandNames(line.next), ", "))
	}
	err := line.checkFlags()
	return line, err
}

// addFlag records a flag, and returns how many of the following words it took as its value.
func (l *commandLine) addFlag(word string, following []string) (taken int, err error) {
	flag := l.findFlag(flagName(word))
	if flag == nil {
		return 0, l.unknownFlag(word)
	}
	if takesValue(flag) && !strings.Contains(word, "=") {
		if len(following) == 0 || (strings.HasPrefix(following[0], "--") && l.findFlag(flagName(following[0])) != nil) {
			return 0, usagef("%s needs a value", word)
		}
		word, taken = word+"="+following[0], 1
	}
	l.flags = append(l.flags, word)
	return taken, nil
}

// checkFlags holds the flags against the command, now that it is known.
func (l *commandLine) checkFlags() error {
	for i, word := range l.flags {
		name := flagName(word)
		switch l.findFlag(name).(type) {
		case nil:
			return l.unknownFlag(word)
		case *cli.IntFlag, *cli.Int64Flag, *cli.UintFlag, *cli.Uint64Flag:
			// The flag package would read 0100 as octal.
			_, value, _ := strings.Cut(word, "=")
			n, ok := new(big.Int).SetString(strings.TrimSpace(value), 10)
			if !ok {
				return usagef("--%s takes a whole number in plain digits, not %q", name, value)
			}
			l.flags[i] = "--" + name + "=" + n.String()
		}
	}
	return l.checkRepeats()
}

// checkRepeats refuses two values for a flag that takes one. The flag package would keep the last.
func (l *commandLine) checkRepeats() error {
	values := map[cli.Flag]string{}
	for _, word := range l.flags {
		flag := l.findFlag(flagName(word))
		if list, ok := flag.(cli.DocGenerationSliceFlag); ok && list.IsSliceFlag() {
			continue
		}
		_, value, hasValue := strings.Cut(word, "=")
		if !hasValue {
			value = "true"
		}
		if earlier, repeated := values[flag]; repeated && earlier != value {
			return usagef("--%s is given twice, and takes one value", flag.Names()[0])
		}
		values[flag] = value
	}
	return nil
}

// canonical returns the line in the order that urfave/cli expects.
func (l *commandLine) canonical() []string {
	if l.help || l.leaf == nil {
		return slices.Concat([]string{"ticketd"}, l.path, []string{"--help"})
	}
	return slices.Concat([]string{"ticketd"}, l.path, l.flags, []string{"--"}, l.args)
}

// name returns the command as far as it is known, such as "ticketd sequence".
func (l *commandLine) name() string {
	return strings.Join(append([]string{"ticketd"}, l.path...), " ")
}

// runsNodes reports whether the command runs nodes, so that its standard error is a log.
func (l *commandLine) runsNodes() bool {
	return len(l.path) == 1 && (l.path[0] == "server" || l.path[0] == "dev")
}

func (l *commandLine) addWord(word string) error {
	if l.leaf != nil {
		l.args = append(l.args, word)
		return nil
	}
	if word == "help" {
		l.help = true
		return nil
	}
	i := slices.IndexFunc(l.next, func(cmd *cli.Command) bool { return cmd.HasName(word) })
	if i < 0 {
		return usagef("unknown command %q: try one of %s", word, strings.Join(commandNames(l.next), ", "))
	}
	cmd := l.next[i]
	l.path, l.next = append(l.path, cmd.Name), cmd.Subcommands
	if len(l.next) == 0 {
		l.leaf = cmd
	}
	return nil
}

// findFlag looks in the command, or while that is open, in all that it may be.
func (l *commandLine) findFlag(name string) cli.Flag {
	if l.leaf != nil {
		return findFlag([]*cli.Command{l.leaf}, name)
	}
	return findFlag(l.next, name)
}

func findFlag(cmds []*cli.Command, name string) cli.Flag {
	for _, cmd := range cmds {
		for _, flag := range cmd.Flags {
			if slices.Contains(flag.Names(), name) {
				return flag
			}
		}
		if flag := findFlag(cmd.Subcommands, name); flag != nil {
			return flag
		}
	}
	return nil
}

func (l *commandLine) unknownFlag(word string) error {
	name := flagName(word) // without its value, which may be a secret
	if dashed := strings.ReplaceAll(name, "_", "-"); l.findFlag(dashed) != nil {
		return usagef("unknown flag --%s: write --%s", name, dashed)
	}
	if l.leaf != nil && l.leaf.ArgsUsage != "" { // a code may start with a dash
		typed, _, _ := strings.Cut(word, "=")
		return usagef("unknown flag %s: if it is an argument, put it last, after --", typed)
	}
	return usagef("unknown flag --%s", name)
}

// isFlag leaves "-" and negative numbers to be arguments.
func isFlag(word string) bool {
	return len(word) > 1 && word[0] == '-' && (word[1] < '0' || word[1] > '9')
}

func flagName(word string) string {
	name, _, _ := strings.Cut(strings.TrimLeft(word, "-"), "=")
	return name
}

func takesValue(flag cli.Flag) bool {
	doc, ok := flag.(cli.DocGenerationFlag)
	return ok && doc.TakesValue()
}

func commandNames(cmds []*cli.Command) []string {
	var names []string
	for _, cmd := range cmds {
		if !cmd.Hidden {
			names = append(names, cmd.Name)
		}
	}
	return names
}
