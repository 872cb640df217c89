package httpclient

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
)

// Page is one page of a list of generators.
type Page[T any] struct {
	Items []T
	Next  string // empty on the last page
}

// ParsePage reads a reply to GET /v1/{kind}.
func ParsePage[T any](reply *Reply, kind string) (Page[T], error) {
	var page Page[T]
	var fields map[string]json.RawMessage
	if err := reply.Decode(&fields); err != nil {
		return page, err
	}
	if err := json.Unmarshal(fields[kind], &page.Items); err != nil {
		return page, fmt.Errorf("the reply is not a list of %s: %w", kind, err)
	}
	if next, ok := fields["next_page"]; ok {
		if err := json.Unmarshal(next, &page.Next); err != nil {
			return page, fmt.Errorf("the reply's next_page: %w", err)
		}
	}
	return page, nil
}

// List returns every generator of a kind, such as "sequences", in order of name.
func List[T any](ctx context.Context, c *Caller, kind string) ([]T, error) {
	all := []T{}
	query := url.Values{}
	for {
		reply, err := c.Do(ctx, Request{Method: http.MethodGet, Path: Path(kind), Query: query})
		if err != nil {
			return nil, err
		}
		page, err := ParsePage[T](reply, kind)
		if err != nil {
			return nil, err
		}
		all = append(all, page.Items...)
		if page.Next == "" {
			return all, nil
		}
		if page.Next == query.Get("page") {
			return nil, fmt.Errorf("the list of %s does not get past page %q", kind, page.Next)
		}
		query.Set("page", page.Next)
	}
}
