package transport

import (
	"runtime"
	"sync"
	"time"
)

// stallCheck is how long a batch may go unacknowledged; at twice that it is given up.
const stallCheck = time.Second

// A Link forwards a follower's requests to the leader.
//
// It sends a batch, then gathers requests until the leader is ready for the
// next. So batches grow with the load and no timer delays a lone request.
type Link struct {
	conn *Conn
	term func() uint64
	done chan struct{}

	mu      sync.Mutex
	waiting []Request
	sent    map[uint64]Request // by number
	next    uint64             // the number of the next request to be sent
	busy    bool               // the leader is not ready for a batch
	closed  bool

	sending sync.Mutex
}

// NewLink takes over a connection on the Forward channel. term returns this
// node's current Raft term.
func NewLink(conn *Conn, term func() uint64) *Link {
	l := &Link{conn: conn, term: term, done: make(chan struct{}), sent: map[uint64]Request{}}
	go l.receive()
	go l.watch()
	return l
}

// Done is closed when the link has broken and every request on it is finished.
func (l *Link) Done() <-chan struct{} { return l.done }

// Close breaks the link.
func (l *Link) Close() {
	l.conn.Close()
	<-l.done
}

// Submit forwards a request.
func (l *Link) Submit(r Request) {
	l.mu.Lock()
	if l.closed || len(l.waiting)+len(l.sent) >= maxUnanswered {
		l.mu.Unlock()
		r.Finish(NotApplied, nil)
		return
	}
	l.waiting = append(l.waiting, r)
	l.sendAndUnlock()
}

// sendAndUnlock sends the next batch, if there is one and the leader is ready.
func (l *Link) sendAndUnlock() {
	if l.busy || len(l.waiting) == 0 {
		l.mu.Unlock()
		return
	}
	// Let the goroutines that are ready to run add their requests first. With
	// none, this costs nothing; under load it saves most of the round trips.
	l.busy = true
	l.mu.Unlock()
	runtime.Gosched()
	l.mu.Lock()

	var batch []Request
	batch, l.waiting = Cut(l.waiting)
	frame := batchFrame{term: l.term(), requests: make([][]byte, len(batch))}
	for i, r := range batch {
		frame.requests[i], l.sent[l.next] = r.Data, r
		l.next++
	}
	l.mu.Unlock()

	l.sending.Lock()
	defer l.sending.Unlock()
	if l.conn.SetWriteDeadline(time.Now().Add(writeTimeout)) != nil || l.conn.send(frame.fields) != nil {
		l.conn.Close()
	}
}

func (l *Link) receive() {
	defer close(l.done)
	var frame answerFrame
	for l.conn.receive(maxFrameBytes, frame.fields) == nil {
		l.mu.Lock()
		for _, a := range frame.answers {
			if r, ok := l.sent[a.number]; ok {
				delete(l.sent, a.number)
				r.Finish(a.fate, a.result)
			}
		}
		l.busy = l.busy && !frame.ready
		l.sendAndUnlock()
	}

	l.conn.Close()
	l.mu.Lock()
	defer l.mu.Unlock()
	FinishAll(l.waiting, NotApplied)
	for _, r := range l.sent {
		r.Finish(Unknown, nil)
	}
	l.closed, l.waiting, l.sent = true, nil, nil
}

// watch breaks the link if the leader leaves a batch unacknowledged for long. A
// firewall may have dropped this connection alone, and TCP takes minutes to tell.
func (l *Link) watch() {
	ticker := time.NewTicker(stallCheck)
	defer ticker.Stop()
	var seen uint64
	for wasBusy := false; ; {
		select {
		case <-l.done:
			return
		case <-ticker.C:
		}
		l.mu.Lock()
		stalled := wasBusy && l.busy && l.next == seen
		wasBusy, seen = l.busy, l.next
		l.mu.Unlock()
		if stalled {
			l.conn.Close()
		}
	}
}
