package service_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"mime/multipart"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/ticketd/ticketd/client"
	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/testkit"
	"github.com/ticketd/ticketd/server"
	"github.com/ticketd/ticketd/server/servertest"
)

// spaceUser uses one code space, with a client for each node.
type spaceUser struct {
	*testing.T
	space string
	urls  []string
	at    []*client.Client
}

func useSpace(t *testing.T, cluster *servertest.Cluster, config client.CodeSpaceConfig) *spaceUser {
	u := &spaceUser{T: t, space: strings.ReplaceAll(t.Name(), "/", "."), urls: cluster.URLs()}
	for _, url := range u.urls {
		c, err := client.New([]string{url})
		u.check(err)
		t.Cleanup(c.Close)
		u.at = append(u.at, c)
	}
	_, err := u.at[0].CreateCodeSpace(t.Context(), u.space, config)
	u.check(err)
	return u
}

func (u *spaceUser) check(err error) {
	u.Helper()
	if err != nil {
		u.Fatal(err)
	}
}

func (u *spaceUser) refused(err, want error, detail string) {
	u.Helper()
	if !errors.Is(err, want) || !strings.Contains(err.Error(), detail) {
		u.Errorf("got %v; want %v with %q", err, want, detail)
	}
}

func (u *spaceUser) draw(node, count int) ([]string, error) {
	return u.at[node].Codes(u.Context(), u.space, count)
}

func (u *spaceUser) claim(node int, alias string) error {
	_, err := u.at[node].ClaimAlias(u.Context(), u.space, client.AliasRequest{Alias: alias})
	return err
}

func (u *spaceUser) isUsed(code string) bool {
	u.Helper()
	status, err := u.at[0].LookUpCode(u.Context(), u.space, code)
	u.check(err)
	return status.Used
}

func (u *spaceUser) aliases() int64 {
	u.Helper()
	space, err := u.at[0].CodeSpace(u.Context(), u.space)
	u.check(err)
	return space.Aliases
}

func (u *spaceUser) load(file string, options client.ImportOptions) (client.ImportResult, error) {
	return u.at[0].ImportCodes(u.Context(), u.space, strings.NewReader(file), options)
}

// drain draws at one node until the space is empty.
func (u *spaceUser) drain(node, batch int) (all []string) {
	for {
		codes, err := u.draw(node, batch)
		switch all = append(all, codes...); {
		case errors.Is(err, client.ErrExhausted) && batch > 1:
			batch /= 2
		case err != nil:
			u.refused(err, client.ErrExhausted, "no codes left")
			return all
		}
	}
}

// post returns the reply's status, its Idempotent-Replayed header and its body.
func (u *spaceUser) post(node int, route, body string, headers ...string) string {
	u.Helper()
	reply := testkit.Send(u.T, u.urls[node], "POST /v1/codespaces/"+u.space+route+" "+body, headers...)
	return fmt.Sprint(reply.Status, " ", reply.Header.Get("Idempotent-Replayed"), " ", strings.TrimSpace(reply.Body))
}

func (u *spaceUser) distinct(codes []string, want int) {
	u.Helper()
	slices.Sort(codes)
	if got := len(codes); got != want || len(slices.Compact(codes)) != got {
		u.Errorf("got %d codes; want %d, all different", got, want)
	}
}

func numberedCodes(count int) string {
	var file strings.Builder
	for i := range count {
		fmt.Fprintf(&file, "old-%d\n", i)
	}
	return file.String()
}

func TestCodeSpaces(t *testing.T) {
	cluster := servertest.Start(t, 3)
	for _, c := range []struct {
		name   string
		config client.CodeSpaceConfig
		test   func(*spaceUser)
	}{
		{"race", client.CodeSpaceConfig{Alphabet: "base36", Length: 2}, aliasesRaceDrawsUntilEmpty},
		{"owner", client.CodeSpaceConfig{Alphabet: "crockford32"}, oneClaimWins},
		{"form", client.CodeSpaceConfig{Reserved: []string{"api"}}, aliasesFollowTheRule},
		{"class", client.CodeSpaceConfig{Characters: "SEXAVF", Length: 6}, filterSkips("SEXAVF", "FAVXES")},
		{"link", client.CodeSpaceConfig{Characters: "sh1tx", Length: 6}, filterSkips("xsh1tx", "xsh1xx")},
		{"freeze", client.CodeSpaceConfig{}, freezeAndDeleteReachEveryNode},
		{"export", client.CodeSpaceConfig{}, spreadsheetExportsAreRead},
		{"bad", client.CodeSpaceConfig{}, badFilesChangeNothing},
		{"imported", client.CodeSpaceConfig{Alphabet: "digits", Length: 1}, importedCodesAreNotDrawn},
	} {
		t.Run(c.name, func(t *testing.T) { c.test(useSpace(t, cluster, c.config)) })
	}
}

