package transport

import (
	"sync"
	"time"
)

// HandleLinks is the leader's end of every Link. It gives each batch to submit,
// with the sender's ID and term. What submit has finished by the time it returns
// is answered in one frame, and the rest as it finishes. Call it before Start.
func (m *Mux) HandleLinks(submit func(from string, term uint64, batch []Request)) {
	m.Handle(Forward, func(conn *Conn) {
		out := &outbox{conn: conn, wake: make(chan struct{}, 1)}
		closed := make(chan struct{})
		m.running.Go(func() { out.sendLateAnswers(closed) })
		defer close(closed)
		defer conn.Close()

		var next uint64
		var frame batchFrame
		for conn.receive(maxFrameBytes, frame.fields) == nil {
			batch := make([]Request, len(frame.requests))
			for i, data := range frame.requests {
				number := next
				batch[i] = Request{Data: data, Finish: func(fate Fate, result []byte) { out.add(answer{number, fate, result}) }}
				next++
			}
			out.hold()
			submit(conn.Peer, frame.term, batch)
			out.flush(true)
		}
	})
}

// An outbox gathers the answers for one follower, so that a slow follower
// holds up nobody else. The follower bounds how many there can be.
type outbox struct {
	conn *Conn
	wake chan struct{}

	mu      sync.Mutex
	answers []answer
	held    bool // a flush is about to come

	sending sync.Mutex
}

func (o *outbox) hold() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.held = true
}

func (o *outbox) add(a answer) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.answers = append(o.answers, a)
	if !o.held {
		select {
		case o.wake <- struct{}{}:
		default:
		}
	}
}

func (o *outbox) sendLateAnswers(closed <-chan struct{}) {
	for {
		select {
		case <-o.wake:
			o.flush(false)
		case <-closed:
			return
		}
	}
}

func (o *outbox) flush(ready bool) {
	o.sending.Lock()
	defer o.sending.Unlock()
	o.mu.Lock()
	rest := o.answers
	o.answers, o.held = nil, o.held && !ready
	o.mu.Unlock()

	for ready || len(rest) > 0 {
		frame := answerFrame{ready: ready}
		frame.answers, rest = cut(rest, batchBytes, func(a answer) int { return len(a.result) })
		ready = false
		if o.conn.SetWriteDeadline(time.Now().Add(writeTimeout)) != nil || o.conn.send(frame.fields) != nil {
			o.conn.Close()
			return
		}
	}
}
