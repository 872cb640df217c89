package client

import (
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"strconv"

	"github.com/ticketd/ticketd/internal/httpclient"
	"github.com/ticketd/ticketd/internal/paging"
)

// ListOptions select one page of generators. Every field may be left out.
type ListOptions struct {
	// Prefix keeps the names that start with it.
	Prefix string
	// Fullest orders by the share that is used, with the retired last, and not by name.
	// A generator that overtakes the end of a page before the next is asked for is on neither.
	Fullest bool
	// Page is the Next of the page before.
	Page string
	// Limit is the most on the page: 100 by default, and 1000 at most.
	Limit int
}

// A Listing is one page of generators.
type Listing[T any] struct {
	Items []T
	Next  string // empty on the last page
	Total int    // how many are on all pages; counted only with Fullest
}

// ListSequences returns one page of sequences.
func (c *Client) ListSequences(ctx context.Context, options ListOptions) (Listing[Sequence], error) {
	return list[Sequence](ctx, c, "sequences", options)
}

// ListCodeSpaces returns one page of code spaces.
func (c *Client) ListCodeSpaces(ctx context.Context, options ListOptions) (Listing[CodeSpace], error) {
	return list[CodeSpace](ctx, c, "codespaces", options)
}

// ListSnowflakes returns one page of snowflakes.
func (c *Client) ListSnowflakes(ctx context.Context, options ListOptions) (Listing[Snowflake], error) {
	return list[Snowflake](ctx, c, "snowflakes", options)
}

// list returns one page of the generators of a kind, such as "sequences".
func list[T any](ctx context.Context, c *Client, kind string, options ListOptions) (Listing[T], error) {
	req := get(kind)
	req.Query = pageQuery(options.Page, options.Limit)
	if options.Prefix != "" {
		req.Query.Set("prefix", options.Prefix)
	}
	if options.Fullest {
		req.Query.Set("sort", "fullest")
	}
	return readListing[T](ctx, c, req, kind)
}

func listPage[T any](ctx context.Context, c *Client, kind, page string, limit int) (items []T, next string, err error) {
	listing, err := list[T](ctx, c, kind, ListOptions{Page: page, Limit: limit})
	return listing.Items, listing.Next, err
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

// readListing sends a request whose reply has the list in the field named kind.
func readListing[T any](ctx context.Context, c *Client, req httpclient.Request, kind string) (listing Listing[T], err error) {
	fields, err := call[map[string]json.RawMessage](ctx, c, req)
	if err != nil {
		return listing, err
	}
	err = json.Unmarshal(fields[kind], &listing.Items)
	if err == nil && fields["next_page"] != nil {
		err = json.Unmarshal(fields["next_page"], &listing.Next)
	}
	if err == nil && fields["total"] != nil {
		err = json.Unmarshal(fields["total"], &listing.Total)
	}
	if err != nil {
		return Listing[T]{}, fmt.Errorf("the reply is not a list of %s: %w", kind, err)
	}
	return listing, nil
}

// readPage is readListing for a list that has no total.
func readPage[T any](ctx context.Context, c *Client, req httpclient.Request, kind string) (items []T, next string, err error) {
	listing, err := readListing[T](ctx, c, req, kind)
	return listing.Items, listing.Next, err
}

// listAll returns every generator of a kind, in order of name.
func listAll[T any](ctx context.Context, c *Client, kind string) ([]T, error) {
	return paging.All(paging.Each(kind, func(page string, limit int) ([]T, string, error) { return listPage[T](ctx, c, kind, page, limit) }))
}
