package httpapi

import (
	"cmp"
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/ticketd/ticketd/internal/problem"
)

const (
	maxBodyBytes = 1 << 20
	// smallBodyBytes is what any connection may hold of a body. More must fit in the lobby.
	smallBodyBytes = 4 << 10
	lobbyBytes     = 64 << 20
)

var errBodyTooSlow = problem.New(problem.Overloaded,
	"this node holds its limit of %d MiB of unfinished bodies, and this one was the oldest; try again", lobbyBytes>>20)

func errBodyTooLarge(limit int) error {
	return problem.New(problem.TooLarge, "the body is past the limit of %d MiB", limit>>20)
}

// readBody takes memory as the body arrives, not as its length promises.
func (c *call) readBody() ([]byte, error) {
	source := c.conn.Body()
	limit, most := source.Len(), cmp.Or(c.route.bodyBytes, maxBodyBytes)
	if limit > most {
		return nil, errBodyTooLarge(most)
	} else if limit < 0 {
		limit = most + 1
	}
	body, err := fill(source, c.scratch(min(limit, smallBodyBytes)))
	if err == nil && source.Len() != 0 {
		body, err = c.readLargeBody(body, limit)
	}
	switch {
	case errors.Is(err, errBodyTooSlow):
		return nil, err
	case err != nil:
		return nil, problem.New(problem.Invalid, "the body was cut short: %v", err)
	case len(body) > most:
		return nil, errBodyTooLarge(most)
	}
	return body, nil
}

func (c *call) readLargeBody(body []byte, limit int) (_ []byte, err error) {
	place := c.api.lobby.enter(c.conn.Interrupt)
	for source := c.conn.Body(); err == nil && source.Len() != 0 && len(body) < limit; {
		body = slices.Grow(body, min(len(body), limit-len(body)))
		c.api.lobby.resize(place, cap(body))
		body, err = fill(source, body)
	}
	evicted := c.api.lobby.leave(place)
	if evicted {
		c.http.SetConnectionClose()
		return nil, errBodyTooSlow
	}
	return body, err
}

// fill reads until the buffer is full or the source ends.
func fill(source io.Reader, buffer []byte) ([]byte, error) {
	for len(buffer) < cap(buffer) {
		n, err := source.Read(buffer[len(buffer):cap(buffer)])
		buffer = buffer[:len(buffer)+n]
		if err == io.EOF {
			break
		} else if err != nil {
			return nil, err
		}
	}
	return buffer, nil
}

// A lobby bounds the memory of the large bodies that are still arriving. When it is
// full the oldest has to go, so bodies that never finish cannot keep others out.
type lobby struct {
	mu     sync.Mutex
	bytes  int
	places []*place // the oldest in front
}

type place struct {
	gone      bool
	bytes     int
	interrupt func()
}

func (l *lobby) enter(interrupt func()) *place {
	l.mu.Lock()
	defer l.mu.Unlock()
	p := &place{interrupt: interrupt}
	l.places = append(l.places, p)
	return p
}

func (l *lobby) resize(p *place, bytes int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if p.gone {
		return
	}
	l.bytes, p.bytes = l.bytes-p.bytes+bytes, bytes
	for l.bytes > lobbyBytes {
		oldest := l.places[0]
		l.remove(oldest)
		oldest.interrupt()
	}
}

func (l *lobby) leave(p *place) (evicted bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	evicted = p.gone
	if !evicted {
		l.remove(p)
	}
	return evicted
}

func (l *lobby) remove(p *place) {
	l.places = slices.DeleteFunc(l.places, func(other *place) bool { return other == p })
	l.bytes, p.gone = l.bytes-p.bytes, true
}
