package httpserver

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// mendAll passes a request through a head in pieces of a size.
func mendAll(request string, size int) string {
	var h head
	var all []byte
	for ; request != ""; request = request[min(size, len(request)):] {
		piece := []byte(request[:min(size, len(request))])
		if mended, changed := h.mend(piece); changed {
			piece = mended
		}
		all = append(all, piece...)
	}
	return string(all)
}

func FuzzLineEndsAreMendedInAHeadAndNotInItsBody(f *testing.F) {
	f.Add("\n\nContent-Type: a\nContent-Type: a\nHost:\n\r\n", uint8(0), uint8(0b0101))
	f.Add("a\n", uint8(200), uint8(0b1010))
	f.Add("", uint8(2), uint8(0))
	f.Fuzz(func(t *testing.T, body string, size, returns uint8) {
		lines, request := []string{"", "POST / HTTP/1.1", "Host: h", "Content-Type: a", "Content-Length: 1", ""}, ""
		for i, line := range lines {
			request += line + strings.Repeat("\r", int(returns>>i&1)) + "\n"
		}
		if got, want := mendAll(request+body, int(size)+1), strings.Join(lines, "\r\n")+"\r\n"+body; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

func TestAnOrdinaryHeadCostsNoMemory(t *testing.T) {
	var h head
	request := []byte("POST / HTTP/1.1\r\nHost: [::1]:7400\r\nContent-Type: a/b\r\nContent-Length: 2\r\n\r\n\n\n")
	if allocations := testing.AllocsPerRun(100, func() { h.reset(); h.mend(request) }); allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func TestAMendedRequestMayOutgrowTheBuffer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, listener := start(1)
		body := strings.Repeat("line\n", 10_000)
		conn := listener.send(post + "sleep")
		time.Sleep(30 * time.Second) // the watch gets the first byte of the next
		go func() { _, _ = conn.Write([]byte("POST / HTTP/1.0\nContent-Length: 50000\n\n" + body)) }()
		expectEnd(t, conn, 30*time.Second, "\r\n\r\n"+body)
		s.Shutdown(t.Context())
	})
}
