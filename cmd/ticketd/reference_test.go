package main

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/urfave/cli/v2"

	"github.com/ticketd/ticketd/internal/testkit/generated"
)

//go:generate go test . -run TestTheReferenceOfCommandsIsFresh -generate

func TestTheReferenceOfCommandsIsFresh(t *testing.T) {
	text := "Every flag has [a variable](cli.md#conventions). A command that talks to a cluster also takes these:\n" + flagTable(remoteFlags())
	for _, cmd := range commands() {
		text += commandReference("ticketd", cmd)
	}
	generated.Section(t, "../../docs/reference.md", "## Commands", text)
}

func commandReference(parent string, cmd *cli.Command) (text string) {
	name := parent + " " + cmd.Name
	for _, sub := range cmd.Subcommands {
		text += commandReference(name, sub)
	}
	if cmd.Hidden || len(cmd.Subcommands) > 0 {
		return text
	}
	flags, shared := cmd.Flags, flagNames(remoteFlags())
	text = fmt.Sprintf("\n#### `%s`\n\n%s.", strings.TrimSpace(name+" "+cmd.ArgsUsage), capitalized(cmd.Usage))
	if slices.Contains(flagNames(flags), "ca-cert") {
		text += " It talks to a cluster."
		flags = slices.DeleteFunc(slices.Clone(flags), func(flag cli.Flag) bool { return slices.Contains(shared, flag.Names()[0]) })
	}
	return text + "\n" + flagTable(flags)
}

var placeholder = regexp.MustCompile("`([^`]+)`")

func flagTable(flags []cli.Flag) (table string) {
	if len(flags) > 0 {
		table = generated.Table("Flag", "Default", "Meaning")
	}
	for _, flag := range flags {
		doc := flag.(cli.DocGenerationFlag)
		spelling, fallback := "--"+flag.Names()[0], strings.Trim(doc.GetDefaultText(), `"`)
		if value := placeholder.FindStringSubmatch(doc.GetUsage()); value != nil {
			spelling += " " + value[1]
		}
		if flag.(cli.RequiredFlag).IsRequired() {
			fallback = "required"
		} else if slices.Contains([]string{"0", "0s", "false"}, fallback) {
			fallback = ""
		}
		table += generated.Row("`"+spelling+"`", fallback, capitalized(doc.GetUsage()))
	}
	return table
}

func capitalized(text string) string { return strings.ToUpper(text[:1]) + text[1:] }
