package main

import (
	"cmp"
	"reflect"
	"strings"

	"github.com/urfave/cli/v2"
)

// commands returns the top-level commands, in the order that the help lists them.
//
// Each, with its subcommands, gets the house rules for free: each flag has
// a TICKETD_* variable and reads integers as decimal, and the arguments are
// counted against ArgsUsage, such as "NAME", "NAME [ALIAS]" or "VALUE...".
func commands() []*cli.Command {
	return []*cli.Command{
		applyCommand(),
		archiveCommand(),
		backupCommand(),
		benchCommand(),
		codeSpaceCommand(),
		completionCommand(),
		completeCommand(),
		decodeCommand(),
		devCommand(),
		encodeCommand(),
		exportCommand(),
		identifyCommand(),
		initCommand(),
		keygenCommand(),
		leaderCommand(),
		newCommand(),
		nodeCommand(),
		postgresCommand(),
		recoverCommand(),
		sequenceCommand(),
		serverCommand(),
		snowflakeCommand(),
		statusCommand(),
		tokenCommand(),
		troublesCommand(),
		upgradeCommand(),
		versionCommand(),
	}
}

func newApp() *cli.App {
	app := &cli.App{
		Name:            "ticketd",
		Usage:           "a replicated service that never issues an ID twice",
		UsageText:       "ticketd COMMAND [ARGUMENTS] [FLAGS]",
		Commands:        commands(),
		HideHelpCommand: true,
		HideVersion:     true,
		ExitErrHandler:  func(*cli.Context, error) {}, // run chooses the exit code
	}
	for _, cmd := range app.Commands {
		prepare(cmd, app.Name)
	}
	return app
}

// actionError marks an error as a command's own, and not the flag parser's.
type actionError struct{ error }

func (e actionError) Unwrap() error { return e.error }

// prepare applies the house rules to cmd and all below it.
func prepare(cmd *cli.Command, parent string) {
	name := parent + " " + cmd.Name
	cmd.HideHelpCommand = true // or no generator could be named "help"
	cmd.OnUsageError = func(_ *cli.Context, err error, _ bool) error { return err }
	for _, sub := range cmd.Subcommands {
		prepare(sub, name)
	}
	if len(cmd.Subcommands) > 0 {
		cmd.UsageText = cmp.Or(cmd.UsageText, name+" COMMAND [ARGUMENTS] [FLAGS]")
		return
	}
	cmd.UsageText = cmp.Or(cmd.UsageText, strings.TrimSpace(name+" "+cmd.ArgsUsage)+" [FLAGS]")

	var required []string
	for _, flag := range cmd.Flags {
		if prepareFlag(flag) {
			required = append(required, flag.Names()[0])
		}
	}
	action := cmd.Action
	cmd.Action = func(c *cli.Context) error {
		if err := checkArgs(cmd.ArgsUsage, c.Args().Slice()); err != nil {
			return err
		}
		for _, flag := range required {
			if !given(c, flag) {
				return usagef("--%s is required", flag)
			}
		}
		if err := action(c); err != nil {
			return actionError{err}
		}
		return nil
	}
}

// prepareFlag sets the fields that urfave/cli's flag types have in common but
// offer no interface for. It takes over the check of a required flag, since the
// library's prints the whole help to standard output.
func prepareFlag(flag cli.Flag) (required bool) {
	fields := reflect.ValueOf(flag).Elem()
	usage := fields.FieldByName("Usage")
	if base := fields.FieldByName("Base"); base.IsValid() {
		base.SetInt(10) // for the variable; checkFlags sees to the command line
		if text := fields.FieldByName("DefaultText"); text.String() == "" && fields.FieldByName("Value").IsZero() {
			text.SetString("none")
		}
	}
	if toggle, ok := flag.(*cli.BoolFlag); ok && !toggle.Value {
		toggle.DisableDefaultText = true
	}
	required = fields.FieldByName("Required").Bool()
	if required {
		fields.FieldByName("Required").SetBool(false)
		usage.SetString(usage.String() + " (required)")
	}
	usage.SetString(usage.String() + " [$" + envName(flag.Names()[0]) + "]") // useVariables reads it
	return required
}

// given reports whether a flag has a value, from the command line or its variable.
func given(c *cli.Context, flag string) bool {
	return c.IsSet(flag) && c.Value(flag) != ""
}

// refuseEmpty is for flags that must not pass for left out when they are typed
// empty, as --idempotency-key "$UNSET" is.
func refuseEmpty(c *cli.Context, flags ...string) error {
	for _, flag := range flags {
		if c.IsSet(flag) && !given(c, flag) {
			return usagef("--%s is empty: give it a value, or leave it out", flag)
		}
	}
	return nil
}

// checkArgs counts args against a usage such as "NAME [ALIAS]".
func checkArgs(usage string, args []string) error {
	want := strings.Fields(usage)
	if len(args) < len(want) && !strings.HasPrefix(want[len(args)], "[") {
		return usagef("%s is missing", strings.TrimSuffix(want[len(args)], "..."))
	}
	if len(args) > len(want) && !strings.Contains(usage, "...") {
		return usagef("unexpected argument %q", args[len(want)])
	}
	return nil
}
