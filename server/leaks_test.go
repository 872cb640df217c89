package server_test

import (
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/ticketd/ticketd/internal/testkit"
	"github.com/ticketd/ticketd/server"
	"github.com/ticketd/ticketd/server/servertest"
)

// expect sends a request with a token, and checks the reply's status and a text in its body.
func expect(t *testing.T, url, token, request string, status int, text string) string {
	t.Helper()
	reply := testkit.Send(t, url, request, "Authorization: Bearer "+token)
	if reply.Status != status || !strings.Contains(reply.Body, text) {
		t.Errorf("%s: got %d %.300s, want %d with %s", request, reply.Status, reply.Body, status, text)
	}
	return reply.Body
}

func lacks(body, text string) error {
	if !strings.Contains(body, text) {
		return errors.New(body + " lacks " + text)
	}
	return nil
}

func withArchive(dir string) func(*server.Config) {
	return func(config *server.Config) { config.Cluster.Archive.URL = dir }
}

func TestAClusterThatWasRolledBackAnswersOnlyForItsStatus(t *testing.T) {
	t.Parallel()
	c := servertest.Start(t, 1, servertest.Secure(t), withArchive(t.TempDir()))
	url, dataDir, old := c.URLs()[0], c.Config(0).Cluster.DataDir, t.TempDir()
	asAdmin(t, url, "PUT /v1/sequences/invoices partitioned=true&ledger=true")
	asAdmin(t, url, "PUT /v1/codespaces/links")
	revoked := asAdmin(t, url, "PUT /v1/tokens/former role=admin")
	c.Stop(0)
	copyTree(t, dataDir, old)
	c.Restart(0)
	asAdmin(t, url, "DELETE /v1/tokens/former")
	asAdmin(t, url, "PUT /v1/sequences/later")
	asAdmin(t, url, "POST /v1/sequences/later/blocks")
	c.Stop(0)
	copyTree(t, old, dataDir)
	c.Launch(0)

	// Until it has asked the archive, it refuses for the reason in the next test.
	testkit.Eventually(t, func() error {
		return lacks(testkit.Send(t, url, "GET /v1/archive", "Authorization: Bearer "+servertest.AdminToken).Body, `"rolled_back"`)
	})
	expectOnlyStatus(t, url, revoked, "rolled back")
}

func TestAClusterThatCannotCheckItsDisksAnswersOnlyForItsStatus(t *testing.T) {
	t.Parallel()
	archive := filepath.Join(t.TempDir(), "archive")
	if err := os.Mkdir(archive, 0o700); err != nil {
		t.Fatal(err)
	}
	c := servertest.Start(t, 1, servertest.Secure(t), withArchive(archive))
	url := c.URLs()[0]
	asAdmin(t, url, "PUT /v1/sequences/invoices partitioned=true&ledger=true")
	asAdmin(t, url, "PUT /v1/sequences/orders")
	asAdmin(t, url, "POST /v1/sequences/orders/blocks")
	asAdmin(t, url, "PUT /v1/codespaces/links")
	token := asAdmin(t, url, "PUT /v1/tokens/ops role=admin")
	c.Stop(0)
	copyTree(t, t.TempDir(), archive) // as if it were not mounted
	c.Launch(0)

	expectOnlyStatus(t, url, token, "has restarted")
	asAdmin(t, url, "DELETE /v1/archive?force=true")
	expect(t, url, token, "GET /v1/sequences/invoices", http.StatusOK, "")
}

// expectOnlyStatus sends its requests together, since each may wait some seconds for the archive.
func expectOnlyStatus(t *testing.T, url, replicatedToken, why string) {
	var requests sync.WaitGroup
	for _, request := range []string{
		"GET /v1/sequences/invoices", "GET /v1/sequences", "GET /v1/sequences?sort=fullest", "GET /v1/sequences/invoices/ledger",
		"GET /v1/sequences/invoices/partitions", "GET /v1/sequences/invoices/key", "GET /v1/codespaces/links/codes/abc",
		"GET /v1/tokens", "GET /v1/backup",
	} {
		requests.Go(func() { expect(t, url, servertest.AdminToken, request, http.StatusServiceUnavailable, why) })
	}
	for _, request := range []string{"GET /v1/backup", "GET /v1/status"} {
		requests.Go(func() { expect(t, url, replicatedToken, request, http.StatusServiceUnavailable, why) })
	}
	requests.Wait()
	expect(t, url, servertest.AdminToken, "GET /v1/status", http.StatusOK, `"role":"leader"`)
}

// copyTree replaces the directory to with a copy of from.
func copyTree(t *testing.T, from, to string) {
	if err := errors.Join(os.RemoveAll(to), os.CopyFS(to, os.DirFS(from))); err != nil {
		t.Fatal(err)
	}
}

