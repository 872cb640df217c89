package httpapi_test

import (
	"bufio"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/ticketd/ticketd/internal/testkit"
	"github.com/ticketd/ticketd/server"
	"github.com/ticketd/ticketd/server/internal/tlscert/certtest"
	"github.com/ticketd/ticketd/server/servertest"
)

// A wire is a connection on which a test writes HTTP by hand.
type wire struct {
	t *testing.T
	*net.TCPConn
	in *bufio.Reader
}

func dial(t *testing.T, url string) *wire {
	t.Helper()
	_, addr, _ := strings.Cut(url, "://")
	conn := testkit.Must(net.Dial("tcp", addr))(t)
	t.Cleanup(func() { conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(time.Minute))
	return &wire{t, conn.(*net.TCPConn), bufio.NewReader(conn)}
}

// head returns a request up to its body.
func head(request string, headers ...string) string {
	return strings.Join(append([]string{request + " HTTP/1.1", "Host: localhost"}, headers...), "\r\n") + "\r\n\r\n"
}

func (w *wire) send(text string) *wire {
	w.t.Helper()
	testkit.Must(io.WriteString(w, text))(w.t)
	return w
}

// expect reads a reply, which must have each of the texts in its headers or body.
func (w *wire) expect(status int, texts ...string) *wire {
	w.t.Helper()
	return w.expectTo(http.MethodPost, status, texts...)
}

func (w *wire) expectTo(method string, status int, texts ...string) *wire {
	w.t.Helper()
	reply, err := http.ReadResponse(w.in, &http.Request{Method: method})
	if err != nil {
		w.t.Fatal(err)
	}
	defer reply.Body.Close()
	var got strings.Builder
	_ = reply.Header.Write(&got)
	testkit.Must(io.Copy(&got, reply.Body))(w.t)
	for _, text := range append(texts, "") {
		if reply.StatusCode != status || !strings.Contains(got.String(), text) {
			w.t.Fatalf("got %d %.500s\nwant %d with %q", reply.StatusCode, &got, status, text)
		}
	}
	return w
}

func (w *wire) expectEnd() {
	w.t.Helper()
	if rest, err := io.ReadAll(w.in); len(rest) > 0 || errors.Is(err, os.ErrDeadlineExceeded) {
		w.t.Fatalf("got %q and %v, want the connection closed", rest, err)
	}
}

// startNode returns the URL of a node that has the sequence s and the code space c.
func startNode(t *testing.T) string {
	urls := servertest.Start(t, 1).URLs()
	play(t, urls, "PUT /v1/sequences/s\n201\nPUT /v1/codespaces/c\n201")
	return urls[0]
}

const (
	postBlock  = "POST /v1/sequences/s/blocks"
	postImport = "POST /v1/codespaces/c/imports"
	chunked    = "Transfer-Encoding: chunked"
	expect100  = "Expect: 100-continue"
)

func TestBodiesInChunksAndPipelines(t *testing.T) {
	t.Parallel()
	w := dial(t, startNode(t))
	w.send(head(postBlock, chunked)+"3\r\nsiz\r\n").send("3\r\ne=7\r\n0\r\n\r\n").expect(200, `"size":7`, "Date: ", "Cache-Control: no-store")
	w.send(head(postImport, chunked)+"4\r\nabc\n\r\n4\r\ndef\n\r\n0\r\n\r\n").expect(200, `"claimed":2`)
	w.send(head(postBlock, "Content-Length: 6") + "size=2" + head("GET /v1/backup") + head(postBlock+"?size=3"))
	w.expect(200, `"size":2`).expect(200, "ticketd.backup", "Content-Length: ").expect(200, `"size":3`)
	w.send(head(postBlock, "Content-Length: 100006")+strings.Repeat("&", 100000)+"size=4").expect(200, `"size":4`)

	// A body that nobody has read must not be taken for the next request.
	inner := head(postBlock + "?size=5")
	w.send(head("POST /nowhere", fmt.Sprint("Content-Length: ", len(inner))) + inner + head("GET /livez"))
	w.expect(404).expect(200, "ok\n")
}

func TestExpectIsAnsweredOnlyIfTheBodyIsWanted(t *testing.T) {
	t.Parallel()
	url := startNode(t)
	w := dial(t, url)
	w.send(head(postBlock, expect100, "Content-Length: 6")).expect(100).send("size=7").expect(200, `"first":"1"`, `"size":7`)
	w.send(head(postImport, expect100, chunked)).expect(100).send("4\r\nabc\n\r\n0\r\n\r\n").expect(200, `"claimed":1`)
	w.send(head("GET /metrics")).expect(200, `ticketd_requests_total{route="POST /v1/codespaces/{name}/imports",status="200"} 1`,
		`ticketd_request_duration_seconds_count{route="POST /v1/codespaces/{name}/imports"} 1`)

	dial(t, url).send(head(postBlock, expect100, "Content-Length: 2000000")).expect(413, "too_large").expectEnd()
	dial(t, url).send(head(postBlock, expect100, "Content-Length: 6", "Origin: http://elsewhere")).expect(403, "forbidden")
	dial(t, url).send(head("POST /v1/codespaces/none/imports", expect100, "Content-Length: 6")).expect(404, "not_found")
	dial(t, url).send(head(postBlock, "Expect: a-miracle")).expect(417)
}

func TestABodyThatIsCutShortChangesNothing(t *testing.T) {
	t.Parallel()
	url := startNode(t)
	for _, request := range []string{
		head(postBlock, "Content-Length: 8"),
		head(postBlock, "Content-Length: 8") + "size=1",
		head(postBlock, "Content-Length: 90000") + strings.Repeat("&", 20000),
		head(postBlock, chunked) + "6\r\nsize=1\r\n",
		head(postImport, "Content-Length: 90000") + strings.Repeat("abc\n", 5000),
		head(postImport, chunked) + "4\r\nabc\n\r\n",
	} {
		w := dial(t, url).send(request)
		_ = w.CloseWrite()
		w.expect(400, `"code":"invalid"`)
	}
	play(t, []string{url}, "GET /v1/sequences/s\n200 \"used\":\"0\"\nGET /v1/codespaces/c\n200 \"aliases\":0")
}

func TestARefusalReachesAClientThatIsStillSending(t *testing.T) {
	t.Parallel()
	url := startNode(t)
	body := strings.Repeat("&", 3<<20)
	for _, request := range []string{
		head(postBlock, fmt.Sprint("Content-Length: ", len(body))) + body,
		head(postBlock, chunked) + fmt.Sprintf("%x\r\n%s\r\n0\r\n\r\n", len(body), body),
	} {
		w := dial(t, url)
		go func() { _, _ = io.WriteString(w, request) }()
		w.expect(413, "too_large").expectEnd()
	}
}

func TestHEADHasNoBody(t *testing.T) {
	t.Parallel()
	w := dial(t, startNode(t))
	for _, path := range []string{"/", "/v1/backup", "/metrics", "/openapi.json", "/v1/sequences/s"} {
		w.send(head("HEAD "+path)).expectTo(http.MethodHead, 200, "Content-Type: ")
	}
	w.send(head("HEAD /livez")).expectTo(http.MethodHead, 200, "Content-Length: 3")
	w.send(head("GET /metrics", "Accept-Encoding: gzip")).expect(200, "Content-Encoding: gzip")
}

func TestPathsAreDecodedButNotCleaned(t *testing.T) {
	t.Parallel()
	w := dial(t, startNode(t))
	w.send(head("GET /v1/sequences/%73/")).expect(200, `"name":"s"`)
	w.send(head("GET http://localhost/v1/sequences/s")).expect(200, `"name":"s"`)
	w.send(head("GET //v1/sequences/s")).expect(200, `"name":"s"`)
	w.send(head("GET /v1//sequences/s")).expect(404, "no route")
	w.send(head("GET /v1/x/../sequences/s")).expect(404, "no route")
	w.send(head("GET /v1/sequences/s%2Fkey")).expect(400, "s/key")
	w.send(head("GET /v1/sequences/a+b")).expect(400, "a+b")
	w.send(head("GET /v1/sequences/s?a+b%26=1#c")).expect(400, `a b\u0026`)
	w.send(head("GET /v1/sequences/%zz")).expect(400)
}

func TestOddRequests(t *testing.T) {
	t.Parallel()
	url := startNode(t)
	dial(t, url).send(head("GET /livez", "Cookie: "+strings.Repeat("x", 16000))).expect(200)
	dial(t, url).send(head("GET /livez", "Cookie: "+strings.Repeat("x", 30000))).expect(431).expectEnd()
	dial(t, url).send("GET /livez HTTP/1.0\r\n\r\n").expect(200).expectEnd()
	dial(t, url).send(head("GET /livez", "Connection: close")).expect(200).expectEnd()
	dial(t, url).send("GET /livez HTTP/1.1\r\n\r\n").expect(400).expectEnd()
	dial(t, url).send("INCR orders\r\n\r\n").expect(400).expectEnd()
	dial(t, url).send(head(postBlock, "Content-Length: 1", "Content-Length: 2") + "&&").expect(400).expectEnd()
	dial(t, url).send(head(postBlock, "idempotency-key:")).expect(400, "Idempotency-Key")
}

// The server reads each request into the buffers of the one before.
func TestNamesKeysAndPartitionsOutliveTheirRequest(t *testing.T) {
	t.Parallel()
	w := dial(t, startNode(t))
	for _, name := range []string{"a", "b"} {
		w.send(head("PUT /v1/sequences/" + name + "?partitioned=true")).expect(201)
		w.send(head("PUT /v1/sequences/plain-" + name + "?start=" + fmt.Sprint(name[0], "000"))).expect(201)
	}
	for round := range 2 {
		for _, name := range []string{"a", "b"} {
			w.send(head("POST /v1/sequences/plain-"+name+"/ids")).expect(200, fmt.Sprintf(`"%d00%d"`, name[0], round))
			for i, key := range []string{"k", "l"} {
				for _, partition := range []string{"p", "q"} {
					w.send(head("POST /v1/sequences/"+name+"/blocks", "Idempotency-Key: "+key, "Content-Length: 11") + "partition=" + partition)
					w.expect(200, fmt.Sprintf(`"first":"%d"`, i+1), strings.Repeat("Idempotent-Replayed", round))
				}
			}
		}
	}
}

func TestAStoppingNodeFinishesItsRequests(t *testing.T) {
	t.Parallel()
	c := servertest.Start(t, 1)
	idle := dial(t, c.URLs()[0]).send(head("PUT /v1/sequences/s")).expect(201)
	busy := dial(t, c.URLs()[0]).send(head(postBlock, expect100, "Content-Length: 6")).expect(100)
	go func() {
		_, _ = idle.in.ReadByte() // it ends when the node begins to stop
		_, _ = io.WriteString(busy, "size=7")
	}()
	c.Stop(0)
	busy.expect(200, `"size":7`).expectEnd()
}

func TestARequestIsGivenUpWhenItsClientHangsUp(t *testing.T) {
	t.Parallel()
	c := servertest.Start(t, 3)
	c.Stop(1)
	c.Stop(2)
	w, start := dial(t, c.URLs()[0]).send(head(postBlock, "Content-Length: 6")+"size=7"), time.Now()
	_ = w.CloseWrite()
	if _, err := w.in.ReadByte(); err != nil || time.Since(start) > 4*time.Second {
		t.Errorf("after %v: %v; want a refusal before the wait for a leader is over", time.Since(start), err)
	}
}

func TestTLSSpeaksHTTP1AndTellsAPlainClient(t *testing.T) {
	t.Parallel()
	cert, key := certtest.Write(t, t.TempDir(), "node")
	url := servertest.Start(t, 1, func(c *server.Config) { c.Secrets.TLSCert, c.Secrets.TLSKey = cert, key }).URLs()[0]
	dial(t, url).send(head("GET /livez")).expect(400, "HTTP request to an HTTPS server")

	client := http.Client{Transport: &http.Transport{ForceAttemptHTTP2: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}
	defer client.CloseIdleConnections()
	reply, err := client.Get(url + "/livez")
	if err != nil {
		t.Fatal(err)
	}
	if reply.Body.Close(); reply.StatusCode != http.StatusOK || reply.Proto != "HTTP/1.1" {
		t.Errorf("got %s over %s", reply.Status, reply.Proto)
	}
}

func TestBodiesThatNeverFinishKeepNobodyOut(t *testing.T) {
	t.Parallel()
	url := startNode(t)
	for range 4096 {
		dial(t, url).send(head(postBlock, expect100, "Content-Length: 6")).expect(100).send("siz")
	}
	// Together these are more than a node holds, so the first has to go.
	unfinished := head(postBlock, "Content-Length: 1000000") + strings.Repeat("&", 999999)
	refused := make(chan string, 70)
	for range cap(refused) {
		w := dial(t, url).send(unfinished)
		go func() { line, _ := w.in.ReadString('\n'); refused <- line }()
	}
	if line := <-refused; !strings.Contains(line, " 503 ") {
		t.Errorf("an unfinished body got %q", line)
	}
	w := dial(t, url).send(head("GET /readyz")).expect(200)
	w.send(head(postBlock, chunked) + "6\r\nsize=7\r\n0\r\n\r\n").expect(200)
	w.send(unfinished + "&").expect(200)
}

func TestRequestsFromHealthChecks(t *testing.T) {
	t.Parallel()
	url := startNode(t)
	dial(t, url).send("GET /readyz HTTP/1.0\r\n\r\n").expect(200, "ok\n").expectEnd()
	dial(t, url).send(head("OPTIONS *")).expect(200)
}
