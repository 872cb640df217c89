package objectstore

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
)

// ErrUnfit says that a store answers, but lacks something that an archive needs.
var ErrUnfit = errors.New("the store is unfit for an archive")

// Check tries out what an archive needs: that a name can be taken only once, and that
// Get and ListAfter see a write at once. If the store lacks that, the error wraps ErrUnfit.
// Any other error means that it is out of reach, or refuses the credentials.
//
// Check writes and removes an object with a random name, so several
// nodes can run it at once. Meanwhile a listing shows that name, and a Check that is cut
// short can leave it behind.
func Check(ctx context.Context, s Store) error {
	name := ProbeName()
	err := probe(ctx, s, name)
	if removal := s.Delete(ctx, name); err == nil {
		err = removal
	}
	if err != nil {
		return fmt.Errorf("checking %s: %w", s, err)
	}
	return nil
}

// ProbeName returns a new name for an object that only tests the store.
// It sorts after an archive's own names, so that it can be listed without them.
func ProbeName() string { return "test-" + strings.ToLower(rand.Text()) }

func probe(ctx context.Context, s Store, name string) error {
	const first, second = "first", "second"
	create := func(text string) error { return s.Create(ctx, name, strings.NewReader(text), int64(len(text))) }

	// No one else knows the name. If it is taken, the request was sent twice.
	if err := create(first); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	if names, err := s.ListAfter(ctx, name[:len(name)-1]); err != nil {
		return err
	} else if !slices.Contains(names, name) {
		return fmt.Errorf("%w: it does not list an object that was just written", ErrUnfit)
	}
	if err := expect(ctx, s, name, first); err != nil {
		return err
	}
	if err := create(second); err == nil {
		return fmt.Errorf("%w: it lets one name be created twice (S3 must enforce If-None-Match)", ErrUnfit)
	} else if !errors.Is(err, fs.ErrExist) {
		return err
	}
	return expect(ctx, s, name, first)
}

func expect(ctx context.Context, s Store, name, want string) error {
	object, err := s.Get(ctx, name)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w: it does not find an object that was just written", ErrUnfit)
	} else if err != nil {
		return err
	}
	defer object.Close()
	got, err := io.ReadAll(io.LimitReader(object, int64(len(want))+1))
	if err == nil && string(got) != want {
		return fmt.Errorf("%w: an object does not hold what it was created with", ErrUnfit)
	}
	return err
}
