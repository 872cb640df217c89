package tests

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/ticketd/ticketd/client"
)

// answer replies to every request with body.
func answer(body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, body) }
}

func TestAListHasEveryPageAndAnObserverSeesEach(t *testing.T) {
	pages := []string{`{"sequences": [{"name": "a", "colour": "red"}], "next_page": "a"}`, `{"sequences": [{"name": "b"}]}`}
	c := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, map[string]string{"": pages[0], "a": pages[1]}[r.URL.Query().Get("page")])
	}))
	var seen []string
	all, err := c.Sequences(client.ObserveReplies(t.Context(), func(_ int, body []byte) { seen = append(seen, string(body)) }))
	if err != nil || !slices.Equal(all, []client.Sequence{{Name: "a"}, {Name: "b"}}) || !slices.Equal(seen, pages) {
		t.Errorf("got %v, %v, and saw %q", all, err, seen)
	}
}

func TestAPageNamesTheNext(t *testing.T) {
	c := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"codespaces": [{"name": %q}], "next_page": "c"}`, r.URL.RawQuery)
	}))
	items, next, err := c.CodeSpacePage(t.Context(), "b", 1)
	if err != nil || len(items) != 1 || items[0].Name != "limit=1&page=b" || next != "c" {
		t.Errorf("got %v, %q, %v", items, next, err)
	}
}

func TestABadListIsAnError(t *testing.T) {
	for body, want := range map[string]string{
		`{"sequences": [{}], "next_page": "b"}`: `does not get past page "b"`,
		`{"sequences": [{}], "next_page": 2}`:   "not a list of sequences",
		`{}`:                                    "not a list of sequences",
	} {
		if _, err := serve(t, answer(body)).Sequences(t.Context()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", body, err, want)
		}
	}
}
