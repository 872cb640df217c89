package e2e

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/ticketd/ticketd/cluster/restore"
	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/clusterkey"
	"github.com/ticketd/ticketd/internal/testkit"
	"github.com/ticketd/ticketd/server/servertest"
)

// A fixture is a data directory, a backup of the same state, and what the node
// answered; from format 3 on, also an archive with a journal. Every later release must
// open them whole, so none is ever changed or removed. When a format changes, add one:
//
//	go test ./e2e -run TestMakeAFixture -fixture testdata/format4
const firstFixture = "testdata/format1"

var newFixture = flag.String("fixture", "", "make a fixture in this new directory")

// An exchange is a request that changes nothing, and its reply.
type exchange struct {
	Request string         `json:"request"`
	Key     string         `json:"key,omitempty"`
	Token   string         `json:"token,omitempty"` // the admin's if empty
	Reply   map[string]any `json:"reply"`
}

func (p *process) exchange(e exchange) (reply map[string]any) {
	p.t.Helper()
	headers := []string{"Authorization: Bearer " + cmp.Or(e.Token, servertest.AdminToken)}
	if e.Key != "" {
		headers = append(headers, "Idempotency-Key: "+e.Key)
	}
	if err := testkit.Send(p.t, p.url, e.Request, headers...).Decode(&reply); err != nil {
		p.t.Fatalf("%s: %v", e.Request, err)
	}
	return reply
}

// holds reports whether got has all of want. A later release may add fields.
func holds(got, want any) bool {
	switch want := want.(type) {
	case map[string]any:
		got, _ := got.(map[string]any)
		for name, value := range want {
			if !holds(got[name], value) {
				return false
			}
		}
		return true
	case []any:
		got, _ := got.([]any)
		return slices.EqualFunc(got, want, holds)
	default:
		return reflect.DeepEqual(got, want)
	}
}

func TestEveryFixtureOpensWhole(t *testing.T) {
	t.Parallel()
	fixtures := testkit.Must(filepath.Glob("testdata/format*"))(t)
	if len(fixtures) != int(fsm.NewestFormat) {
		t.Fatalf("the fixtures are %v", fixtures)
	}
	for _, fixture := range fixtures {
		p := copyOfFixture(t, fixture, "--admin-token-file", testkit.SecretFile(t, servertest.AdminToken))
		backup := filepath.Join(fixture, "ticketd.backup")
		if format := checkStates(t, p.dir, backup); fixture != fmt.Sprint("testdata/format", format) {
			t.Errorf("%s is in format %d", fixture, format)
		}

		p.startAndRepeat(filepath.Join(fixture, "exchanges.json"))
		// A drill leaves no receipt beside the fixture.
		ticketd(t, "backup", "restore", backup, "--data-dir", t.TempDir(), "--name", "n1", "--skip", "1", "--force", "--drill")
	}
}

func TestEveryArchiveWithAJournalIsRestoredWhole(t *testing.T) {
	t.Parallel()
	archives := testkit.Must(filepath.Glob("testdata/format*/archive"))(t)
	if len(archives) != int(fsm.NewestFormat)-2 {
		t.Fatalf("the archives are %v", archives)
	}
	for _, saved := range archives {
		archive := t.TempDir()
		testkit.Must(0, os.CopyFS(archive, os.DirFS(saved)))(t)
		p := newProcess(t, "n1", "--archive", archive, "--admin-token-file", testkit.SecretFile(t, servertest.AdminToken))
		ticketd(t, "archive", "restore", archive, "--data-dir", p.dir)
		p.startAndRepeat(saved + ".json")
	}
}

// startAndRepeat checks that a node gives the replies that a file has.
func (p *process) startAndRepeat(file string) {
	var exchanges []exchange
	testkit.Must(0, json.Unmarshal(testkit.Must(os.ReadFile(file))(p.t), &exchanges))(p.t)
	p.start()
	waitReady(p)
	for _, e := range exchanges {
		if got := p.exchange(e); !holds(got, e.Reply) {
			p.t.Errorf("%s gives\n%v, and in %s\n%v", e.Request, got, file, e.Reply)
		}
	}
}

// checkStates checks that the backup holds what the directory does, and the
// leases, which no running node would show since they have long run out.
func checkStates(t *testing.T, dir, backup string) fsm.Format {
	node := testkit.Must(restore.ReadDataDir(dir))(t)
	saved := testkit.Must(restore.ReadBackup(bytes.NewReader(testkit.Must(os.ReadFile(backup))(t))))(t)
	want, _ := node.State.Snapshot()
	if got, _ := saved.State.Snapshot(); !bytes.Equal(got, want) || saved.ClusterID != node.ClusterID {
		t.Errorf("%s differs from its data directory", backup)
	}
	usages, _ := saved.State.Usages(saved.SavedMS)
	leased := slices.DeleteFunc(usages, func(u fsm.Usage) bool { return u.Workers-u.FreeWorkers != 2 })
	if len(leased) != 2 {
		t.Errorf("in %s, these have two leases: %+v", backup, leased)
	}
	return saved.State.Format()
}

