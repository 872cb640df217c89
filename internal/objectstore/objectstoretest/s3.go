// Package objectstoretest gives tests a bucket on the S3 server that
// scripts/s3-server.sh runs.
package objectstoretest

import (
	"context"
	"crypto/rand"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

const accessKey, secretKey, region = "ticketd-test", "ticketd-test-secret", "us-east-1"

// Env has the server's credentials, for a process that does not inherit the test's environment.
var Env = []string{"AWS_ACCESS_KEY_ID=" + accessKey, "AWS_SECRET_ACCESS_KEY=" + secretKey, "AWS_SESSION_TOKEN=", "AWS_REGION=" + region}

// S3 returns the URL of an empty store on the server at TEST_S3_ENDPOINT. If that is
// not set it skips the test, or with REQUIRE_S3=1 fails it.
//
// It puts Env in the environment and leaves it there, so that parallel tests can use it.
func S3(t testing.TB) string {
	t.Helper()
	endpoint := os.Getenv("TEST_S3_ENDPOINT")
	if endpoint == "" {
		const missing = "TEST_S3_ENDPOINT is not set: see scripts/s3-server.sh"
		if os.Getenv("REQUIRE_S3") == "1" {
			t.Fatal(missing)
		}
		t.Skip(missing)
	}
	for _, pair := range Env {
		name, value, _ := strings.Cut(pair, "=")
		if err := os.Setenv(name, value); err != nil {
			t.Fatal(err)
		}
	}

	client, err := minio.New(strings.TrimPrefix(endpoint, "http://"), &minio.Options{
		Creds:     credentials.NewStaticV4(accessKey, secretKey, ""),
		Region:    region,
		Transport: &http.Transport{DisableKeepAlives: true},
	})
	if err != nil {
		t.Fatalf("TEST_S3_ENDPOINT must have the form http://HOST:PORT: %v", err)
	}
	bucket := "test-" + strings.ToLower(rand.Text())
	// The library tries again for a few seconds, which gives a new server time to start.
	if err := client.MakeBucket(t.Context(), bucket, minio.MakeBucketOptions{}); err != nil {
		t.Fatalf("making a bucket at %s: %v", endpoint, err)
	}
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
		defer cancel()
		if err := client.RemoveBucketWithOptions(ctx, bucket, minio.RemoveBucketOptions{ForceDelete: true}); err != nil {
			t.Logf("removing the bucket %s: %v", bucket, err)
		}
	})
	return "s3://" + bucket + "/archive?endpoint=" + endpoint
}
