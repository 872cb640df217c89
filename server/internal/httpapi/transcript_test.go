package httpapi_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/ticketd/ticketd/internal/testkit"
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

// exchange sends one line of a transcript, and returns the reply's headers and body as one text.
func exchange(t *testing.T, url, line string) (status int, text string) {
	t.Helper()
	head, body, _ := strings.Cut(line, " | ")
	words := strings.Fields(head)
	reply := testkit.Send(t, url, words[0]+" "+words[1]+" "+body, words[2:]...)
	var headers strings.Builder
	_ = reply.Header.Write(&headers) // a Builder cannot fail
	return reply.Status, headers.String() + reply.Body
}
