package main

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestAMistakeAboutTLSGetsAdvice(t *testing.T) {
	plain, secure := httptest.NewServer(http.NotFoundHandler()), httptest.NewUnstartedServer(http.NotFoundHandler())
	secure.Config.ErrorLog = log.New(io.Discard, "", 0)
	secure.StartTLS()
	t.Cleanup(plain.Close)
	t.Cleanup(secure.Close)
	for addr, want := range map[string]string{
		secure.URL:                                  "with --ca-cert",
		secure.Listener.Addr().String():             "put https:// before",
		"https://" + plain.Listener.Addr().String(): "try http://",
	} {
		var stderr strings.Builder
		if code := run(t.Context(), []string{"sequence", "show", "s", "--addr", addr}, nil, io.Discard, &stderr); code == exitDone || !strings.Contains(stderr.String(), want) {
			t.Errorf("%s: exit %d, %s", addr, code, &stderr)
		}
	}
}
