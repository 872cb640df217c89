package objectstore

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/minio/minio-go/v7"
	"golang.org/x/sync/errgroup"
)

// A bucket keeps objects in S3, directly under one prefix.
type bucket struct {
	name     string
	prefix   string   // empty, or ends in a slash
	endpoint *url.URL // nil for Amazon's S3
	url      string

	keys       *accessKeys
	transport  http.RoundTripper
	connection atomic.Pointer[connection]
}

func newBucket(name string, folders []string, endpoint *url.URL, transport http.RoundTripper) (Store, error) {
	b := &bucket{name: name, endpoint: endpoint, keys: newAccessKeys(), transport: transport}
	location := url.URL{Scheme: "s3", Host: name}
	for _, folder := range folders {
		b.prefix += folder + "/"
		location.Path += "/" + folder
	}
	if endpoint != nil {
		location.RawQuery = "endpoint=" + endpoint.String()
	}
	b.url = location.String()
	if err := b.connect(firstRegion(endpoint)); err != nil {
		return nil, err
	}
	return b, nil
}

func (b *bucket) String() string { return b.url }

func (b *bucket) ListAfter(ctx context.Context, after string) ([]string, error) {
	if err := b.keys.refresh(ctx); err != nil {
		return nil, err
	}
	options := minio.ListObjectsOptions{Prefix: b.prefix, FetchOwner: new(false)}
	if after != "" {
		options.StartAfter = b.prefix + after
	}
	var names []string
	err := b.call(func(client *minio.Core) error {
		names = nil
		for object := range client.ListObjectsIter(ctx, b.name, options) {
			if object.Err != nil {
				return object.Err
			}
			if name, ours := strings.CutPrefix(object.Key, b.prefix); ours && validName(name) && name > after {
				names = append(names, name)
			}
		}
		// If ctx ends between two pages, the library stops as if the list were complete.
		return ctx.Err()
	})
	if err != nil {
		return nil, fmt.Errorf("listing: %w", err)
	}
	slices.Sort(names)
	return names, nil
}

// Has reads each object's first byte. The answer to a HEAD has no body, and so would not show whose 404 it is.
func (b *bucket) Has(ctx context.Context, names ...string) ([]bool, error) {
	var firstByte minio.GetObjectOptions
	_ = firstByte.SetRange(0, 0) // the range is valid
	found := make([]bool, len(names))
	var all errgroup.Group
	for i, name := range names {
		all.Go(func() error {
			body, err := b.get(ctx, name, firstByte)
			answer, _ := errors.AsType[minio.ErrorResponse](err)
			switch {
			case errors.Is(err, fs.ErrNotExist):
				return nil
			case answer.StatusCode == http.StatusRequestedRangeNotSatisfiable: // it is empty
			case err != nil:
				return err
			default:
				defer body.Close()
				_, _ = io.CopyN(io.Discard, body, 2) // up to the end, so that the connection is used again
			}
			found[i] = true
			return nil
		})
	}
	return found, all.Wait()
}

func (b *bucket) Get(ctx context.Context, name string) (io.ReadCloser, error) {
	return b.get(ctx, name, minio.GetObjectOptions{})
}

func (b *bucket) get(ctx context.Context, name string, options minio.GetObjectOptions) (body io.ReadCloser, err error) {
	if err := b.prepare(ctx, name); err != nil {
		return nil, err
	}
	err = b.call(func(client *minio.Core) (err error) {
		body, _, _, err = client.GetObject(ctx, b.name, b.prefix+name, options)
		return err
	})
	if isMissing(err) {
		err = fs.ErrNotExist
	}
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", name, explain(err))
	}
	return body, nil
}

func (b *bucket) Create(ctx context.Context, name string, content io.Reader, size int64) error {
	if err := b.prepare(ctx, name); err != nil {
		return err
	}
	err := b.upload(ctx, b.prefix+name, newSplitter(content, size))
	switch answer := minio.ToErrorResponse(err); {
	case err == nil:
		return nil
	case answer.Code == minio.PreconditionFailed:
		// The library sends a request again if it gets no answer, or a 5xx. If the
		// first one was carried out after all, the object in the way is our own.
		err = fs.ErrExist
	case answer.StatusCode == http.StatusNotImplemented:
		err = fmt.Errorf("%w: it does not implement a write with If-None-Match: %w", ErrUnfit, err)
	}
	return fmt.Errorf("storing %s: %w", name, err)
}

func (b *bucket) Delete(ctx context.Context, name string) error {
	if err := b.prepare(ctx, name); err != nil {
		return err
	}
	err := b.call(func(client *minio.Core) error {
		return client.RemoveObject(ctx, b.name, b.prefix+name, minio.RemoveObjectOptions{})
	})
	if err != nil && !isMissing(err) {
		return fmt.Errorf("deleting %s: %w", name, explain(err))
	}
	return nil
}

func (b *bucket) prepare(ctx context.Context, name string) error {
	if err := checkName(name); err != nil {
		return err
	}
	return b.keys.refresh(ctx)
}

// isMissing reports whether S3 itself said that there is no such object. The library
// gives the same code to any 404, such as that of a proxy that has lost its route.
func isMissing(err error) bool {
	answer := minio.ToErrorResponse(err)
	return answer.Code == minio.NoSuchKey && answer.XMLName.Local == "Error"
}

// explain replaces the misleading message that the library makes up for such a 404.
func explain(err error) error {
	if minio.ToErrorResponse(err).Code == minio.NoSuchKey {
		return errors.New("the endpoint answered 404, but not as S3 does")
	}
	return err
}
