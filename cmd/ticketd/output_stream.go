package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"net/http"

	"github.com/urfave/cli/v2"

	"github.com/ticketd/ticketd/client"
)

// A list may have millions of items, so it is printed as it comes.

// alignedRows is how many rows of such a list have their columns aligned together.
const alignedRows = 10_000

// streamList is printList for items that need not fit into memory.
func streamList[T any](c *cli.Context, items iter.Seq2[T, error], none string, header []string, row func(T) []string) error {
	rows, empty := [][]string{header}, true
	for item, err := range items {
		if err != nil {
			return explain(c, err)
		}
		if len(rows) > alignedRows {
			printTable(c, rows)
			rows = rows[:0]
		}
		rows, empty = append(rows, row(item)), false
	}
	if empty {
		remark(c, "%s", none)
	} else {
		printTable(c, rows)
	}
	return nil
}

// streamJSON prints {"field": [...]} with the nodes' own JSON of each item that list fetches.
// After a failure the object is left open, so that no program takes a part for the whole.
func streamJSON[T any](c *cli.Context, field string, list func(context.Context) iter.Seq2[T, error]) error {
	out := jsonList{c: c, field: field}
	var printErr error
	ctx := client.ObserveReplies(c.Context, func(status int, page []byte) {
		if status == http.StatusOK && printErr == nil {
			printErr = out.add(page)
		}
	})
	for _, err := range list(ctx) {
		err = cmp.Or(printErr, err)
		if err != nil {
			return explain(c, err)
		}
	}
	if printErr != nil {
		return printErr
	}
	return out.end()
}

type jsonList struct {
	c       *cli.Context
	field   string
	started bool
}

// add prints the items of one reply.
func (l *jsonList) add(page []byte) error {
	items, err := itemsOf(page, l.field)
	if err != nil || len(items) == 0 {
		return err
	}
	array, err := safeJSON(items)
	if err != nil {
		return err
	}
	lead := ","
	if !l.started {
		lead, l.started = fmt.Sprintf("{%q:[", l.field), true
	}
	_, err = fmt.Fprint(l.c.App.Writer, lead, array[1:len(array)-1])
	return err
}

func (l *jsonList) end() error {
	tail := "]}"
	if !l.started {
		tail = fmt.Sprintf("{%q:[]}", l.field)
	}
	_, err := fmt.Fprintln(l.c.App.Writer, tail)
	return err
}

// itemsOf returns the list in a field of a reply.
func itemsOf(page []byte, field string) (items []json.RawMessage, err error) {
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(page, &fields); err != nil {
		return nil, err
	}
	err = json.Unmarshal(fields[field], &items)
	return items, err
}
