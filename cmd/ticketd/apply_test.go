package main

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/ticketd/ticketd/client"
	"github.com/ticketd/ticketd/cmd/ticketd/internal/deffile"
	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/clusterkey"
	"github.com/ticketd/ticketd/internal/testkit"
	"github.com/ticketd/ticketd/server"
	"github.com/ticketd/ticketd/server/servertest"
)

// A terminal runs commands against one cluster, with one token.
type terminal struct {
	t           *testing.T
	addr, token string
}

func newTerminal(t *testing.T, options ...servertest.Option) terminal {
	cluster := servertest.Start(t, 1, append(options, servertest.Secure(t))...)
	return terminal{t, cluster.URLs()[0], servertest.AdminToken}
}

func (term terminal) as(token string) terminal {
	term.token = token
	return term
}

// expect runs a command on some input, and checks its exit code and a part of what it prints.
func (term terminal) expect(command, input string, code int, part string) string {
	term.t.Helper()
	var out strings.Builder
	args := append(strings.Fields(command), "--addr", term.addr, "--token", term.token)
	got := run(term.t.Context(), args, strings.NewReader(input), &out, &out)
	if got != code || !strings.Contains(out.String(), part) {
		term.t.Fatalf("%s ended with %d, and printed\n%s\nwant %d and %q", command, got, &out, code, part)
	}
	return out.String()
}

func newSecret() (secret, hash string) {
	secret = clusterkey.Generate()
	return secret, fmt.Sprintf("%x", sha256.Sum256([]byte(secret)))
}

func TestOneFileAppliesToTwoClusters(t *testing.T) {
	shop, shopHash := newSecret()
	monitor, monitorHash := newSecret()
	file := fmt.Sprintf(`
sequences:
  shop.orders: {start: 5000, max: 2147483647}
codespaces:
  links: {length: 6, reserved: [admin, api]}
snowflakes:
  posts: {}
tokens:
  shop: {role: issue, prefix: shop., sha256: %s, expires: 9000-01-01, ids_per_hour: 1000}
  ci: {role: monitor, sha256: [%s]}
`, shopHash, monitorHash)
	staging, production := newTerminal(t), newTerminal(t)
	for _, term := range []terminal{staging, production} {
		term.expect("apply -f -", file, 0, "5 created, 0 changed")
		term.as(shop).expect("sequence block shop.orders", "", 0, "5000")
		term.expect("apply -f -", file, 0, "0 created, 0 changed, 5 unchanged")
		term.as(monitor).expect("apply -f - --check", file, 0, "5 unchanged")
	}
	staging.expect("export", "", 0, production.expect("export", "", 0, shopHash))

	// A token that a node has made is exported without its hash.
	staging.expect("token create made --role backup", "", 0, "tkd_")
	exported := staging.as(monitor).expect("export", "", 0, "  made:\n    role: backup\n  shop:")
	staging.expect("apply -f -", exported, 0, "0 created, 0 changed, 6 unchanged")
	staging.expect("apply -f -", "tokens: {made: {role: backup, ids_per_hour: 5}}", 0, "ids_per_hour: 0 -> 5")

	// A preview gives no more than the token has.
	staging.as(monitor).expect("apply -f -", "sequences: {new: {}}", 1, "role admin")
	staging.as(shop).expect("apply -f - --dry-run", file, 1, "line 5: codespaces/links: this token reaches only")
	staging.as(shop).expect("apply -f - --dry-run", file, 1, "line 9: tokens/shop: this needs a token with the role monitor")
	if got := staging.as(shop).expect("export", "", 0, ""); got != "sequences:\n  shop.orders:\n    start: 5000\n    max: 2147483647\n" {
		t.Errorf("a tenant exports\n%s", got)
	}
}

func TestAFileRotatesATokenAndNeverBringsOneBack(t *testing.T) {
	term := newTerminal(t)
	oldSecret, oldHash := newSecret()
	nextSecret, nextHash := newSecret()
	file := func(hashes ...string) string {
		return "tokens:\n  ci: {role: monitor, sha256: [" + strings.Join(hashes, ", ") + "]}"
	}
	term.expect("apply -f -", file(oldHash), 0, "1 created")
	term.expect("apply -f -", file(oldHash, nextHash), 0, "sha256: +"+nextHash)
	term.expect("apply -f - --check", file(nextHash, oldHash), 0, "1 unchanged")
	term.as(oldSecret).expect("export", "", 0, "ci:")
	term.as(nextSecret).expect("export", "", 0, "ci:")

	// A copy of the first request arrives late, with the revision that it had then.
	url := term.addr + "/v1/tokens/ci?role=monitor&sha256=" + oldHash
	late := testkit.Must(http.NewRequestWithContext(t.Context(), http.MethodPut, url, nil))(t)
	late.Header = http.Header{"Authorization": {"Bearer " + term.token}, "Ticketd-Revision": {"0"}}
	reply, err := http.DefaultClient.Do(late)
	if err != nil {
		t.Fatal(err)
	}
	defer reply.Body.Close()
	if body := testkit.Must(io.ReadAll(reply.Body))(t); !strings.Contains(string(body), `"outdated"`) {
		t.Errorf("a late copy got %s", body)
	}

	term.expect("apply -f -", file(nextHash), 0, "sha256: -"+oldHash)
	term.as(oldSecret).expect("export", "", 1, "not valid")
	term.expect("apply -f -", file(oldHash), 1, "never comes back")
	term.as(nextSecret).expect("export", "", 0, "ci:")

	term.expect("token revoke ci", "", 0, "Revoked")
	term.expect("apply -f -", file(nextHash), 1, "line 2: tokens/ci: sha256 "+nextHash[:8])
	term.as(nextSecret).expect("export", "", 1, "not valid")
}