// populate sends every kind of command, and returns requests that show the result.
func (p *process) populate(prefix string) (checks []exchange) {
	send := func(request string, args ...any) map[string]any {
		return p.exchange(exchange{Request: fmt.Sprintf(strings.ReplaceAll(request, "@", prefix), args...)})
	}
	check := func(request string, args ...any) {
		checks = append(checks, exchange{Request: fmt.Sprintf(strings.ReplaceAll(request, "@", prefix), args...)})
	}
	keyed := func(request string) {
		check(request)
		checks[len(checks)-1].Key = fmt.Sprint("key ", len(checks))
		p.exchange(checks[len(checks)-1])
	}

	send(`PUT /v1/sequences/@orders {"start": "9007199254740993", "step": 2, "max_block": 5000, "keep_keys": 50}`)
	keyed("POST /v1/sequences/@orders/blocks?size=7")
	send("POST /v1/sequences/@orders/ids")
	send("POST /v1/sequences/@orders/advance?past=9007199300000000")
	check("GET /v1/sequences/@orders")
	check(`POST /v1/sequences/@orders/encrypt {"ids": ["42"]}`)
	send("PUT /v1/sequences/@messages?partitioned=true")
	keyed("POST /v1/sequences/@messages/blocks?partition=chat-1")
	send("POST /v1/sequences/@messages/blocks?partition=chat-2&size=9")
	check("GET /v1/sequences/@messages?partition=chat-2")
	send(`PUT /v1/sequences/@invoices {"start": 5, "partitioned": true, "ledger": true, "format": "INV-{partition}-{id:6}{luhn}"}`)
	keyed("POST /v1/sequences/@invoices/blocks?partition=2026")
	send("POST /v1/sequences/@invoices/advance?partition=2026&past=9")
	check("GET /v1/sequences/@invoices/ledger")
	send(`PUT /v1/sequences/@bills {"partitioned": true, "ledger": true, "hidden_parts": 1, "format": "{partition}{id:4}{check:gs1}"}`)
	for _, year := range []string{"2025", "2026", "2027"} {
		keyed("POST /v1/sequences/@bills/blocks?partition=acme:" + year)
	}
	checks = slices.Delete(checks, len(checks)-3, len(checks)-2) // it is about to be forgotten
	send("POST /v1/sequences/@bills/close?prefix=acme:2025")
	send("POST /v1/sequences/@bills/close?prefix=acme:2026")
	send("POST /v1/sequences/@bills/forget?prefix=acme:2025")
	check("GET /v1/sequences/@bills/ledger?prefix=acme:")
	check("GET /v1/sequences/@bills")
	send("PUT /v1/sequences/@reserved")
	for range 300 {
		send("POST /v1/sequences/@reserved/blocks")
	}
	send("PUT /v1/sequences/@retired")
	send("POST /v1/sequences/@retired/blocks")
	send("DELETE /v1/sequences/@retired")
	check("GET /v1/sequences/@retired")

	send(`PUT /v1/codespaces/@links {"reserved": ["api"], "blocked_words": ["spam"]}`)
	send(`PUT /v1/codespaces/@links {"reserved": ["api", "login"]}`)
	keyed("POST /v1/codespaces/@links/aliases?alias=launch")
	keyed(`POST /v1/codespaces/@links/aliases {"alias": "münchen.de"}`)
	send("POST /v1/codespaces/@links/imports x7KpQ2m\nsummer-sale\n")
	for _, code := range append(send("POST /v1/codespaces/@links/codes?count=3")["codes"].([]any), "api", "launch", "x7KpQ2m", "summer-sale", "unused") {
		check("GET /v1/codespaces/@links/codes/%s", code)
	}
	send("POST /v1/codespaces/@links/freeze")
	check("GET /v1/codespaces/@links")

	send(`PUT /v1/snowflakes/@posts {"layout": "twitter", "workers": "4-7", "max_ttl": "1h", "fields": {"datacenter": 1}}`)
	send("POST /v1/snowflakes/@posts/leases?ttl=1h")
	send("POST /v1/snowflakes/@posts/leases/%s/renew", send("POST /v1/snowflakes/@posts/leases?ttl=1h")["lease"])
	released := send("POST /v1/snowflakes/@posts/leases?ttl=1h")
	send("DELETE /v1/snowflakes/@posts/leases/%s?last_ms=%.0f", released["lease"], released["from_ms"])
	check("GET /v1/snowflakes/@posts")
	check("GET /v1/snowflakes/@posts/key")
	send("PUT /v1/snowflakes/@photos?layout=instagram")
	check("GET /v1/snowflakes/@photos/ids/%s", send(`POST /v1/snowflakes/@photos/ids {"fields": {"shard": 5}}`)["ids"].([]any)[0])

	check("GET /v1/sequences/@orders")
	checks[len(checks)-1].Token = send("PUT /v1/tokens/@shop?role=issue&prefix=@")["token"].(string)
	secrets := []string{clusterkey.Generate(), clusterkey.Generate()}
	send(`PUT /v1/tokens/@rotated {"role": "issue", "sha256": ["%x", "%x"]}`,
		sha256.Sum256([]byte(secrets[0])), sha256.Sum256([]byte(secrets[1])))
	for _, secret := range secrets {
		check("GET /v1/sequences/@invoices/ledger")
		checks[len(checks)-1].Token = secret
	}
	send("PUT /v1/tokens/@revoked?role=admin")
	send("DELETE /v1/tokens/@revoked")
	return checks
}

