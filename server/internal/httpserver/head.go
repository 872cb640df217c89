package httpserver

import (
	"bytes"
	"net/netip"
)

// A head follows the lines of a request up to its body, and mends those that fasthttp
// refuses although net/http, which the first release ran on, accepts them:
//
//   - lines that end in a bare line feed, as from a shell script;
//   - a second Content-Type, or a Content-Length that repeats the first;
//   - a Host that is empty, or an IPv6 address without brackets.
//
// It holds no byte back. So of a line that arrives in pieces it mends only the end.
type head struct {
	begun, ended bool
	unfinished   []byte // the start of a line, which has been passed on
	hasType      bool
	length       []byte // the first Content-Length
}

// reset prepares for the next request.
func (h *head) reset() { *h = head{length: h.length[:0]} }

// mend takes the next piece of a request. If that needs no change, it allocates nothing.
func (h *head) mend(piece []byte) (mended []byte, changed bool) {
	copied := 0
	for start, end := 0, 0; !h.ended; start = end + 1 {
		size := bytes.IndexByte(piece[start:], '\n')
		if size < 0 {
			h.unfinished = append(h.unfinished, piece[start:]...)
			break
		}
		end = start + size
		if replacement, ok := h.mendLine(piece[start:end]); ok {
			mended, copied = append(append(mended, piece[copied:start]...), replacement...), end+1
		}
	}
	if copied == 0 {
		return nil, false
	}
	return append(mended, piece[copied:]...), true
}

// mendLine takes what a piece has of a line, without the line feed. The replacement has the line's end.
func (h *head) mendLine(part []byte) (replacement string, ok bool) {
	line, whole := part, len(h.unfinished) == 0
	if !whole {
		line, h.unfinished = append(h.unfinished, part...), nil
	}
	line, hasReturn := bytes.CutSuffix(line, []byte("\r"))
	if len(line) == 0 {
		h.ended = h.begun
	} else if !h.begun {
		h.begun = true
	} else if replacement, ok = h.mendHeader(line); ok && whole {
		return replacement, true
	}
	if hasReturn {
		return "", false
	}
	return string(part) + "\r\n", true
}

func (h *head) mendHeader(line []byte) (replacement string, ok bool) {
	name, value, _ := bytes.Cut(line, []byte(":"))
	is := func(want string) bool { return len(name) == len(want) && bytes.EqualFold(name, []byte(want)) }
	switch {
	case is("Content-Type"):
		ok, h.hasType = h.hasType, true
	case is("Content-Length"):
		if value = bytes.Trim(value, " \t"); len(h.length) > 0 {
			return "", bytes.Equal(value, h.length)
		}
		h.length = append(h.length, value...)
	case is("Host"):
		return mendHost(bytes.Trim(value, " \t"))
	}
	return "", ok
}

func mendHost(host []byte) (replacement string, ok bool) {
	if len(host) == 0 {
		return "Host: localhost\r\n", true
	}
	if host[0] != '[' && bytes.Count(host, []byte(":")) > 1 {
		if addr, err := netip.ParseAddr(string(host)); err == nil {
			return "Host: [" + addr.WithZone("").String() + "]\r\n", true
		}
	}
	return "", false
}
