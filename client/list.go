package client

import (
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"strconv"
)

// listPage returns one page of the generators of a kind, such as "sequences".
func listPage[T any](ctx context.Context, c *Client, kind, page string, limit int) (items []T, next string, err error) {
	req := get(kind)
	req.Query = url.Values{}
	if page != "" {
		req.Query.Set("page", page)
	}
	if limit != 0 {
		req.Query.Set("limit", strconv.Itoa(limit))
	}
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
	all, page := []T{}, ""
	for {
		items, next, err := listPage[T](ctx, c, kind, page, 0)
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
