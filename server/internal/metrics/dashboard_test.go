package metrics_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ticketd/ticketd/client"
	"github.com/ticketd/ticketd/internal/testkit"
	"github.com/ticketd/ticketd/server"
	"github.com/ticketd/ticketd/server/internal/tlscert/certtest"
	"github.com/ticketd/ticketd/server/servertest"
)

// withEverything gives nodes an archive and a certificate, without which they lack some metrics.
// It dates their log two minutes back, since a forecast takes a minute of use.
func withEverything(t *testing.T) servertest.Option {
	archive := t.TempDir()
	cert, key := certtest.Write(t, t.TempDir(), "node")
	return func(config *server.Config) {
		config.Cluster.Archive.URL, config.Secrets.TLSCert, config.Secrets.TLSKey = archive, cert, key
		config.Cluster.Now = func() time.Time { return time.Now().Add(-2 * time.Minute) }
	}
}

// startPrometheus returns the URL of a Prometheus that scrapes a cluster as the job "ids".
func startPrometheus(t *testing.T, binary string, c *servertest.Cluster) string {
	dir, addr := t.TempDir(), net.JoinHostPort(testkit.Host(), "9090")
	config := fmt.Sprintf(`scrape_configs:
  - job_name: ids
    scrape_interval: 1s
    scheme: https
    tls_config: {insecure_skip_verify: true}
    authorization: {credentials: %s}
    static_configs: [{targets: ["%s"]}]
`, servertest.AdminToken, strings.ReplaceAll(strings.Join(c.URLs(), `", "`), "https://", ""))
	if err := os.WriteFile(filepath.Join(dir, "prometheus.yml"), []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	prometheus := exec.CommandContext(t.Context(), binary, "--config.file=prometheus.yml", "--storage.tsdb.path=data", "--web.listen-address="+addr, "--log.level=warn")
	prometheus.Dir, prometheus.Stderr = dir, t.Output()
	if err := prometheus.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = prometheus.Wait() })
	return "http://" + addr
}

// hasValues returns an error unless a query gives a number.
func hasValues(prometheus, query string) error {
	response, err := http.PostForm(prometheus+"/api/v1/query", url.Values{"query": {query}})
	if err != nil {
		return err
	}
	defer response.Body.Close()
	var reply struct {
		Error string
		Data  struct{ Result []struct{ Value [2]any } }
	}
	if err := json.NewDecoder(response.Body).Decode(&reply); err != nil {
		return err
	}
	for _, series := range reply.Data.Result {
		if series.Value[1] != "NaN" {
			return nil
		}
	}
	return fmt.Errorf("%s gives no value. %s", query, reply.Error)
}

func TestEveryQueryOfTheDashboardHasValues(t *testing.T) {
	t.Parallel()
	binary := testkit.Tool(t, "prometheus")
	var dashboard struct {
		Panels []struct {
			Type, Title string
			Targets     []struct{ Expr string }
		}
	}
	if err := json.Unmarshal(testkit.Must(os.ReadFile("../../../packaging/dashboard.json"))(t), &dashboard); err != nil || len(dashboard.Panels) == 0 {
		t.Fatalf("the dashboard has no panels: %v", err)
	}
	c := servertest.Start(t, 3, servertest.Secure(t), withEverything(t))
	prometheus, api := startPrometheus(t, binary, c), c.Client()
	if _, err := api.CreateSequence(t.Context(), "orders", client.SequenceConfig{}); err != nil {
		t.Fatal(err)
	}

	variables := strings.NewReplacer("$job", "ids", "$__rate_interval", "1m")
	for _, panel := range dashboard.Panels {
		if len(panel.Targets) == 0 && panel.Type != "row" {
			t.Errorf("the panel %q has no query", panel.Title)
		}
		for _, target := range panel.Targets {
			testkit.Eventually(t, func() error {
				_, err := api.Block(t.Context(), "orders", client.BlockRequest{Size: 10})
				return errors.Join(err, hasValues(prometheus, variables.Replace(target.Expr)))
			})
		}
	}
}
