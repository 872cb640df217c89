package e2e

import (
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/ticketd/ticketd/internal/testkit"
	"github.com/ticketd/ticketd/server"
	"github.com/ticketd/ticketd/server/servertest"
)

// A world is the nodes of a client's scenario, and what is done to them.
type world struct {
	t         *testing.T
	urls      []string
	processes []*process // in the order of urls, if the scenario has asked for processes
	admin     *http.Client
	vars      map[string]string

	mu        sync.Mutex
	faults    []string // what the proxies do to the next POSTs
	lastAsked int      // the node that got the last POST through a proxy
	posts     int
}

// do reports false if the verb is for the client.
func (w *world) do(verb, args string) (result []byte, ok bool) {
	result = []byte("{}")
	switch verb {
	case "cluster":
		w.start(args)
	case "admin":
		result = w.send(args)
	case "kill", "pause", "wake", "restart":
		for _, node := range strings.Fields(args) {
			w.disturb(verb, w.processes[node[1]-'1'])
		}
	case "proxy":
		w.mu.Lock()
		defer w.mu.Unlock()
		w.faults = strings.Fields(args)
	case "asked":
		w.mu.Lock()
		defer w.mu.Unlock()
		result = fmt.Appendf(nil, `{"posts": %d}`, w.posts)
	case "last-asked":
		w.mu.Lock()
		defer w.mu.Unlock()
		result = w.send(fmt.Sprintf("n%d GET /v1/status", w.lastAsked+1))
	case "await":
		testkit.Eventually(w.t, func() error {
			request, want, _ := strings.Cut(args, " has ")
			if got := string(w.send(request)); !strings.Contains(got, want) {
				return errors.New(got)
			}
			return nil
		})
	default:
		return nil, false
	}
	return result, true
}

// start adds nodes. Of three, the first is the one that leads.
func (w *world) start(kind string) {
	if w.vars == nil {
		w.vars, w.admin = map[string]string{"nobody": freeAddrs(w.t, 1)[0]}, &http.Client{Transport: new(http.Transport)}
		w.t.Cleanup(w.admin.CloseIdleConnections)
	}
	switch kind {
	case "of one":
		w.urls = append(w.urls, servertest.Start(w.t, 1).URLs()...)
	case "of one with TLS and tokens":
		w.urls = append(w.urls, servertest.Start(w.t, 1, servertest.Secure(w.t), w.withTLS()).URLs()...)
		w.vars["admin"] = servertest.AdminToken
	case "of three":
		leader, followers := roles(startClusterOf(w.t, 3))
		w.processes = append([]*process{leader}, followers...)
		for _, p := range w.processes {
			w.urls = append(w.urls, p.url)
		}
	default:
		w.t.Fatalf("there is no cluster %q", kind)
	}
	for i, address := range w.urls {
		if name := fmt.Sprint(i + 1); w.vars["n"+name] == "" {
			target := testkit.Must(url.Parse(address))(w.t)
			w.vars["n"+name], w.vars["p"+name] = target.Host, w.startProxy(i, target)
		}
	}
}

// withTLS borrows the certificate of httptest, which is its own authority and names 127.0.0.1.
func (w *world) withTLS() servertest.Option {
	lender := httptest.NewTLSServer(nil)
	defer lender.Close()
	save := func(kind string, der []byte) string {
		return testkit.SecretFile(w.t, string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})))
	}
	key := save("PRIVATE KEY", testkit.Must(x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey))(w.t))
	w.vars["ca"] = save("CERTIFICATE", lender.Certificate().Raw)
	w.admin.Transport = lender.Client().Transport
	return func(config *server.Config) {
		config.HTTPAddr, config.Secrets.TLSCert, config.Secrets.TLSKey = "127.0.0.1:0", w.vars["ca"], key
	}
}

// expand fills in $n1 and the like.
func (w *world) expand(text string) string {
	for name, value := range w.vars {
		text = strings.ReplaceAll(text, "$"+name, value)
	}
	return text
}

// send sends "NODE [KEY] METHOD /target [BODY]" as the admin, past the client. It keeps a new token as $token.
func (w *world) send(request string) []byte {
	node, request, _ := strings.Cut(request, " ")
	var headers []string
	if rest, ok := strings.CutPrefix(request, "key="); ok {
		var key string
		key, request, _ = strings.Cut(rest, " ")
		headers = append(headers, "Idempotency-Key: "+key)
	}
	if token := w.vars["admin"]; token != "" {
		headers = append(headers, "Authorization: Bearer "+token)
	}
	req := testkit.Must(testkit.NewRequest(w.t.Context(), w.urls[node[1]-'1'], request, headers...))(w.t)
	response := testkit.Must(w.admin.Do(req))(w.t) //nolint:bodyclose // it is closed on the next line
	defer response.Body.Close()
	fields := map[string]any{}
	if response.StatusCode != http.StatusNoContent {
		if err := json.NewDecoder(response.Body).Decode(&fields); err != nil {
			w.t.Fatal(err)
		}
	}
	if response.StatusCode >= 300 {
		fields["error"] = fields["code"]
	}
	if token, ok := fields["token"].(string); ok {
		w.vars["token"] = token
	}
	return testkit.Must(json.Marshal(fields))(w.t)
}

func (w *world) disturb(verb string, p *process) {
	switch verb {
	case "kill":
		_ = p.stop(syscall.SIGKILL) // it reports the signal
	case "pause":
		p.signal(syscall.SIGSTOP)
	case "wake":
		p.signal(syscall.SIGCONT)
	case "restart":
		p.start()
	}
}

// startProxy returns the address of a proxy for a node.
func (w *world) startProxy(node int, target *url.URL) string {
	forward := httputil.NewSingleHostReverseProxy(target)
	forward.Transport = w.admin.Transport
	proxy := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
		switch fault := w.nextFault(node, r); fault {
		case "":
			forward.ServeHTTP(reply, r)
		case "lose-reply":
			forward.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		case "to-n2":
			other := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: w.vars["n2"]})
			other.Transport = forward.Transport
			other.ServeHTTP(reply, r)
		case "cut-reply":
			reply.Header().Set("Content-Length", "100")
			fmt.Fprint(reply, `{"first": "1"`)
		case "own-503":
			http.Error(reply, "<h1>Service Unavailable</h1>", http.StatusServiceUnavailable)
		case "overloaded":
			http.Error(reply, `{"code": "overloaded", "detail": "try another node"}`, http.StatusServiceUnavailable)
		case "wrong-server":
			fmt.Fprint(reply, "<h1>It works</h1>")
		case "wrong-block":
			fmt.Fprint(reply, `{"first": "1", "last": "10", "step": 1, "size": 1000}`)
		default:
			w.t.Errorf("there is no fault %q", fault)
		}
	}))
	w.t.Cleanup(proxy.Close)
	return proxy.Listener.Addr().String()
}

func (w *world) nextFault(node int, r *http.Request) (fault string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if r.Method != http.MethodPost {
		return ""
	}
	w.lastAsked = node
	w.posts++
	if len(w.faults) > 0 {
		if fault = w.faults[0]; !slices.Equal(w.faults[1:], []string{"..."}) {
			w.faults = w.faults[1:]
		}
	}
	return fault
}
