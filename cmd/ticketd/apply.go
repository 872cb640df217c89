package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"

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
	if c.Bool("json") {
		return streamJSON(c, "definitions", api.Definitions)
	}
	// Nothing is printed before the end, since a part of the file would pass for the whole.
	text, err := deffile.Write(api.Definitions(c.Context))
	if err != nil {
		return explain(c, err)
	}
	_, err = c.App.Writer.Write(text)
	return err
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
	for _, step := range plan.Steps {
		counts[step.Action]++
	}
	if preview {
		printSteps(c, plan.Steps...)
	} else if err := carryOut(c, api, file, plan.Steps); err != nil {
		return err
	}
	err = api.print(nil, func() { printTally(c, plan, counts, preview) })
	if err == nil && c.Bool("check") && counts[client.ActionKeep] < len(plan.Steps) {
		return fmt.Errorf("the cluster differs from %s", file.Name)
	}
	return err
}

// stepsAtOnce is how many generators are defined together. They share a log entry, and a write to the archive.
const stepsAtOnce = 32

// carryOut applies the steps group by group, and prints those that are done.
func carryOut(c *cli.Context, api *session, file *deffile.File, steps []client.Step) error {
	for first := 0; first < len(steps); {
		group := firstGroup(steps[first:])
		errs := make([]error, len(group))
		var calls sync.WaitGroup
		for i, step := range group {
			if step.Action != client.ActionKeep {
				calls.Go(func() { errs[i] = api.Apply(api.ctx, file.Definitions[first+i], step) })
			}
		}
		calls.Wait()
		for i, step := range group {
			if errs[i] == nil {
				printSteps(c, step)
			}
		}
		failed := slices.IndexFunc(errs, func(err error) bool { return err != nil })
		if failed >= 0 {
			return stoppedAt(c, file.Locate(first+failed, errs[failed].Error()), errs[failed])
		}
		first += len(group)
	}
	return nil
}

// firstGroup returns the steps that can be applied together. A token goes alone, since all tokens share one revision.
func firstGroup(steps []client.Step) []client.Step {
	steps = steps[:min(len(steps), stepsAtOnce)]
	token := slices.IndexFunc(steps, func(step client.Step) bool { return step.Kind == "tokens" })
	if token < 0 {
		return steps
	}
	return steps[:max(token, 1)]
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

func printSteps(c *cli.Context, steps ...client.Step) {
	if c.Bool("json") {
		return
	}
	var lines []string
	for _, step := range steps {
		if step.Action == client.ActionKeep && len(step.Notes) == 0 {
			continue
		}
		lines = append(lines, fmt.Sprintf("%s %s/%s", step.Action, step.Kind, step.Name))
		for _, change := range step.Changes {
			lines = append(lines, fmt.Sprintf("  %s: %s", change.Name, changeText(change)))
		}
		for _, note := range step.Notes {
			lines = append(lines, "  "+note)
		}
	}
	sayEach(c, lines)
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
	sorted := slices.Sorted(slices.Values(list))
	for _, item := range items {
		if _, found := slices.BinarySearch(sorted, item); !found {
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
