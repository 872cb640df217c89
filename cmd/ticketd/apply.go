package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/ticketd/ticketd/client"
	"github.com/ticketd/ticketd/cmd/ticketd/internal/deffile"
)

func applyCommand() *cli.Command {
	return &cli.Command{
		Name: "apply", Action: remote(apply),
		Usage:       "create and change generators and tokens as a YAML file says",
		Description: "Checks the whole file first, and changes nothing if any of it is refused. Never deletes, or brings back what was deleted.",
		Flags: remoteFlags(
			&cli.StringFlag{Name: "file", Aliases: []string{"f"}, Usage: "the `FILE`, or - for standard input", Required: true, TakesFile: true},
			&cli.BoolFlag{Name: "dry-run", Usage: "only print what would change; a monitor token will do"},
			&cli.BoolFlag{Name: "check", Usage: "as --dry-run, but exit with 1 if anything would change"},
		),
	}
}

func exportCommand() *cli.Command {
	return &cli.Command{
		Name: "export", Action: remote(export), Flags: remoteFlags(),
		Usage: "print the definitions of generators and tokens, as a file for apply",
	}
}

func export(c *cli.Context, api *session) error {
	definitions, err := api.Definitions(api.ctx)
	var text []byte
	if err == nil {
		text, err = deffile.Write(definitions)
	}
	return api.print(err, func() { fmt.Fprintf(c.App.Writer, "%s", text) })
}

func apply(c *cli.Context, api *session) error {
	file, err := readDefinitions(c)
	if err != nil {
		return err
	}
	plan, err := api.Plan(api.ctx, file.Definitions)
	if refusal, refused := errors.AsType[*client.Error](err); refused && refusal.Code == "too_large" {
		return advise(err, "The file has too many definitions to check at once. Split it.")
	}
	if err != nil {
		return explain(c, err)
	}
	if len(plan.Steps) != len(file.Definitions) {
		return fmt.Errorf("the node has answered for %d of %d definitions", len(plan.Steps), len(file.Definitions))
	}
	if err := checkRefusals(c, file, plan); err != nil {
		return err
	}
	preview := c.Bool("dry-run") || c.Bool("check")
	counts := map[client.Action]int{}
	for i, step := range plan.Steps {
		if !preview && step.Action != client.ActionKeep {
			if err := api.Apply(api.ctx, file.Definitions[i], step); err != nil {
				return stoppedAt(c, file.Locate(i, err.Error()), err)
			}
		}
		counts[step.Action]++
		if !c.Bool("json") {
			printStep(c, step)
		}
	}
	err = api.print(nil, func() { printTally(c, plan, counts, preview) })
	if err == nil && c.Bool("check") && counts[client.ActionKeep] < len(plan.Steps) {
		return fmt.Errorf("the cluster differs from %s", file.Name)
	}
	return err
}

func readDefinitions(c *cli.Context) (*deffile.File, error) {
	path := c.String("file")
	if path == "-" {
		return deffile.Read("standard input", c.App.Reader)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return deffile.Read(path, file)
}

// checkRefusals names every definition that the cluster would refuse, with its line.
func checkRefusals(c *cli.Context, file *deffile.File, plan client.Plan) error {
	var refusals []string
	for i, step := range plan.Steps {
		if step.Action == client.ActionRefuse {
			refusals = append(refusals, file.Locate(i, step.Refusal)+": "+step.Refusal)
		}
	}
	switch len(refusals) {
	case 0:
		return nil
	case 1:
		return advise(errors.New(refusals[0]), "Nothing was changed.")
	}
	for _, refusal := range refusals {
		remark(c, "%s", refusal)
	}
	return advise(fmt.Errorf("%d definitions are refused", len(refusals)), "Nothing was changed.")
}

// stoppedAt explains a failure after the check, as when a quorum is lost or someone else is making changes.
func stoppedAt(c *cli.Context, place string, err error) error {
	remark(c, "Stopped at %s. What comes before it is applied; run this again for the rest.", place)
	if refusal, refused := errors.AsType[*client.Error](err); refused && refusal.Code == "outdated" {
		return errors.New("someone has changed that generator since the file was checked")
	}
	return explain(c, err)
}

func printStep(c *cli.Context, step client.Step) {
	if step.Action == client.ActionKeep && len(step.Notes) == 0 {
		return
	}
	say(c, "%s %s/%s", step.Action, step.Kind, step.Name)
	for _, change := range step.Changes {
		say(c, "  %s: %s", change.Name, changeText(change))
	}
	for _, note := range step.Notes {
		say(c, "  %s", note)
	}
}

// changeText shows of a list, which may be long, only what comes and goes.
func changeText(change client.SettingChange) string {
	if change.From == "" {
		return change.To
	}
	var from, to []string
	if json.Unmarshal([]byte(change.From), &from) != nil || json.Unmarshal([]byte(change.To), &to) != nil {
		return change.From + " -> " + change.To
	}
	return strings.Join(append(missingFrom(from, to, "+"), missingFrom(to, from, "-")...), " ")
}

// missingFrom returns, each behind a sign, the items that list lacks.
func missingFrom(list, items []string, sign string) (missing []string) {
	for _, item := range items {
		if !slices.Contains(list, item) {
			missing = append(missing, sign+item)
		}
	}
	return missing
}

func printTally(c *cli.Context, plan client.Plan, counts map[client.Action]int, preview bool) {
	for _, subject := range plan.Unlisted {
		say(c, "not in the file: %s/%s", subject.Kind, subject.Name)
	}
	tally := "%d created, %d changed, %d unchanged."
	if preview {
		tally = "%d to create, %d to change, %d unchanged."
	}
	say(c, tally, counts[client.ActionCreate], counts[client.ActionChange], counts[client.ActionKeep])
}