func TestAPlanDoesNotBringBackWhatWasDeletedSince(t *testing.T) {
	term := newTerminal(t)
	term.expect("apply -f -", "sequences: {a: {}}\ntokens: {}", 0, "1 created")
	term.expect("token create made --role issue", "", 0, "tkd_")
	text := "sequences: {a: {max_block: 5}}\ntokens: {made: {role: issue, ids_per_hour: 5}}"
	file := testkit.Must(deffile.Read("f", strings.NewReader(text)))(t)
	api := testkit.Must(client.New([]string{term.addr}, client.WithToken(term.token)))(t)
	defer api.Close()
	plan := testkit.Must(api.Plan(t.Context(), file.Definitions))(t)

	term.expect("sequence delete a", "", 0, "")
	term.expect("token revoke made", "", 0, "")
	for i, code := range []string{"outdated", "not_found"} {
		err := api.Apply(t.Context(), file.Definitions[i], plan.Steps[i])
		if refusal, ok := errors.AsType[*client.Error](err); !ok || refusal.Code != code {
			t.Errorf("%v gave %v, want %s", plan.Steps[i].Subject, err, code)
		}
	}
	term.expect("export", "", 0, "{}\n")
}

func TestAFileIsCheckedAgainstTheQuotasAsAWhole(t *testing.T) {
	term := newTerminal(t, func(config *server.Config) {
		config.Cluster.Limits = fsm.DefaultLimits()
		config.Cluster.Limits.Generators = 2
	})
	term.expect("apply -f -", "sequences: {a: {}}", 0, "1 created")
	term.expect("apply -f -", "sequences:\n  b:\n  c:\n", 1, "line 3: sequences/c: the cluster holds its limit of 2 generators")
	term.expect("export", "", 0, "sequences:\n  a: {}\n")
	term.expect("sequence delete a", "", 0, "") // it never issued, so it gives up its place
	term.expect("apply -f -", "sequences:\n  b:\n  c:\n", 0, "2 created")
}

func TestAMonitorCannotProbeForCodesWithAFile(t *testing.T) {
	term := newTerminal(t)
	monitor, hash := newSecret()
	term.expect("apply -f -", "codespaces:\n  links: {}\ntokens:\n  ci: {role: monitor, sha256: "+hash+"}", 0, "2 created")
	code := strings.TrimSpace(term.expect("codespace next links", "", 0, ""))
	probe := fmt.Sprintf("codespaces:\n  links: {reserved: [%q]}", code)
	term.expect("apply -f - --dry-run", probe, 1, "already used")
	term.as(monitor).expect("apply -f - --dry-run", probe, 0, "1 to change")
}

func TestAFileIsCheckedAgainstTheClustersFormat(t *testing.T) {
	cluster := servertest.Start(t, 3, servertest.Secure(t), func(config *server.Config) { config.Cluster.MaxFormat = 2 })
	term := terminal{t, cluster.URLs()[0], servertest.AdminToken}
	_, hash := newSecret()
	file := "sequences: {a: {}}\ntokens: {ci: {role: monitor, sha256: " + hash + "}}"
	term.expect("apply -f -", file, 1, "line 2: tokens/ci: the cluster is at format 2")
	term.expect("apply -f -", "sequences: {a: {}}", 0, "1 created")
	term.expect("token create made --role issue", "", 0, "tkd_")
	term.expect("apply -f -", term.expect("export", "", 0, "made:"), 0, "0 created, 0 changed, 2 unchanged")
}

func TestManyDefinitionsAreAppliedListedAndExported(t *testing.T) {
	const count = 1100 // more than a page
	term := newTerminal(t)
	_, hash := newSecret()
	file := "sequences:\n"
	for i := range count {
		file += fmt.Sprintf("  s%04d:\n    start: %d\n", i, i+2)
	}
	file += "snowflakes:\n  posts: {}\ntokens:\n  ci:\n    role: monitor\n    sha256: [" + hash + "]\n"
	term.expect("apply -f -", file, 0, fmt.Sprint(count+2, " created"))
	term.expect("export", "", 0, file)
	for _, command := range []string{"export --json", "sequence list --json"} {
		out := term.expect(command, "", 0, "")
		if listed := len(regexp.MustCompile(`"s\d{4}"`).FindAllString(out, -1)); listed != count || !json.Valid([]byte(out)) {
			t.Errorf("%s lists %d of %d sequences", command, listed, count)
		}
	}
	if lines := strings.Count(term.expect("sequence list", "", 0, "s1099"), "\n"); lines != count+1 {
		t.Errorf("the list has %d lines, want a header and %d", lines, count)
	}
}

func TestAFileMayBeLargerThanAnyOtherBody(t *testing.T) {
	var file strings.Builder
	file.WriteString("sequences:\n")
	for i := range 6000 {
		fmt.Fprintf(&file, "  %0128d: {start: 5}\n", i)
	}
	newTerminal(t).expect("apply --dry-run -f -", file.String(), 0, "6000 to create")
}
