package httpclient

import (
	"io"
	"net/http"
	"net/url"
	"time"
)

// ImportRequest returns the request that imports a file into a code space. open
// gives the file from its start, once for each attempt.
func ImportRequest(name string, query url.Values, open func() io.Reader) Request {
	return Request{
		Method: http.MethodPost, Path: Path("codespaces", name, "imports"), Query: query,
		Upload:     func() (io.Reader, error) { return open(), nil },
		Repeatable: true, Timeout: time.Hour,
	}
}
