package client

import (
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"strconv"

	"github.com/ticketd/ticketd/internal/httpclient"
)

// listPage returns one page of the generators of a kind, such as "sequences".
func listPage[T any](ctx context.Context, c *Client, kind, page string, limit int) (items []T, next string, err error) {
	req := get(kind)
	req.Query = pageQuery(page, limit)
	return readPage[T](ctx, c, req, kind)
}

func pageQuery(page string, limit int) url.Values {
	query := url.Values{}
	if page != "" {
		query.Set("page", page)
	}
	if limit != 0 {
		query.Set("limit", strconv.Itoa(limit))
	}
	return query
}

// readPage sends a request whose reply has the list in the field named kind.
func readPage[T any](ctx context.Context, c *Client, req httpclient.Request, kind string) (items []T, next string, err error) {
	fields, err := call[map[string]json.RawMessage](ctx, c, req)
	if err != nil {
		return nil, "", err
	}
	if err = json.Unmarshal(fields[kind], &items); err == nil && fields["next_page"] != nil {
		err = json.Unmarshal(fields["next_page"], &next)
	}
	if err != nil {
		return nil, "", fmt.Errorf("the reply is not a list of %s: %w", kind, err)
	}
	return items, next, nil
}

// listAll returns every generator of a kind, in order of name.
func listAll[T any](ctx context.Context, c *Client, kind string) ([]T, error) {
	return allPages(kind, func(page string) ([]T, string, error) { return listPage[T](ctx, c, kind, page, 0) })
}

func allPages[T any](kind string, fetch func(page string) (items []T, next string, err error)) ([]T, error) {
	all, page := []T{}, ""
	for {
		items, next, err := fetch(page)
		if err != nil {
			return nil, err
		}
		if all = append(all, items...); next == "" {
			return all, nil
		}
		if next == page {
			return nil, fmt.Errorf("the list of %s does not get past page %q", kind, page)
		}
		page = next
	}
}
