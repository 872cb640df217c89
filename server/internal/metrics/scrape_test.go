package metrics_test

import (
	"bufio"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"

	"github.com/ticketd/ticketd/client"
	"github.com/ticketd/ticketd/internal/testkit"
	"github.com/ticketd/ticketd/server"
	"github.com/ticketd/ticketd/server/servertest"
)

// awaitLines waits until a node's metrics have a line for each pattern, and returns them.
func awaitLines(t *testing.T, node string, patterns ...string) (text string) {
	t.Helper()
	testkit.Eventually(t, func() error {
		text = testkit.Send(t, node, "GET /metrics").Body
		for _, pattern := range patterns {
			if !regexp.MustCompile("(?m)^ticketd_" + pattern + "$").MatchString(text) {
				return fmt.Errorf("no line is ticketd_%s in\n%s", pattern, text)
			}
		}
		return nil
	})
	return text
}

func TestMetricsFollowTheCluster(t *testing.T) {
	t.Parallel()
	archive := t.TempDir()
	c := servertest.Start(t, 3, func(config *server.Config) { config.Cluster.Archive.URL = archive })
	node := c.URLs()[0]
	for _, request := range []string{
		"PUT /v1/sequences/orders?max=1000", "POST /v1/sequences/orders/blocks?size=899", "POST /v1/sequences/orders/blocks?size=900",
		"PUT /v1/codespaces/links", "POST /v1/codespaces/links/codes?count=3",
		"PUT /v1/snowflakes/posts?workers=0-7", "POST /v1/snowflakes/posts/leases", "POST /v1/snowflakes/posts/leases/secret/renew", "GET /secret",
	} {
		testkit.Send(t, node, request)
	}
	redis, err := net.Dial("tcp", c.RedisAddrs()[0])
	if err != nil {
		t.Fatal(err)
	}
	defer redis.Close()
	fmt.Fprint(redis, "*2\r\n$4\r\nINCR\r\n$6\r\norders\r\n")
	if reply, _ := bufio.NewReader(redis).ReadString('\n'); reply != ":900\r\n" {
		t.Fatalf("INCR gave %q", reply)
	}

	const blocks = `route="POST /v1/sequences/{name}/blocks"`
	text := awaitLines(t, node,
		`requests_total{`+blocks+`,status="200"} 1`, `requests_total{`+blocks+`,status="409"} 1`, `request_duration_seconds_count{`+blocks+`} 2`,
		`requests_total{route="unknown",status="404"} 1`, `requests_total{route="redis INCR",status="200"} 1`,
		`ids_issued_total{kind="sequences"} 900`, `ids_issued_total{kind="codespaces"} 3`, `ids_burned_total{kind="sequences"} 0`,
		`generator_used_ratio{kind="sequences",name="orders"} 0.9`, `snowflake_free_workers{name="posts"} 7`, `snowflake_time_left_seconds{name="posts"} [1-9].*e\+09`,
		`has_leader 1`, `leader_changes_total [1-9]\d*`, `failures_to_spare 1`, `lag_entries 0`, `clock_skew_seconds -?0.*`, `fsync_duration_seconds_count [1-9]\d*`,
		`format 3`, `max_format 3`, `limit_used_ratio{limit="max-generators"} 3e-05`, `limit_used_ratio{limit="max-ledger-rows"} 0`,
		`archive_enabled 1`, `archive_refusing 0`, `archive_away 0`, `archive_record_age_seconds \d+(\.\d+)?`,
		`archive_backup_age_seconds \d+(\.\d+)?`, `archive_horizon_seconds{kind="codespaces",name="links"} [1-9].*`,
	)
	if strings.Contains(text, "secret") {
		t.Error("a path has become a label")
	}
	if problems, err := promlint.New(strings.NewReader(text)).Lint(); err != nil || len(problems) > 0 {
		t.Errorf("%v %v", problems, err)
	}

	c.Stop(1)
	awaitLines(t, node, `failures_to_spare 0`, `member_up{member="n2"} 0`, `member_up{member="n3"} 1`)
	c.Stop(2)
	awaitLines(t, node, `failures_to_spare -1`, `has_leader 0`, `is_leader 0`)
}

func TestTheManualHasEveryMetricAndTheAlertsNoOther(t *testing.T) {
	t.Parallel()
	c := servertest.Start(t, 1, servertest.Secure(t), withEverything(t))
	api := c.Client()
	testkit.Must(api.CreateSequence(t.Context(), "orders", client.SequenceConfig{}))(t)
	testkit.Must(api.CreateSnowflake(t.Context(), "posts", client.SnowflakeConfig{}))(t)
	scraper := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true}}
	manual, alerts := testkit.Must(os.ReadFile("../../../docs/reference.md"))(t), testkit.Must(os.ReadFile("../../../packaging/alerts.yml"))(t)

	testkit.Eventually(t, func() error { // some metrics need a while of traffic
		_, err := api.Block(t.Context(), "orders", client.BlockRequest{})
		request := testkit.Must(testkit.NewRequest(t.Context(), c.URLs()[0], "GET /metrics", "Authorization: Bearer "+servertest.AdminToken))(t)
		response, scrapeErr := scraper.Do(request)
		if scrapeErr != nil {
			return scrapeErr
		}
		defer response.Body.Close()
		scrape := string(testkit.Must(io.ReadAll(response.Body))(t))
		for _, name := range regexp.MustCompile(`ticketd_[a-z_]+`).FindAllString(string(manual)+string(alerts), -1) {
			if !strings.Contains(scrape, "# TYPE "+strings.TrimSuffix(name, "_bucket")+" ") {
				err = errors.Join(err, fmt.Errorf("there is no metric %s", name))
			}
		}
		for _, match := range regexp.MustCompile(`# TYPE (ticketd_\w+)`).FindAllStringSubmatch(scrape, -1) {
			if !strings.Contains(string(manual), "`"+match[1]+"`") {
				t.Fatalf("the manual lacks %s", match[1])
			}
		}
		return err
	})
}

func TestTheAlertRules(t *testing.T) {
	t.Parallel()
	promtool := testkit.Tool(t, "promtool")
	for _, args := range []string{"check rules ../../../packaging/alerts.yml", "test rules ../../../packaging/alerts_test.yml"} {
		if out, err := exec.CommandContext(t.Context(), promtool, strings.Fields(args)...).CombinedOutput(); err != nil {
			t.Errorf("promtool %s: %v\n%s", args, err, out)
		}
	}
}
