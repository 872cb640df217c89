package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"

	"github.com/urfave/cli/v2"

	"github.com/ticketd/ticketd/internal/httpclient"
)

// generatorKind makes the four commands that every kind of generator has. T is
// the API's description of one generator.
type generatorKind[T any] struct {
	noun  string // as in "Created code space links."
	route string // as in /v1/codespaces

	// definition holds create's flags; each is sent as the parameter of its name.
	definition []cli.Flag
	// amend, if set, edits create's body, for flags that do not map so simply.
	amend func(c *cli.Context, body map[string]any) error
	// showFlags are sent by show in the query string.
	showFlags []cli.Flag

	columns []string           // list's header
	row     func(T) []string   // a line of list
	details func(T) [][]string // the label and value pairs of show and create
}

// commands returns create, list, show and delete, followed by more.
func (k generatorKind[T]) commands(more ...*cli.Command) []*cli.Command {
	return append([]*cli.Command{
		{
			Name: "create", ArgsUsage: "NAME", Action: k.create,
			Usage: "create a " + k.noun + ", change its limits, or bring it back after delete",
			Flags: remoteFlags(k.definition...),
		},
		{
			Name: "list", Action: k.list,
			Usage: "list the " + k.noun + "s",
			Flags: remoteFlags(
				&cli.IntFlag{Name: "limit", Usage: "print one page, of at most `N`", DefaultText: "all"},
				&cli.StringFlag{Name: "page", Usage: "print the one `PAGE` that an earlier list named"},
			),
		},
		{
			Name: "show", ArgsUsage: "NAME", Action: k.show,
			Usage: "show a " + k.noun + "'s definition and how much of it is used",
			Flags: remoteFlags(k.showFlags...),
		},
		{
			Name: "delete", ArgsUsage: "NAME", Action: k.delete,
			Usage: "retire a " + k.noun + ": it issues nothing more, but is not forgotten",
			Flags: remoteFlags(),
		},
	}, more...)
}

func (k generatorKind[T]) create(c *cli.Context) error {
	name := c.Args().First()
	body := params(c, flagNames(k.definition)...)
	if k.amend != nil {
		if err := k.amend(c, body); err != nil {
			return err
		}
	}
	reply, err := send(c, httpclient.Request{Method: http.MethodPut, Path: httpclient.Path(k.route, name), Body: body, Change: true})
	if err != nil {
		return err
	}
	return printReply(c, reply, func(generator T) {
		if reply.Status == http.StatusCreated {
			say(c, "Created %s %s.", k.noun, name)
		} else {
			say(c, "The %s %s already exists, and now stands as follows.", k.noun, name)
		}
		printTable(c, k.details(generator))
	})
}

func (k generatorKind[T]) show(c *cli.Context) error {
	req := httpclient.Request{Method: http.MethodGet, Path: httpclient.Path(k.route, c.Args().First()), Query: query(c, flagNames(k.showFlags)...)}
	return show(c, req, func(generator T) { printTable(c, k.details(generator)) })
}

func (k generatorKind[T]) delete(c *cli.Context) error {
	name := c.Args().First()
	if _, err := send(c, httpclient.Request{Method: http.MethodDelete, Path: httpclient.Path(k.route, name), Change: true}); err != nil {
		return err
	}
	if c.Bool("json") {
		return printJSON(c, struct{}{}) // the API's reply has no body
	}
	say(c, "Retired %s %s. Creating it with the same definition resumes where it stopped.", k.noun, name)
	return nil
}

func (k generatorKind[T]) list(c *cli.Context) error {
	reply, err := k.fetchList(c)
	if err != nil {
		return err
	}
	page, err := httpclient.ParsePage[T](reply, k.route)
	if err != nil {
		return err
	}
	if c.Bool("json") {
		return printJSON(c, json.RawMessage(reply.Body))
	}
	if len(page.Items) == 0 {
		remark(c, "There are no %ss.", k.noun)
		return nil
	}
	rows := [][]string{k.columns}
	for _, generator := range page.Items {
		rows = append(rows, k.row(generator))
	}
	printTable(c, rows)
	if page.Next != "" {
		remark(c, "There are more: add --page %s", page.Next)
	}
	return nil
}

// fetchList returns the page that the flags ask for, or all pages made into one.
func (k generatorKind[T]) fetchList(c *cli.Context) (*httpclient.Reply, error) {
	req := httpclient.Request{Method: http.MethodGet, Path: httpclient.Path(k.route), Query: query(c, "limit", "page")}
	if len(req.Query) > 0 {
		return send(c, req)
	}
	api, err := connect(c)
	if err != nil {
		return nil, err
	}
	defer api.Close()
	all, err := httpclient.List[json.RawMessage](c.Context, api, k.route)
	if err != nil {
		return nil, explain(err, req)
	}
	body, err := json.Marshal(map[string][]json.RawMessage{k.route: all})
	return &httpclient.Reply{Body: body}, err
}

// query is params for a query string.
func query(c *cli.Context, flags ...string) url.Values {
	values := url.Values{}
	for name, value := range params(c, flags...) {
		values.Set(name, fmt.Sprint(value))
	}
	return values
}

func flagNames(flags []cli.Flag) []string {
	names := make([]string, len(flags))
	for i, flag := range flags {
		names[i] = flag.Names()[0]
	}
	return names
}
