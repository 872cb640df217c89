package main

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/ticketd/ticketd/server/servertest"
)

func TestShortener(t *testing.T) {
	handler, err := newShortener(t.Context(), servertest.Start(t, 1).Client())
	if err != nil {
		t.Fatal(err)
	}
	serve := func(method, target string) *httptest.ResponseRecorder {
		w := httptest.NewRecorder()
		handler.ServeHTTP(w, httptest.NewRequest(method, target, nil))
		return w
	}

	links := map[string]string{} // from each short link to where it should lead
	for _, c := range []struct {
		url, alias string
		status     int
	}{
		{"https://go.dev/doc", "", http.StatusCreated},
		{"https://go.dev/ref/spec", "", http.StatusCreated},
		{"https://go.dev/blog", "blog", http.StatusCreated},
		{"https://go.dev/play", "blog", http.StatusConflict},
		{"https://go.dev/play", "admin", http.StatusConflict},
		{"https://go.dev/play", "a/b", http.StatusBadRequest},
		{"javascript:alert(1)", "", http.StatusBadRequest},
	} {
		w := serve(http.MethodPost, "/?"+url.Values{"url": {c.url}, "alias": {c.alias}}.Encode())
		if w.Code != c.status {
			t.Errorf("%s as %q: %d %s", c.url, c.alias, w.Code, w.Body)
		} else if w.Code == http.StatusCreated {
			links[strings.TrimSpace(w.Body.String())] = c.url
		}
	}
	if len(links) != 3 || links["http://example.com/blog"] == "" {
		t.Errorf("the links are %v", links)
	}
	for link, want := range links {
		if got := serve(http.MethodGet, link).Header().Get("Location"); got != want {
			t.Errorf("%s leads to %q, not %q", link, got, want)
		}
	}
	if w := serve(http.MethodGet, "/unknown"); w.Code != http.StatusNotFound {
		t.Errorf("an unknown code gave %d", w.Code)
	}
}