func aliasesRaceDrawsUntilEmpty(u *spaceUser) {
	var got [4][]string
	var users sync.WaitGroup
	for node := range 3 {
		users.Go(func() { got[node] = u.drain(node, 32) })
	}
	for i := 10; i < 60; i++ {
		if err := u.claim(i%3, fmt.Sprint(i)); err == nil {
			got[3] = append(got[3], fmt.Sprint(i))
		} else {
			u.refused(err, client.ErrAliasTaken, "")
		}
	}
	users.Wait()
	u.distinct(slices.Concat(got[:]...), 36*36)
}

func oneClaimWins(u *spaceUser) {
	var winners atomic.Int64
	var users sync.WaitGroup
	for i, spelling := range []string{"gold-1", "GOLD1", "g0ldl", "G-O-L-D-I", "gold1", "go1d1"} {
		users.Go(func() {
			if err := u.claim(i%3, spelling); err == nil {
				winners.Add(1)
			} else {
				u.refused(err, client.ErrAliasTaken, "")
			}
		})
	}
	if users.Wait(); winners.Load() != 1 {
		u.Errorf("%d claims won", winners.Load())
	}

	key := "Idempotency-Key: k"
	first, again := u.post(0, "/aliases", "alias=mine", key), u.post(1, "/aliases", "alias=mine", key)
	if body := `{"alias":"mine","canonical":"M1NE"}`; first != "201  "+body || again != "201 true "+body {
		u.Errorf("a claim gave %s, and its retry %s", first, again)
	}
	codes, err := u.draw(0, 1)
	u.check(err)
	u.refused(u.claim(2, strings.ToLower(codes[0])), client.ErrAliasTaken, "")
}

func aliasesFollowTheRule(u *spaceUser) {
	for _, alias := range []string{"a?b", "a/b", "..", "🎉", "a b", " a", "", strings.Repeat("a", 65)} {
		u.refused(u.claim(0, alias), client.ErrInvalid, "1 to 64 letters and digits of any script")
	}
	u.refused(u.claim(1, "api"), client.ErrAliasTaken, "")
	u.check(u.claim(1, "api-tester"))
	u.check(u.claim(1, "köln.v2~"))
	u.refused(u.claim(2, "ko\u0308ln.v2~"), client.ErrAliasTaken, "")
	u.check(u.claim(2, "SEXAVF")) // the filter is for generated codes
}

func filterSkips(rude, harmless string) func(*spaceUser) {
	return func(u *spaceUser) {
		if codes := u.drain(0, 8192); slices.Contains(codes, rude) || !slices.Contains(codes, harmless) {
			u.Errorf("the whole space should have %s and not %s", harmless, rude)
		}
	}
}

func freezeAndDeleteReachEveryNode(u *spaceUser) {
	ctx := u.Context()
	everyNode := func(want error) {
		u.Helper()
		for node := range u.at {
			// A node that lags by over half a second learns of it after the reply.
			testkit.Eventually(u, func() error {
				if _, err := u.draw(node, 1); !errors.Is(err, want) {
					return fmt.Errorf("node %d does not answer %v", node, want) //nolint:errorlint // want is no cause
				}
				return nil
			})
		}
	}
	everyNode(nil)
	_, err := u.at[0].FreezeCodeSpace(ctx, u.space)
	u.check(err)
	everyNode(client.ErrFrozen)
	u.refused(u.claim(1, "launch"), client.ErrFrozen, "resume")
	_, err = u.load("launch", client.ImportOptions{})
	u.check(err)
	_, err = u.at[1].ResumeCodeSpace(ctx, u.space)
	u.check(err)
	everyNode(nil)

	u.check(u.at[2].DeleteCodeSpace(ctx, u.space))
	everyNode(client.ErrRetired)
	if !u.isUsed("launch") {
		u.Error("a retired space forgot an alias")
	}
}

func spreadsheetExportsAreRead(u *spaceUser) {
	const export = "All links;;\r\n\r\n\"id\";\"slug\";\"title\"\r\n1;\"abc\";\"One; two\"\r\n;;\r\n2;007;Café\r\nTotal;;2\r\n"
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(export)
	result, err := u.load(utf16, client.ImportOptions{Column: "slug"})
	u.check(err)
	if result.Claimed != 2 || result.Skipped != 1 || result.PassedOver != 1 || result.HeaderLine != 3 || !u.isUsed("abc") || !u.isUsed("007") || u.isUsed("slug") {
		u.Errorf("got %+v", result)
	}

	var form bytes.Buffer
	writer := multipart.NewWriter(&form)
	part, _ := writer.CreateFormFile("file", "export.csv")
	fmt.Fprint(part, "\ufeff"+export)
	writer.Close()
	got := u.post(1, "/imports?column=slug", form.String(), "Content-Type: "+writer.FormDataContentType())
	if want := `200  {"claimed":0,"already_used":2,"skipped":1,"rows":[{"line":1,"code":"All links;;","result":"passed_over",`; !strings.HasPrefix(got, want) {
		u.Errorf("the same rows in a form gave %s", got)
	}

	// Without any one of these options, the file is refused.
	result, err = u.load("1|/one|\"Cups, mugs, jugs\n2|/two|Pens, inks, nibs\"\n", client.ImportOptions{Column: "2", Separator: "|", Quotes: new(false), FromURLs: true})
	if err != nil || result.Claimed != 2 || !u.isUsed("one") || !u.isUsed("two") {
		u.Errorf("with separator, quotes and from_urls: %+v, %v", result, err)
	}
	// curl users type the semicolon as it is.
	if got := u.post(1, "/imports?column=2&separator=;", "1;three;a,b\n"); !strings.HasPrefix(got, `200  {"claimed":1,`) || !u.isUsed("three") {
		u.Errorf("separator=; gave %s", got)
	}
}

