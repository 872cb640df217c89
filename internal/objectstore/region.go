package objectstore

import (
	"cmp"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/s3utils"
)

const (
	// maxTries is how often a request is sent if the network fails or the server is busy.
	// With the library's 10, a caller's deadline would often come first and hide the cause.
	maxTries = 3
	// idleConnections is above the number of calls that a leader or a restore makes at once.
	idleConnections = 64
)

func newTransport() http.RoundTripper {
	return &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: 30 * time.Second}).DialContext,
		TLSHandshakeTimeout: 30 * time.Second,
		IdleConnTimeout:     30 * time.Second,
		MaxIdleConnsPerHost: idleConnections,
		DisableCompression:  true,
	}
}

// A connection is a client that signs for one region. With no region, it asks the server for the bucket's.
type connection struct {
	*minio.Core
	region string
}

// firstRegion returns the region to try first. endpoint is nil for Amazon's S3.
//
// Amazon is never asked for a bucket's location. That needs a permission of its own, and goes to
// the global host, which neither knows the newer regions nor lies behind a VPC endpoint.
func firstRegion(endpoint *url.URL) string {
	configured := cmp.Or(os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION"))
	switch {
	case endpoint == nil:
		return cmp.Or(configured, sharedProfile()["region"], "us-east-1")
	case strings.HasSuffix(endpoint.Hostname(), ".r2.cloudflarestorage.com"):
		return "auto" // R2 refuses the names of Amazon's regions
	}
	return cmp.Or(s3utils.GetRegionFromURL(*endpoint), configured)
}

// connect makes the client that later calls use.
func (b *bucket) connect(region string) error {
	host := "s3.amazonaws.com" // the library replaces it with the region's own
	options := minio.Options{Secure: true, Region: region, Creds: credentials.New(b.keys), MaxRetries: maxTries, Transport: b.transport}
	if b.endpoint != nil {
		host, options.Secure, options.BucketLookup = b.endpoint.Host, b.endpoint.Scheme == "https", minio.BucketLookupPath
	}
	client, err := minio.NewCore(host, &options)
	if err != nil {
		return fmt.Errorf("the endpoint is not valid: %w", err)
	}
	// The library would choose Amazon's dual-stack hosts, which an IPv4 VPC endpoint does not serve.
	client.SetS3EnableDualstack(strings.Contains(host, ".dualstack."))
	b.connection.Store(&connection{client, region})
	return nil
}

// call makes a request, and makes it again if the server answers that the bucket is in another region.
func (b *bucket) call(request func(*minio.Core) error) error {
	used := b.connection.Load()
	err := request(used.Core)
	answer := minio.ToErrorResponse(err)
	switch {
	case err == nil, answer.Code == minio.NoSuchKey, answer.Code == minio.PreconditionFailed:
	case answer.Region != "" && answer.Region != used.region:
		if b.connect(answer.Region) == nil {
			return request(b.connection.Load().Core)
		}
	case used.region == "" && answer.StatusCode != 0:
		// If the question for the location was denied, the library has guessed, and would keep its guess for good.
		_ = b.connect("") // it has succeeded before
	}
	return err
}
