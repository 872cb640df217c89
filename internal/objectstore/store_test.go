package objectstore_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/iotest"

	"github.com/ticketd/ticketd/internal/objectstore"
	"github.com/ticketd/ticketd/internal/objectstore/objectstoretest"
	"github.com/ticketd/ticketd/internal/testkit"
)

// large is more than goes to S3 in one request.
const large = 17 << 20

func TestADirectoryConforms(t *testing.T) {
	conform(t, func(t testing.TB) string { return t.TempDir() })
}

func TestABucketConforms(t *testing.T) { conform(t, objectstoretest.S3) }

// conform checks the contract of Store. fresh returns the location of an empty one.
func conform(t *testing.T, fresh func(testing.TB) string) {
	run := func(name string, test func(*testing.T, objectstore.Store)) {
		t.Run(name, func(t *testing.T) { test(t, open(t, fresh(t))) })
	}

	run("objects come and go", func(t *testing.T, s objectstore.Store) {
		wantNames(t, s)
		wantError(t, getError(t.Context(), s, "a"), fs.ErrNotExist)
		wantError(t, s.Delete(t.Context(), "a"), nil)
		for _, name := range []string{"b", "a.1", "Z", "a-2"} {
			wantError(t, create(t.Context(), s, name, "in "+name), nil)
		}
		wantError(t, create(t.Context(), s, "empty", ""), nil)
		wantError(t, s.Create(t.Context(), "streamed", strings.NewReader(""), -1), nil)
		wantNames(t, s, "Z", "a-2", "a.1", "b", "empty", "streamed")
		if got := testkit.Must(s.ListAfter(t.Context(), "a.1"))(t); !slices.Equal(got, []string{"b", "empty", "streamed"}) {
			t.Errorf("the names after a.1 are %q", got)
		}
		if got := testkit.Must(s.Has(t.Context(), "b", "a", "empty"))(t); !slices.Equal(got, []bool{true, false, true}) {
			t.Errorf("of b, a and empty it has %v", got)
		}
		wantContent(t, s, "b", "in b")
		wantContent(t, s, "empty", "")
		wantContent(t, open(t, s.String()), "Z", "in Z")

		wantError(t, s.Delete(t.Context(), "b"), nil)
		wantNames(t, s, "Z", "a-2", "a.1", "empty", "streamed")
		wantError(t, getError(t.Context(), s, "b"), fs.ErrNotExist)
		wantError(t, create(t.Context(), s, "b", "again"), nil)
	})

	run("a name is taken once", func(t *testing.T, s objectstore.Store) {
		wantError(t, create(t.Context(), s, "a", "first"), nil)
		wantError(t, create(t.Context(), s, "a", "second"), fs.ErrExist)
		wantError(t, s.Create(t.Context(), "a", noise(9), -1), fs.ErrExist)
		wantError(t, s.Create(t.Context(), "a", noise(large), -1), fs.ErrExist)
		wantContent(t, s, "a", "first")
	})

	run("one of racing writers wins", func(t *testing.T, s objectstore.Store) {
		for round := range 10 {
			name := fmt.Sprint("race-", round)
			errs := together(8, func(i int) error { return create(t.Context(), s, name, fmt.Sprint(i)) })
			winner := slices.Index(errs, nil)
			if winner < 0 {
				t.Fatalf("no one won: %v", errs)
			}
			for _, err := range slices.Delete(errs, winner, winner+1) {
				wantError(t, err, fs.ErrExist)
			}
			wantContent(t, s, name, fmt.Sprint(winner))
		}
	})

	run("large objects arrive whole", func(t *testing.T, s objectstore.Store) {
		for _, c := range []struct{ bytes, stated int64 }{{large, -1}, {large, large}, {16 << 20, -1}} {
			name := fmt.Sprint(c.bytes, ".", c.stated)
			wantError(t, s.Create(t.Context(), name, noise(c.bytes), c.stated), nil)
			object := testkit.Must(s.Get(t.Context(), name))(t)
			if !bytes.Equal(digest(t, object), digest(t, noise(c.bytes))) {
				t.Errorf("%s came back changed", name)
			}
			object.Close()
		}
	})

	run("content that breaks off stores nothing", func(t *testing.T, s objectstore.Store) {
		// A library can mistake io.ErrUnexpectedEOF for the end of the content.
		for _, broken := range []error{errors.New("broken"), io.ErrUnexpectedEOF} {
			for _, c := range []struct{ bytes, stated int64 }{{5, -1}, {5, 9}, {large, -1}} {
				wantError(t, s.Create(t.Context(), "a", io.MultiReader(noise(c.bytes), iotest.ErrReader(broken)), c.stated), broken)
			}
		}
		wantNames(t, s)
	})

	run("content of the wrong size stores nothing", func(t *testing.T, s objectstore.Store) {
		for _, c := range []struct{ bytes, stated int64 }{{5, 0}, {5, 4}, {5, 6}, {5, large}, {large, large - 1}, {large, large + 1}} {
			wantText(t, s.Create(t.Context(), "a", noise(c.bytes), c.stated), "stated size")
		}
		wantNames(t, s)
	})

	run("bad names are refused", func(t *testing.T, s objectstore.Store) {
		for _, name := range []string{"", ".", "..", "../a", "a/b", "a b", "a_b", "a\n", "é", strings.Repeat("a", 201)} {
			wantText(t, create(t.Context(), s, name, "x"), "not a valid name")
			wantText(t, getError(t.Context(), s, name), "not a valid name")
			wantText(t, s.Delete(t.Context(), name), "not a valid name")
		}
	})

	run("neighbours are apart", func(t *testing.T, s objectstore.Store) {
		path, query, found := strings.Cut(s.String(), "?")
		if found {
			query = "?" + query
		}
		for _, suffix := range []string{"2", "/inner"} {
			if !found {
				wantError(t, os.Mkdir(path+suffix, 0o700), nil)
			}
			wantError(t, create(t.Context(), open(t, path+suffix+query), "theirs", "x"), nil)
		}
		wantError(t, create(t.Context(), s, "ours", "x"), nil)
		wantNames(t, s, "ours")
		wantError(t, s.Delete(t.Context(), "inner"), nil)
		wantNames(t, open(t, path+"/inner"+query), "theirs")
	})

	run("an ended context changes nothing", func(t *testing.T, s objectstore.Store) {
		wantError(t, create(t.Context(), s, "a", "x"), nil)
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		wantEveryCallToFail(t, ctx, s, context.Canceled)
		wantNames(t, s, "a")
	})

	run("several nodes check at once", func(t *testing.T, s objectstore.Store) {
		wantError(t, errors.Join(together(5, func(int) error { return objectstore.Check(t.Context(), s) })...), nil)
		wantNames(t, s)
	})
}