func badFilesChangeNothing(u *spaceUser) {
	lastIsBad := numberedCodes(2500) + "a/b\n"
	for _, c := range []struct{ file, column, detail string }{
		{lastIsBad, "", "line 2501"},
		{"id,slug\n1,abc\n", "", "give column"},
		{"id,slug\n1,abc\n", "code", "no header"},
		{"id,slug\n1,\n2,\n", "slug", "empty in every row"},
		{"id,slug\n1,abc\n2;def\n", "slug", "line 3"},
		{"", "", "the file is empty"},
	} {
		_, err := u.load(c.file, client.ImportOptions{Column: c.column})
		u.refused(err, client.ErrInvalid, c.detail)
	}

	// An upload that breaks off may end in half a code.
	conn, err := net.Dial("tcp", strings.TrimPrefix(u.urls[0], "http://"))
	u.check(err)
	defer conn.Close()
	fmt.Fprintf(conn, "POST /v1/codespaces/%s/imports HTTP/1.1\r\nHost: localhost\r\nContent-Length: 100\r\n\r\nabc\nde", u.space)
	u.check(conn.(*net.TCPConn).CloseWrite())
	if reply, _ := io.ReadAll(conn); !bytes.Contains(reply, []byte("did not arrive whole")) || u.aliases() != 0 {
		u.Fatalf("%d codes were claimed; the last reply: %s", u.aliases(), reply)
	}

	result, err := u.load(lastIsBad, client.ImportOptions{SkipInvalid: true})
	if err != nil || result.Claimed != 2500 || result.Skipped != 1 || result.Rows[0].Line != 2501 {
		u.Errorf("with skip_invalid: %+v, %v", result, err)
	}
}

func importedCodesAreNotDrawn(u *spaceUser) {
	_, err := u.load("0\n1\n2\n3\n5\n6\n7\n8\n9\n", client.ImportOptions{})
	u.check(err)
	_, err = u.draw(1, 2)
	u.refused(err, client.ErrExhausted, "has 1 codes left")
	if codes := u.drain(2, 1); !slices.Equal(codes, []string{"4"}) {
		u.Errorf("got %q", codes)
	}
}

func TestAnImportThatCannotFitClaimsNothing(t *testing.T) {
	cluster := servertest.Start(t, 1, func(c *server.Config) { c.Cluster.Limits = fsm.DefaultLimits(); c.Cluster.Limits.Aliases = 5000 })
	u := useSpace(t, cluster, client.CodeSpaceConfig{})
	_, err := u.load(numberedCodes(5001), client.ImportOptions{})
	u.refused(err, client.ErrLimitReached, "Nothing was claimed: raise --max-aliases")
	if u.aliases() != 0 {
		t.Fatalf("%d codes were claimed", u.aliases())
	}

	// Codes that are used or repeated need no room, so an import that was cut off is finished by the next.
	_, err = u.load(numberedCodes(3000), client.ImportOptions{})
	u.check(err)
	for _, dryRun := range []bool{true, false} {
		result, err := u.load(strings.Repeat(numberedCodes(4000), 3), client.ImportOptions{DryRun: dryRun})
		if err != nil || result.Claimed != 1000 || result.AlreadyUsed != 11_000 || len(result.Rows) != 100 {
			t.Errorf("dry run %t: claimed %d and found %d used: %v", dryRun, result.Claimed, result.AlreadyUsed, err)
		}
	}
	if u.aliases() != 4000 {
		t.Errorf("%d codes were claimed", u.aliases())
	}
}

// Without the scramble a range is 3,906 codes wide, so one forgotten pick would soon come again.
func TestCodesOutliveRestartsAndAreServedWithoutAQuorum(t *testing.T) {
	cluster := servertest.Start(t, 3)
	u := useSpace(t, cluster, client.CodeSpaceConfig{Alphabet: "digits", Length: 6, Scramble: new(false)})
	var all []string
	draw := func(node, count int) {
		t.Helper()
		codes, err := u.draw(node, count)
		u.check(err)
		all = append(all, codes...)
	}
	u.check(u.claim(0, "launch"))
	for node := range 3 {
		draw(node, 2000)
	}
	cluster.Stop(1)
	cluster.Stop(2)
	draw(0, 5)
	cluster.Stop(0)
	for node := range 3 {
		cluster.Launch(node)
	}
	for node := range 3 {
		cluster.WaitReady(node)
		draw(node, 2000)
	}
	u.distinct(all, 12_005)
	u.refused(u.claim(1, "launch"), client.ErrAliasTaken, "")
}
