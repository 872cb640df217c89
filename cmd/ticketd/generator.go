package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/ticketd/ticketd/client"
	"github.com/ticketd/ticketd/internal/paging"
)

// generatorKind makes the four commands that every kind of generator has. T is
// the API's description of one generator.
type generatorKind[T any] struct {
	noun  string // as in "Created code space links."
	route string // as in /v1/codespaces

	definition []cli.Flag // create's flags
	showFlags  []cli.Flag

	// The calls behind the commands. define reads create's flags, and partition is
	// for a kind whose showFlags have --partition.
	define    func(c *cli.Context, api *session, name string) (T, error)
	describe  func(*client.Client, context.Context, string) (T, error)
	partition func(*client.Client, context.Context, string, string) (T, error)
	page      func(*client.Client, context.Context, client.ListOptions) (client.Listing[T], error)
	retire    func(*client.Client, context.Context, string) error

	columns []string           // list's header
	row     func(T) []string   // a line of list
	details func(T) [][]string // the label and value pairs of show and create
}

// commands returns create, list, show and delete, followed by more.
func (k generatorKind[T]) commands(more ...*cli.Command) []*cli.Command {
	return append([]*cli.Command{
		{
			Name: "create", ArgsUsage: "NAME", Action: remote(k.create),
			Usage: "create a " + k.noun + ", change its limits, or bring it back after delete",
			Flags: remoteFlags(k.definition...),
		},
		{
			Name: "list", Action: remote(k.list),
			Usage: "list the " + k.noun + "s",
			Flags: remoteFlags(append(pageFlags(),
				&cli.StringFlag{Name: "prefix", Usage: "list only the names that start with `TEXT`"},
				&cli.StringFlag{Name: "sort", Usage: "the `ORDER`: name, or fullest, which prints one page", Value: "name"},
			)...),
		},
		{
			Name: "show", ArgsUsage: "NAME", Action: remote(k.show),
			Usage: "show a " + k.noun + "'s definition and how much of it is used",
			Flags: remoteFlags(k.showFlags...),
		},
		{
			Name: "delete", ArgsUsage: "NAME", Action: remote(k.delete),
			Usage: "retire a " + k.noun + ": it issues nothing more, but is not forgotten",
			Flags: remoteFlags(),
		},
	}, more...)
}

func (k generatorKind[T]) create(c *cli.Context, api *session) error {
	name := c.Args().First()
	wasRetired, err := k.isRetired(api, name)
	if errors.Is(err, client.ErrUnavailable) { // the PUT would only wait as long again
		return explain(c, err)
	}
	generator, err := k.define(c, api, name)
	return api.print(err, func() {
		switch {
		case api.status == http.StatusCreated:
			say(c, "Created %s %s.", k.noun, name)
		case wasRetired:
			say(c, "The %s %s was brought back, and goes on where it stopped.", k.noun, name)
		default:
			say(c, "The %s %s already exists, and now stands as follows.", k.noun, name)
		}
		printTable(c, k.details(generator))
	})
}

func (k generatorKind[T]) isRetired(api *session, name string) (bool, error) {
	var generator struct{ Retired bool }
	ctx := client.ObserveReplies(api.c.Context, func(_ int, body []byte) {
		_ = json.Unmarshal(body, &generator) // the client has read the same bytes
	})
	_, err := k.describe(api.Client, ctx, name)
	return generator.Retired, err
}

func (k generatorKind[T]) show(c *cli.Context, api *session) (err error) {
	var generator T
	if c.IsSet("partition") {
		generator, err = k.partition(api.Client, api.ctx, c.Args().First(), c.String("partition"))
	} else {
		generator, err = k.describe(api.Client, api.ctx, c.Args().First())
	}
	return api.print(err, func() { printTable(c, k.details(generator)) })
}

func (k generatorKind[T]) delete(c *cli.Context, api *session) error {
	name := c.Args().First()
	return api.print(k.retire(api.Client, api.ctx, name), func() {
		say(c, "Retired %s %s. Creating it with the same definition resumes where it stopped.", k.noun, name)
	})
}

