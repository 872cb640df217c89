package servers

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// A SlowBucket is just enough of S3 for an archive whose objects have under 16 MiB. It keeps
// them in memory, so that each call takes a set time, and counts the calls.
type SlowBucket struct {
	URL string   // for --archive
	Env []string // for the nodes

	Writes, Reads atomic.Int64 // as Amazon prices them: a listing counts as a write, and a deletion is free

	delay   time.Duration
	mu      sync.Mutex
	objects map[string][]byte
}

// SlowBucket serves an empty bucket on loopback, until Reset.
func (h *Host) SlowBucket(delay time.Duration) (*SlowBucket, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	b := &SlowBucket{
		URL: "s3://bucket?endpoint=http://" + listener.Addr().String(), delay: delay, objects: map[string][]byte{},
		Env: []string{"AWS_ACCESS_KEY_ID=bench", "AWS_SECRET_ACCESS_KEY=bench", "AWS_REGION=us-east-1"},
	}
	server := &http.Server{Handler: b, ReadHeaderTimeout: time.Minute}
	h.connections = append(h.connections, server)
	go func() { _ = server.Serve(listener) }() // it ends with Reset
	return b, nil
}

func (b *SlowBucket) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // a node that has gone is not answered either
	time.Sleep(b.delay)
	b.mu.Lock()
	defer b.mu.Unlock()
	name := strings.TrimPrefix(r.URL.Path, "/bucket/")
	content, exists := b.objects[name]
	switch {
	case r.Method == http.MethodDelete:
		delete(b.objects, name)
		w.WriteHeader(http.StatusNoContent)
	case r.Method == http.MethodPut && exists:
		b.Writes.Add(1)
		refuse(w, http.StatusPreconditionFailed, "PreconditionFailed")
	case r.Method == http.MethodPut:
		b.Writes.Add(1)
		b.objects[name] = body
	case r.Method != http.MethodGet:
		refuse(w, http.StatusMethodNotAllowed, "MethodNotAllowed")
	case name == "":
		b.Writes.Add(1)
		b.list(w, r.URL.Query().Get("start-after"))
	case !exists:
		b.Reads.Add(1)
		refuse(w, http.StatusNotFound, "NoSuchKey")
	default:
		b.Reads.Add(1)
		http.ServeContent(w, r, name, time.Now(), bytes.NewReader(content))
	}
}

func (b *SlowBucket) list(w io.Writer, after string) {
	fmt.Fprint(w, "<ListBucketResult>")
	for _, name := range slices.Sorted(maps.Keys(b.objects)) {
		if name > after {
			fmt.Fprintf(w, "<Contents><Key>%s</Key></Contents>", name) // an archive's names need no escaping
		}
	}
	fmt.Fprint(w, "</ListBucketResult>")
}

func refuse(w http.ResponseWriter, status int, code string) {
	w.WriteHeader(status)
	fmt.Fprintf(w, "<Error><Code>%s</Code></Error>", code)
}