func TestAPrefixReachesANameOnlyUpToASeparator(t *testing.T) {
	t.Parallel()
	url := servertest.Start(t, 1, servertest.Secure(t)).URLs()[0]
	own := []string{"tenant1", "tenant1-a", "tenant1.a", "tenant1.b", "tenant1:a", "tenant1_a"}
	others := []string{"tenant", "tenant10.invoices", "tenant1A", "tenant1a"}
	for _, name := range slices.Concat(own, others) {
		asAdmin(t, url, "PUT /v1/sequences/"+name)
	}
	token := asAdmin(t, url, "PUT /v1/tokens/t role=admin&prefix=tenant1")
	for _, name := range own {
		expect(t, url, token, "GET /v1/sequences/"+name, http.StatusOK, "")
	}
	for _, name := range others {
		expect(t, url, token, "GET /v1/sequences/"+name, http.StatusForbidden, "reaches only")
	}
	expect(t, url, token, "PUT /v1/sequences/tenant1.r partitioned=true&redis_prefix=tenant10:", http.StatusForbidden, "redis_prefix")

	for query, want := range map[string][]string{
		"limit=1": own, "limit=2": own, "limit=3": own, "prefix=ten": own, "sort=fullest&limit=2": own,
		"prefix=tenant1.": {"tenant1.a", "tenant1.b"}, "prefix=tenant10": nil, "prefix=tenant10&sort=fullest": nil,
	} {
		var listed []string
		for page, more := "", true; more; more = page != "" {
			var reply struct {
				Sequences []struct{ Name string }
				NextPage  string `json:"next_page"`
			}
			body := expect(t, url, token, "GET /v1/sequences?"+query+"&page="+page, http.StatusOK, "")
			if err := json.Unmarshal([]byte(body), &reply); err != nil {
				t.Fatal(err)
			}
			for _, sequence := range reply.Sequences {
				listed = append(listed, sequence.Name)
			}
			page = reply.NextPage
		}
		if !slices.Equal(listed, want) {
			t.Errorf("%s lists %v, want %v", query, listed, want)
		}
	}
}

func TestAMonitorLearnsNothingOfAPartition(t *testing.T) {
	t.Parallel()
	url := servertest.Start(t, 1, servertest.Secure(t)).URLs()[0]
	asAdmin(t, url, "PUT /v1/sequences/invoices partitioned=true&ledger=true")
	token := asAdmin(t, url, "PUT /v1/tokens/prometheus role=monitor")
	expect(t, url, token, "GET /v1/sequences/invoices", http.StatusOK, "")
	for _, rest := range []string{"/ledger", "/partitions", "?partition=acme"} {
		expect(t, url, token, "GET /v1/sequences/invoices"+rest, http.StatusForbidden, "issue or admin")
	}
}

func TestANodeThatHasLostItsLeaderStopsDecrypting(t *testing.T) {
	t.Parallel()
	c := servertest.Start(t, 3, servertest.Secure(t))
	alone := (c.Leader() + 1) % 3
	url := c.URLs()[alone]
	asAdmin(t, url, "PUT /v1/sequences/orders")
	asAdmin(t, url, "POST /v1/sequences/orders/blocks") // from now on its key cannot change
	token := asAdmin(t, url, "PUT /v1/tokens/shop role=issue")
	asAdmin(t, url, "GET /v1/definitions") // for which the node catches up
	var sealed struct {
		PublicIDs []string `json:"public_ids"`
	}
	if err := json.Unmarshal([]byte(expect(t, url, token, "POST /v1/sequences/orders/encrypt ids=7", http.StatusOK, "")),
		&sealed); err != nil {
		t.Fatal(err)
	}
	decrypt := "POST /v1/sequences/orders/decrypt public_ids=" + sealed.PublicIDs[0]
	c.Stop((alone + 1) % 3)
	c.Stop((alone + 2) % 3)
	testkit.Eventually(t, func() error {
		return lacks(testkit.Send(t, url, decrypt, "Authorization: Bearer "+token).Body, "only the leader can vouch")
	})
	expect(t, url, servertest.AdminToken, decrypt, http.StatusOK, `"7"`) // no leader can revoke this one
}

func TestATenantIsNotToldWhereTheArchiveIs(t *testing.T) {
	t.Parallel()
	archive := t.TempDir()
	url := servertest.Start(t, 1, servertest.Secure(t), withArchive(archive)).URLs()[0]
	tenant := asAdmin(t, url, "PUT /v1/tokens/shop role=monitor&prefix=shop.")
	asAdmin(t, url, "PUT /v1/sequences/orders")
	asAdmin(t, url, "POST /v1/sequences/orders/blocks")
	moved := filepath.Join(t.TempDir(), "moved")
	if err := os.Rename(archive, moved); err != nil {
		t.Fatal(err)
	}
	testkit.Send(t, url, "PUT /v1/sequences/another", "Authorization: Bearer "+servertest.AdminToken) // it calls for a record
	testkit.Eventually(t, func() error {
		return lacks(expect(t, url, servertest.AdminToken, "GET /v1/nodes", http.StatusOK, ""), archive)
	})
	if body := expect(t, url, tenant, "GET /v1/nodes", http.StatusOK, `"leader"`); strings.Contains(body, archive) {
		t.Errorf("a tenant was told: %s", body)
	}
}