func TestMakeAFixture(t *testing.T) {
	if *newFixture == "" {
		t.Skip("-fixture names no directory")
	}
	p := newProcess(t, "n1", "--admin-token-file", testkit.SecretFile(t, servertest.AdminToken), "--snapshot-entries", "1")
	ticketd(t, "init", "--data-dir", p.dir, "--name", "n1")
	p.start()
	waitReady(p)
	exchanges := p.populate("snapshot.")
	index := p.exchange(exchange{Request: "GET /v1/status"})["applied_index"].(float64)
	testkit.Eventually(t, func() error {
		var term, reached float64
		for _, file := range testkit.Must(os.ReadDir(filepath.Join(p.dir, "snapshots")))(t) {
			if _, _ = fmt.Sscanf(file.Name(), "%g-%g-", &term, &reached); reached >= index && filepath.Ext(file.Name()) == "" {
				return nil
			}
		}
		p.exchange(exchange{Request: "PUT /v1/sequences/filler"})
		return errors.New("no snapshot holds it all")
	})
	testkit.Must(0, p.stop(syscall.SIGTERM))(t)

	p.args = p.args[:len(p.args)-2]
	p.start()
	waitReady(p)
	exchanges = append(append(exchanges, p.populate("log.")...), exchange{Request: "GET /v1/tokens"})
	for i, e := range exchanges {
		exchanges[i].Reply = p.exchange(e)
		delete(exchanges[i].Reply, "free_workers") // it changes with time
	}
	p.exchange(exchange{Request: "PUT /v1/sequences/last"})
	testkit.Must(0, os.MkdirAll(filepath.Dir(*newFixture), 0o750))(t)
	testkit.Must(0, os.Mkdir(*newFixture, 0o750))(t)
	ticketd(t, "backup", "save", filepath.Join(*newFixture, "ticketd.backup"), "--addr", p.url, "--token", servertest.AdminToken)
	_ = p.stop(syscall.SIGKILL)
	testkit.Must(0, os.CopyFS(filepath.Join(*newFixture, "data"), os.DirFS(p.dir)))(t)
	saveExchanges(t, "exchanges.json", exchanges)
	makeArchiveFixture(t)
}

func saveExchanges(t *testing.T, name string, exchanges []exchange) {
	text := append(testkit.Must(json.MarshalIndent(exchanges, "", "  "))(t), '\n')
	testkit.Must(0, os.WriteFile(filepath.Join(*newFixture, name), text, 0o600))(t)
}

// makeArchiveFixture keeps the exchanges that a restore must not change: repeats of journalled keys, ledgers and lookups.
func makeArchiveFixture(t *testing.T) {
	archive := t.TempDir()
	p := newProcess(t, "n1", "--archive", archive, "--admin-token-file", testkit.SecretFile(t, servertest.AdminToken))
	ticketd(t, "init", "--data-dir", p.dir, "--name", "n1", "--archive", archive)
	p.start()
	waitReady(p)
	lasting := regexp.MustCompile(`/ledger|/aliases|/codes/|blocks\?partition=|/encrypt|/key$`)
	exchanges := slices.DeleteFunc(p.populate("journal."), func(e exchange) bool { return !lasting.MatchString(e.Request) })
	for i, e := range exchanges {
		exchanges[i].Reply = p.exchange(e)
	}
	_ = p.stop(syscall.SIGKILL)
	testkit.Must(0, os.CopyFS(filepath.Join(*newFixture, "archive"), os.DirFS(archive)))(t)
	saveExchanges(t, "archive.json", exchanges)
}
