// Package objectstore keeps named objects, which never change once written, in a
// directory or an S3 bucket.
package objectstore

import (
	"context"
	"fmt"
	"io"
	"strings"
)

// A Store is a flat set of objects. A name has 1 to 200 letters, digits, '-' and
// '.', and is not "." or "..". Whatever else lies in the same place is left alone.
//
// A Store is safe for concurrent use. A call takes as long as its context allows.
// No call creates the directory or the bucket, and each fails if that is missing.
type Store interface {
	// ListAfter returns the names that sort after the given one, in order. With "" it returns all.
	// A versioned bucket is slow to list where many objects were deleted, so start as late as you can.
	ListAfter(ctx context.Context, after string) ([]string, error)

	// Has reports which of the objects exist, within one round trip. Even if a directory
	// is mounted or unmounted meanwhile, all answers are about the same directory.
	Has(ctx context.Context, names ...string) ([]bool, error)

	// Get fails with fs.ErrNotExist if there is no such object. The context bounds
	// the reading too.
	Get(ctx context.Context, name string) (io.ReadCloser, error)

	// Create stores an object whole and durably, or not at all, and fails with
	// fs.ErrExist if the name is taken. size is -1 if unknown; otherwise content must
	// have just that many bytes. Large objects are streamed, with bounded memory. Of
	// several calls that race for one name exactly one wins, provided that the size
	// is known and at most 16 MiB.
	//
	// After any other error the object may exist all the same, or appear later: the
	// store may have been slow, or its answer lost. And fs.ErrExist may be about the
	// caller's own object, if the request was sent again after a lost answer. To know
	// who won, put something unique in the object and read it back.
	//
	// Create does not interrupt a read of content, and makes none after it returns.
	Create(ctx context.Context, name string, content io.Reader, size int64) error

	// Delete succeeds if there is no such object. A loss of power may bring the object back.
	Delete(ctx context.Context, name string) error

	// String returns the URL, which has no secret.
	String() string
}

func validName(name string) bool {
	return len(name) <= 200 && !strings.ContainsFunc(name, isForeign) && name != "" && name != "." && name != ".."
}

// isForeign reports whether no name may have a character.
func isForeign(r rune) bool {
	return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && r != '.' && r != '-'
}

func checkName(name string) error {
	if !validName(name) {
		return fmt.Errorf("%q is not a valid name for an object", name)
	}
	return nil
}

// checkSize compares the number of bytes that Create has read with the size that it was given.
func checkSize(read, size int64) error {
	if size >= 0 && read != size {
		return fmt.Errorf("the content does not have the stated size of %d bytes", size)
	}
	return nil
}
