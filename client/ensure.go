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

// EnsureSequence creates a sequence if there is none of that name, and is safe to
// call at every start. One that exists is only read, which any token may do: its
// limits stay as an operator has set them, and a retired one is [ErrRetired].
// It is [ErrConflict] if config sets something that never changes, such as Start,
// and the sequence has another value.
func (c *Client) EnsureSequence(ctx context.Context, name string, config SequenceConfig) (Sequence, error) {
	s, err := readOrCreate[Sequence](ctx, c, "sequences", name, config.body())
	if err != nil {
		return Sequence{}, err
	}
	return s, errors.Join(
		notRetired(name, s.Retired),
		matches(name, "start", config.Start, s.Start),
		matches(name, "step", given(config.Step), s.Step),
		matches(name, "partitioned", given(config.Partitioned), s.Partitioned),
		matches(name, "redis_prefix", given(config.RedisPrefix), s.RedisPrefix),
		matches(name, "format", given(config.Format), s.Format),
		matches(name, "ledger", given(config.Ledger), s.Ledger),
	)
}

// EnsureCodeSpace is [Client.EnsureSequence] for a code space. It is also [ErrConflict] if the
// space lacks one of config's reserved or blocked words; [Client.CreateCodeSpace] adds them.
func (c *Client) EnsureCodeSpace(ctx context.Context, name string, config CodeSpaceConfig) (CodeSpace, error) {
	s, err := readOrCreate[CodeSpace](ctx, c, "codespaces", name, config)
	if err != nil {
		return CodeSpace{}, err
	}
	return s, errors.Join(
		notRetired(name, s.Retired),
		matches(name, "alphabet", given(config.Alphabet), s.Alphabet),
		matches(name, "characters", given(config.Characters), s.Characters),
		matches(name, "length", given(config.Length), s.Length),
		matches(name, "scramble", config.Scramble, s.Scramble),
		matches(name, "filter_words", config.FilterWords, s.FilterWords),
		matches(name, "format", given(config.Format), s.Format),
		matches(name, "check", given(config.Check), s.Check),
		matches(name, "ignore_case", given(config.IgnoreCase), s.IgnoreCase),
		c.hasReserved(ctx, s, config.Reserved),
		hasBlocked(s, config.BlockedWords),
	)
}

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
			return fmt.Errorf("%w: %q exists without the reserved word %q; an admin can add it by creating the space again", ErrConflict, s.Name, word)
		}
	}
	return nil
}

func hasBlocked(s CodeSpace, words []string) error {
	for _, word := range words {
		if !slices.Contains(s.BlockedWords, strings.ToLower(word)) {
			return fmt.Errorf("%w: %q exists without the blocked word %q; an admin can add it by creating the space again", ErrConflict, s.Name, word)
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
