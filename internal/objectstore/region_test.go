package objectstore

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/ticketd/ticketd/internal/testkit"
)

// A cloud stands in for the network, so nothing is sent. Only its hosts can be reached,
// and only the first serves the bucket, to requests that are signed for its region.
type cloud struct {
	region string
	hosts  []string
}

func (c cloud) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	switch {
	case r.URL.Host == c.hosts[0] && strings.Contains(r.Header.Get("Authorization"), "/"+c.region+"/") && !r.URL.Query().Has("location"):
		w.WriteHeader(http.StatusNoContent)
	case r.URL.Host == c.hosts[len(c.hosts)-1] && len(c.hosts) > 1:
		w.Header().Set("X-Amz-Bucket-Region", c.region)
		w.WriteHeader(http.StatusMovedPermanently)
	default:
		w.WriteHeader(http.StatusBadRequest)
		_, _ = w.WriteString("not served: " + r.URL.String())
	}
	return w.Result(), nil
}

func TestRequestsGoToTheBucketsOwnRegion(t *testing.T) {
	const r2, dualStack = "account.r2.cloudflarestorage.com", "s3.dualstack.eu-west-1.amazonaws.com"
	for name, c := range map[string]struct {
		configured, endpoint string
		cloud
	}{
		"a newer region, or a VPC endpoint": {"eu-south-2", "", cloud{"eu-south-2", []string{"bucket.s3.eu-south-2.amazonaws.com"}}},
		"another region than the node's": {
			"eu-west-1", "", cloud{"af-south-1", []string{"bucket.s3.af-south-1.amazonaws.com", "bucket.s3.eu-west-1.amazonaws.com"}},
		},
		"an endpoint of Amazon's": {"", "s3.eu-west-1.amazonaws.com", cloud{"eu-west-1", []string{"s3.eu-west-1.amazonaws.com"}}},
		"a dual-stack endpoint":   {"", dualStack, cloud{"eu-west-1", []string{dualStack}}},
		"R2":                      {"eu-west-1", r2, cloud{"auto", []string{r2}}},
	} {
		t.Setenv("AWS_ACCESS_KEY_ID", "a")
		t.Setenv("AWS_SECRET_ACCESS_KEY", "s")
		t.Setenv("AWS_REGION", c.configured)
		var query string
		if c.endpoint != "" {
			query = "endpoint=https://" + c.endpoint
		}
		s := testkit.Must(newBucket("bucket", nil, testkit.Must(parseEndpoint(query))(t), c.cloud))(t)
		if err := s.Delete(t.Context(), "a"); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}
