package objectstore

import (
	"bufio"
	"bytes"
	"context"
	"crypto/md5"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"io"
	"net/http"
	"time"

	"github.com/minio/minio-go/v7"
)

const (
	// partSize is the most that goes in one request. S3 takes 10,000 parts, so an
	// object can have 156 GiB.
	partSize = 16 << 20
	// A write that meets another one in progress is tried up to maxConflicts times.
	maxConflicts  = 5
	conflictPause = 100 * time.Millisecond
	abortTimeout  = 10 * time.Second
)

// upload stores an object if its key is free. The library's own PutObject will not do
// for a stream: it takes io.ErrUnexpectedEOF for the end of the content, and would
// store half a backup.
func (b *bucket) upload(ctx context.Context, key string, content *splitter) error {
	first, err := content.next()
	if err != nil {
		return err
	}
	if first.last {
		return b.uploadWhole(ctx, key, first)
	}
	var id string
	err = b.call(func(client *minio.Core) (err error) {
		id, err = client.NewMultipartUpload(ctx, b.name, key, minio.PutObjectOptions{})
		return err
	})
	if err != nil {
		return err
	}
	err = b.uploadParts(ctx, key, id, first, content)
	if err != nil {
		b.abort(ctx, key, id)
	}
	return err
}

func (b *bucket) uploadWhole(ctx context.Context, key string, p part) error {
	for try := 1; ; try++ {
		err := b.call(func(client *minio.Core) error {
			_, err := client.PutObject(ctx, b.name, key, bytes.NewReader(p.data), int64(len(p.data)), p.md5, p.sha256, ifAbsent())
			return err
		})
		// A 409 says that another write to the key was in progress, but not that it succeeded.
		if minio.ToErrorResponse(err).StatusCode != http.StatusConflict || try == maxConflicts {
			return err
		}
		select {
		case <-time.After(conflictPause):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (b *bucket) uploadParts(ctx context.Context, key, id string, p part, rest *splitter) error {
	client := b.connection.Load()
	var parts []minio.CompletePart
	for {
		// An upload can outlast temporary credentials.
		if err := b.keys.refresh(ctx); err != nil {
			return err
		}
		stored, err := client.PutObjectPart(ctx, b.name, key, id, len(parts)+1, bytes.NewReader(p.data), int64(len(p.data)),
			minio.PutObjectPartOptions{Md5Base64: p.md5, Sha256Hex: p.sha256, DisableContentSha256: true})
		if err != nil {
			return err
		}
		parts = append(parts, minio.CompletePart{PartNumber: stored.PartNumber, ETag: stored.ETag})
		if p.last {
			_, err := client.CompleteMultipartUpload(ctx, b.name, key, id, parts, ifAbsent())
			return err
		}
		p, err = rest.next()
		if err != nil {
			return err
		}
	}
}

// abort frees the parts of a failed upload, which no listing shows but which cost
// money. If ctx has ended, it does so in the background.
func (b *bucket) abort(ctx context.Context, key, id string) {
	aborting, done := context.WithTimeout(context.WithoutCancel(ctx), abortTimeout)
	go func() {
		defer done()
		_ = b.connection.Load().AbortMultipartUpload(aborting, b.name, key, id) // the upload's error matters more
	}()
	select {
	case <-aborting.Done():
	case <-ctx.Done():
	}
}

func ifAbsent() minio.PutObjectOptions {
	// The option turns off signing in chunks, which some servers lack. The part's own hash is signed instead.
	options := minio.PutObjectOptions{DisableContentSha256: true}
	options.SetMatchETagExcept("*")
	return options
}

// A part is what one request carries, with the hashes by which the server checks it.
type part struct {
	data        []byte
	md5, sha256 string // a bucket with Object Lock demands the first
	last        bool
}

// A splitter cuts content into parts. It gives the last one only if the size is right.
type splitter struct {
	content    *bufio.Reader
	read, size int64
}

func newSplitter(content io.Reader, size int64) *splitter {
	return &splitter{content: bufio.NewReader(content), size: size}
}

func (s *splitter) next() (part, error) {
	data, err := io.ReadAll(io.LimitReader(s.content, partSize))
	if err != nil {
		return part{}, err
	}
	s.read += int64(len(data))
	last := len(data) < partSize
	if !last {
		_, err = s.content.Peek(1)
		last = err == io.EOF //nolint:errorlint // an error that only wraps io.EOF is a failure
	}
	if last {
		err = checkSize(s.read, s.size)
	}
	weak, strong := md5.Sum(data), sha256.Sum256(data)
	return part{data, base64.StdEncoding.EncodeToString(weak[:]), hex.EncodeToString(strong[:]), last}, err
}
