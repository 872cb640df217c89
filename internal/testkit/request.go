package testkit

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"
)

// httpClient neither retries nor follows a redirect, so a test sees what a node answered.
var httpClient = &http.Client{
	Transport:     &http.Transport{MaxIdleConnsPerHost: 8},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	Timeout:       time.Minute,
}

// A Reply is an HTTP response that has been read to its end.
type Reply struct {
	Status int
	Header http.Header
	Body   string
}

// Send sends a request, written as for NewRequest, and fails the test if no reply comes.
func Send(t testing.TB, baseURL, request string, headers ...string) Reply {
	t.Helper()
	req := Must(NewRequest(t.Context(), baseURL, request, headers...))(t)
	// A shared pool can hold a connection that it never used, for which a stopping node waits.
	own := &http.Client{Transport: new(http.Transport), Timeout: httpClient.Timeout, CheckRedirect: httpClient.CheckRedirect}
	defer own.CloseIdleConnections()
	return Must(read(own.Do(req)))(t)
}

// NewRequest makes a request that is written "METHOD /target [BODY]", with headers
// such as "Accept: text/plain".
func NewRequest(ctx context.Context, baseURL, request string, headers ...string) (*http.Request, error) {
	method, rest, _ := strings.Cut(request, " ")
	target, body, _ := strings.Cut(rest, " ")
	req, err := http.NewRequestWithContext(ctx, method, baseURL+target, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ":")
		value = strings.TrimPrefix(value, " ")
		if name == "Host" {
			req.Host = value
		} else {
			req.Header.Add(name, value)
		}
	}
	return req, nil
}

// Do sends a request and reads the reply.
func Do(req *http.Request) (Reply, error) { return read(httpClient.Do(req)) }

func read(response *http.Response, err error) (Reply, error) {
	if err != nil {
		return Reply{}, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return Reply{response.StatusCode, response.Header, string(body)}, err
}

// Decode returns an error unless the reply is a success. It then reads the body,
// if there is one, into out, if that is not nil.
func (r Reply) Decode(out any) error {
	if r.Status >= 300 {
		return fmt.Errorf("refused with %d: %s", r.Status, r.Body)
	}
	if out == nil || r.Body == "" {
		return nil
	}
	return json.Unmarshal([]byte(r.Body), out)
}