func (k generatorKind[T]) list(c *cli.Context, api *session) error {
	options := client.ListOptions{Prefix: c.String("prefix"), Fullest: c.String("sort") == "fullest", Page: c.String("page"), Limit: c.Int("limit")}
	if !options.Fullest && c.String("sort") != "name" {
		return usagef("--sort takes name or fullest, not %q", c.String("sort"))
	}
	none := "There are no " + k.noun + "s."
	if options.Prefix != "" {
		none = fmt.Sprintf("No %s's name starts with %s.", k.noun, options.Prefix)
	}
	all := func(ctx context.Context) iter.Seq2[T, error] {
		return paging.Each(k.route, func(page string, limit int) ([]T, string, error) {
			listing, err := k.page(api.Client, ctx, client.ListOptions{Prefix: options.Prefix, Page: page, Limit: limit})
			return listing.Items, listing.Next, err
		})
	}
	switch {
	case c.IsSet("limit") || c.IsSet("page") || options.Fullest:
		listing, err := k.page(api.Client, api.ctx, options)
		return api.print(err, func() {
			printList(c, listing.Items, none, k.columns, k.row)
			if listing.Next != "" && len(listing.Items) > 0 {
				remark(c, "There are more: add --page %s", listing.Next)
			}
		})
	case c.Bool("json"):
		return streamJSON(c, k.route, all)
	}
	return streamList(c, all(c.Context), none, k.columns, k.row) // api.ctx would keep every page
}

// switchAction returns the action of freeze or resume, which says outcome of the generator.
func (k generatorKind[T]) switchAction(set func(*client.Client, context.Context, string) (T, error), outcome string) cli.ActionFunc {
	return remote(func(c *cli.Context, api *session) error {
		_, err := set(api.Client, api.ctx, c.Args().First())
		return api.print(err, func() { say(c, "The %s %s %s.", k.noun, c.Args().First(), outcome) })
	})
}

// forecastDetails returns the row of show that says when a generator runs out, if that is known.
func forecastDetails(secondsLeft *float64) [][]string {
	if secondsLeft == nil || *secondsLeft == 0 {
		return nil
	}
	const day = 24 * 60 * 60
	var left string
	switch seconds := *secondsLeft; {
	case seconds > 100*365*day:
		left = "over 100 years"
	case seconds >= 2*day:
		left = fmt.Sprintf("%d days", int(seconds/day))
	default:
		left = (time.Duration(seconds) * time.Second).String()
	}
	return [][]string{{"Runs out in", left + ", at its present rate"}}
}

// horizonDetails returns the rows of show that apply, which without an archive are usually none.
func horizonDetails[H int64 | uint64](headroom uint64, horizon *H) (rows [][]string) {
	if headroom > 0 {
		rows = append(rows, []string{"Headroom", fmt.Sprint(headroom)})
	}
	if horizon != nil {
		rows = append(rows, []string{"Horizon", fmt.Sprint(*horizon)})
	}
	return rows
}

func headroomFlag(unit string) cli.Flag {
	usage := "with an archive, keep the horizon `N` " + unit + " ahead, or auto to follow demand; a restore burns up to so many"
	return &cli.StringFlag{Name: "headroom", Usage: usage, DefaultText: "auto"}
}

// headroom reads that flag, and returns 0 if it is left out.
func headroom(c *cli.Context) (int64, error) {
	text := strings.TrimSpace(c.String("headroom"))
	if !c.IsSet("headroom") {
		return 0, nil
	}
	if text == "auto" {
		return client.AutoHeadroom, nil
	}
	number, err := strconv.ParseInt(text, 10, 64)
	if err != nil || number < 1 {
		return 0, invalidf("headroom must be a whole number from 1 up, or auto, not %.60q", text)
	}
	return number, nil
}

func pageFlags() []cli.Flag {
	return []cli.Flag{
		&cli.IntFlag{Name: "limit", Usage: "print one page, of at most `N`", DefaultText: "all"},
		&cli.StringFlag{Name: "page", Usage: "print the one `PAGE` that an earlier list named"},
	}
}

func countFlag(usage string) cli.Flag {
	return &cli.IntFlag{Name: "count", Usage: usage + ", 10000 at most", Value: 1}
}

func flagNames(flags []cli.Flag) []string {
	names := make([]string, len(flags))
	for i, flag := range flags {
		names[i] = flag.Names()[0]
	}
	return names
}
