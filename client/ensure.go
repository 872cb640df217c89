package client

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/ticketd/ticketd/internal/httpclient"
)

func (c *Client) hasReserved(ctx context.Context, s CodeSpace, words []string) error {
	for _, word := range words {
		if slices.Contains(s.Reserved, word) {
			continue
		}
		// The space lists each word in its canonical form, which only the server knows.
		status, err := c.LookUpCode(ctx, s.Name, word)
		if err != nil {
			return err
		}
		if !slices.Contains(s.Reserved, status.Canonical) {
			return fmt.Errorf("%w: %q exists without the reserved word %q; an admin can add it by creating the space again",
				ErrConflict, s.Name, word)
		}
	}
	return nil
}

func hasBlocked(s CodeSpace, words []string) error {
	for _, word := range words {
		if !slices.Contains(s.BlockedWords, strings.ToLower(word)) {
			return fmt.Errorf("%w: %q exists without the blocked word %q; an admin can add it by creating the space again",
				ErrConflict, s.Name, word)
		}
	}
	return nil
}

func readOrCreate[T, B any](ctx context.Context, c *Client, kind, name string, definition B) (T, error) {
	generator, err := call[T](ctx, c, get(kind, name))
	if !errors.Is(err, ErrNotFound) {
		return generator, err
	}
	generator, err = call[T](ctx, c, httpclient.Request{
		Method: http.MethodPut, Path: httpclient.Path(kind, name), Body: definition, Change: true, Create: true,
	})
	if errors.Is(err, httpclient.Code("outdated")) || errors.Is(err, ErrConflict) {
		// Someone else was quicker. If it is still missing, its name or Redis prefix clashes with another's.
		if theirs, readErr := call[T](ctx, c, get(kind, name)); !errors.Is(readErr, ErrNotFound) {
			return theirs, readErr
		}
	}
	return generator, err
}

func notRetired(name string, retired bool) error {
	if retired {
		return fmt.Errorf("%w: %q was deleted; an admin can bring it back by creating it again", ErrRetired, name)
	}
	return nil
}

// given returns nil for a field that was left at zero.
func given[T comparable](field T) *T {
	var zero T
	if field == zero {
		return nil
	}
	return &field
}

func matches[T comparable](name, field string, want *T, got T) error {
	if want != nil && *want != got {
		return fmt.Errorf("%w: %q exists with %s %#v, not %#v", ErrConflict, name, field, got, *want)
	}
	return nil
}