func open(t *testing.T, location string) objectstore.Store {
	t.Helper()
	return testkit.Must(objectstore.Open(location))(t)
}

func create(ctx context.Context, s objectstore.Store, name, text string) error {
	return s.Create(ctx, name, strings.NewReader(text), int64(len(text)))
}

func getError(ctx context.Context, s objectstore.Store, name string) error {
	object, err := s.Get(ctx, name)
	if err == nil {
		object.Close()
	}
	return err
}

// noise returns the same random bytes each time.
func noise(size int64) io.Reader { return io.LimitReader(rand.NewChaCha8([32]byte{}), size) }

func digest(t *testing.T, r io.Reader) []byte {
	t.Helper()
	hash := sha256.New()
	testkit.Must(io.Copy(hash, r))(t)
	return hash.Sum(nil)
}

func together(n int, call func(i int) error) []error {
	errs := make([]error, n)
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() { errs[i] = call(i) })
	}
	wg.Wait()
	return errs
}

func wantError(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got the error %v, want %v", got, want)
	}
}

func wantText(t *testing.T, got error, want string) {
	t.Helper()
	if got == nil || !strings.Contains(got.Error(), want) {
		t.Fatalf("got the error %v, want one with %q", got, want)
	}
}

func wantEveryCallToFail(t *testing.T, ctx context.Context, s objectstore.Store, want error) {
	t.Helper()
	_, err := s.ListAfter(ctx, "")
	wantError(t, err, want)
	wantError(t, getError(ctx, s, "a"), want)
	wantError(t, create(ctx, s, "b", "x"), want)
	wantError(t, s.Delete(ctx, "a"), want)
	wantError(t, objectstore.Check(ctx, s), want)
}

func wantNames(t *testing.T, s objectstore.Store, want ...string) {
	t.Helper()
	if got := testkit.Must(s.ListAfter(t.Context(), ""))(t); !slices.Equal(got, want) {
		t.Fatalf("the store lists %q, want %q", got, want)
	}
}

func wantContent(t *testing.T, s objectstore.Store, name, want string) {
	t.Helper()
	object := testkit.Must(s.Get(t.Context(), name))(t)
	defer object.Close()
	if got := testkit.Must(io.ReadAll(object))(t); string(got) != want {
		t.Fatalf("%s holds %q, want %q", name, got, want)
	}
}
