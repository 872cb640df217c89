package httpapi_test

import (
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"
)

// play runs a transcript, each request at the next node in turn.
//
//	METHOD PATH [Header:value ...] [| BODY]
//	  STATUS TEXT [&& TEXT ...]
//
// Each TEXT must be in the reply's headers or body, or with a ! in front, not be.
func play(t *testing.T, urls []string, transcript string) {
	t.Helper()
	lines := strings.Split(strings.TrimSpace(transcript), "\n")
	for i := 0; i < len(lines); i += 2 {
		status, reply := exchange(t, urls[i/2%len(urls)], strings.TrimSpace(lines[i]))
		wantStatus, wantTexts, _ := strings.Cut(strings.TrimSpace(lines[i+1]), " ")
		ok := strconv.Itoa(status) == wantStatus
		for want := range strings.SplitSeq(wantTexts, " && ") {
			text, absent := strings.CutPrefix(want, "!")
			ok = ok && strings.Contains(reply, text) != absent
		}
		if !ok {
			t.Errorf("%.200s\nwant %s\n got %d %s", lines[i], lines[i+1], status, reply)
		}
	}
}

func exchange(t *testing.T, url, line string) (status int, reply string) {
	t.Helper()
	head, body, _ := strings.Cut(line, " | ")
	words := strings.Fields(head)
	request, err := http.NewRequestWithContext(t.Context(), words[0], url+words[1], strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	for _, header := range words[2:] {
		name, value, _ := strings.Cut(header, ":")
		request.Header.Add(name, value)
	}
	response, err := http.DefaultTransport.RoundTrip(request) // which follows no redirect
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	var all strings.Builder
	if err := response.Header.Write(&all); err != nil {
		t.Fatal(err)
	}
	if _, err := io.Copy(&all, response.Body); err != nil {
		t.Fatal(err)
	}
	return response.StatusCode, all.String()
}
