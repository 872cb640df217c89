package httpclient

import (
	"crypto/tls"
	"encoding/pem"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestAddresses(t *testing.T) {
	for typed, want := range map[string]string{
		"db1":                         "http://db1:7400",
		":7410":                       "http://127.0.0.1:7410",
		"[::1]:7400":                  "http://[::1]:7400",
		"HTTP://db1:80/":              "http://db1:80",
		"https://ids.example/ticketd": "https://ids.example/ticketd",
		" a:1, b:2 c:3,\n":            "http://a:1 http://b:2 http://c:3",
	} {
		if got := strings.Join(newCaller(t, Config{}, typed).nodes, " "); got != want {
			t.Errorf("%q: got %q, want %q", typed, got, want)
		}
	}
	if got := newCaller(t, Config{TLS: &tls.Config{}}, "db1").nodes[0]; got != "https://db1:7400" {
		t.Errorf("with TLS: got %q", got)
	}
}

func TestBadConfig(t *testing.T) {
	one := []string{"db1"}
	for want, cfg := range map[string]Config{
		"no address":       {Addrs: []string{" , "}},
		"a port is":        {Addrs: []string{"db1:70000"}},
		"http or https":    {Addrs: []string{"redis://db1"}},
		"user or password": {Addrs: []string{"http://me:secret@db1"}},
		"line break":       {Addrs: one, Token: "secret\nmore"},
		"negative":         {Addrs: one, Timeout: -time.Second},
		"no PEM":           {Addrs: one, CAFile: "httpclient.go"},
	} {
		if _, err := New(cfg); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestANameCannotReachAnotherRoute(t *testing.T) {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /v1/sequences/{name}", func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.PathValue("name")) })
	c := newCaller(t, Config{}, startNode(t, mux.ServeHTTP).url)
	for _, name := range []string{"..", ".", "a/blocks", "a?b", "a#b", "a b", "%2F", "é"} {
		reply, err := c.Do(t.Context(), Request{Method: http.MethodGet, Path: Path("sequences", name)})
		if err != nil || string(reply.Body) != name {
			t.Errorf("%q: got %v, %v", name, reply, err)
		}
	}
}

func TestWhatHTTPWouldChangeIsNotSent(t *testing.T) {
	node := startNode(t, grant)
	c := newCaller(t, Config{}, node.url)
	for _, req := range []Request{
		{Path: Path("sequences", "")},
		{Path: Path("sequences", "", "blocks")},
		{Path: "/v1/x", IdempotencyKey: "key "},
		{Path: "/v1/x", IdempotencyKey: "a\nb"},
	} {
		if _, err := c.Do(t.Context(), req); !errors.Is(err, Code("invalid")) || node.asked.Load() != 0 {
			t.Errorf("%+v: %v", req, err)
		}
	}
}

func TestAnotherServersErrorIsNotTakenForOurs(t *testing.T) {
	_, err := newCaller(t, Config{}, startNode(t, http.NotFound).url).Do(t.Context(), get)
	if err == nil || errors.Is(err, Code("not_found")) || !strings.Contains(err.Error(), "not from ticketd") {
		t.Errorf("got %v", err)
	}
}

func TestTLS(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(grant))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	ca := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := newCaller(t, Config{CAFile: ca}, server.Listener.Addr().String()).Do(t.Context(), get); err != nil {
		t.Errorf("with the CA: %v", err)
	}

	// Neither mistake is worth a retry, or these would take an hour.
	plain := strings.Replace(startNode(t, grant).url, "http:", "https:", 1)
	for addr, want := range map[string]string{server.URL: "certificate", plain: "try http://"} {
		_, err := newCaller(t, Config{Timeout: time.Hour}, addr).Do(t.Context(), onlyOnce)
		if !errors.Is(err, ErrUnavailable) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}
