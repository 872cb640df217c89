package objectstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/s3utils"
)

// maxTries is how often a request is sent if the network fails or the server is busy.
// With the library's 10, a caller's deadline would often come first and hide the cause.
const maxTries = 3

// A bucket keeps objects in S3, directly under one prefix.
type bucket struct {
	client *minio.Core
	keys   *accessKeys
	name   string
	prefix string // empty, or ends in a slash
	url    string
}

// newBucket uses Amazon's S3 if endpoint is nil.
func newBucket(name string, folders []string, endpoint *url.URL) (Store, error) {
	b := &bucket{name: name, keys: newAccessKeys()}
	location := url.URL{Scheme: "s3", Host: name}
	for _, folder := range folders {
		b.prefix += folder + "/"
		location.Path += "/" + folder
	}
	// Given no region, the library asks the bucket for it. With Amazon that is better
	// than AWS_REGION, which names the node's region: an archive is often in another.
	host, options := "s3.amazonaws.com", minio.Options{
		Secure:     true,
		Creds:      credentials.New(b.keys),
		MaxRetries: maxTries,
		Transport: &http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			DialContext:         (&net.Dialer{Timeout: 30 * time.Second}).DialContext,
			TLSHandshakeTimeout: 30 * time.Second,
			IdleConnTimeout:     30 * time.Second,
			DisableCompression:  true,
		},
	}
	if endpoint != nil {
		location.RawQuery = "endpoint=" + endpoint.String()
		host, options.Secure, options.BucketLookup = endpoint.Host, endpoint.Scheme == "https", minio.BucketLookupPath
		options.Region = cmp.Or(s3utils.GetRegionFromURL(*endpoint), os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION"))
	}
	b.url = location.String()
	var err error
	if b.client, err = minio.NewCore(host, &options); err != nil {
		return nil, fmt.Errorf("the endpoint is not valid: %w", err)
	}
	return b, nil
}

func (b *bucket) String() string { return b.url }

func (b *bucket) List(ctx context.Context) ([]string, error) {
	if err := b.keys.refresh(ctx); err != nil {
		return nil, err
	}
	var names []string
	for object := range b.client.ListObjectsIter(ctx, b.name, minio.ListObjectsOptions{Prefix: b.prefix, FetchOwner: new(false)}) {
		if object.Err != nil {
			return nil, fmt.Errorf("listing: %w", object.Err)
		}
		if name, ours := strings.CutPrefix(object.Key, b.prefix); ours && validName(name) {
			names = append(names, name)
		}
	}
	// If ctx ends between two pages, the library stops as if the list were complete.
	if err := ctx.Err(); err != nil {
		return nil, fmt.Errorf("listing: %w", err)
	}
	slices.Sort(names)
	return names, nil
}

func (b *bucket) Get(ctx context.Context, name string) (io.ReadCloser, error) {
	if err := b.prepare(ctx, name); err != nil {
		return nil, err
	}
	body, _, _, err := b.client.GetObject(ctx, b.name, b.prefix+name, minio.GetObjectOptions{})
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
	if err := b.client.RemoveObject(ctx, b.name, b.prefix+name, minio.RemoveObjectOptions{}); err != nil && !isMissing(err) {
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
