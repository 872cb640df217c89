package resp

import (
	"context"
	"errors"
	"net"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/ticketd/ticketd/server/internal/access"
	"github.com/ticketd/ticketd/server/internal/service"
)

const (
	firstBufferBytes = 1 << 10
	maxUnsentBytes   = 32 << 10
)

// A session is one client's connection. It reads what has arrived, runs every
// whole command in it, and sends all their replies at once.
type session struct {
	server *Server
	conn   *readAhead
	id     int64

	in    []byte   // the start of a command that has not all arrived
	args  [][]byte // of the current command; they point into in
	batch batch    // increments whose replies come next, after out
	subscriber
	out      replies
	caughtUp catchUp // since the commands in in arrived
	lagged   bool    // they have waited for leaderLag

	token   string
	caller  service.Caller // as of the last check of the token
	name    string         // of CLIENT SETNAME
	loginBy time.Time      // zero once logged in, or if there is no need to
	multi   *transaction   // from MULTI to EXEC
	done    bool

	introduced bool // by HELLO, CLIENT or COMMAND
}

func newSession(server *Server, conn net.Conn, id int64) *session {
	s := &session{server: server, id: id, in: make([]byte, 0, firstBufferBytes)}
	s.conn = newReadAhead(s, conn)
	if _, err := s.authenticate(); err != nil {
		s.loginBy = time.Now().Add(server.config.StallTimeout)
	}
	return s
}

func (s *session) run() {
	defer s.conn.release()
	defer s.endTransaction()
	defer s.endSubscriptions()
	deadline := time.Now().Add(s.server.config.IdleTimeout)
	for !s.done && s.receive(deadline) {
		waiting := len(s.in)
		s.runCommands()
		s.passOnNews()
		s.send()
		s.sendAwayIfCutOff()
		switch {
		case len(s.in) == 0:
			deadline = time.Now().Add(s.server.config.IdleTimeout)
		case len(s.in) < waiting || time.Until(deadline) > s.server.config.StallTimeout:
			// A new command has begun. More of its bytes will not buy it more time.
			deadline = time.Now().Add(s.server.config.StallTimeout)
		}
	}
}

// sendAwayIfCutOff ends the session if a command has found no leader, and this node's Sentinel names
// another node. Many clients ask a Sentinel again only when they lose their connection.
func (s *session) sendAwayIfCutOff() {
	if !s.out.leaderless {
		return
	}
	s.out.leaderless = false
	nodes, _ := s.server.config.Nodes.RedisNodes()
	if s.server.master(nodes) != s.server.config.Addr {
		s.sendAway()
	}
}

// sendAway ends the session once the replies so far are sent.
func (s *session) sendAway() {
	s.done = true
	s.conn.sentAway = true
}

// receive adds to s.in, and reports whether the session goes on.
func (s *session) receive(deadline time.Time) bool {
	switch {
	case s.heard != nil && len(s.in) == 0:
		deadline = time.Time{} // a subscriber is never idle; TCP's keep-alives find one that has gone
	case s.heard == nil && !s.loginBy.IsZero():
		deadline = s.loginBy
	}
	// Shutdown ends stopping before it sets its own deadline, so one of them is always seen.
	if s.conn.limitRead(deadline) != nil || s.server.stopping.Err() != nil {
		return false
	}
	if s.heard != nil {
		defer s.wakeForNews()()
	}
	n, err := s.conn.Read(s.in[len(s.in):cap(s.in)])
	if errors.Is(err, errReadAhead) {
		s.reply().refusal(err)
		s.send()
	}
	s.in = s.in[:len(s.in)+n]
	if len(s.in) == cap(s.in) && cap(s.in) < maxCommandBytes {
		s.in = append(make([]byte, 0, 2*cap(s.in)), s.in...)
	}
	return n > 0 || s.heard != nil && s.heard.outdated.Err() != nil && errors.Is(err, os.ErrDeadlineExceeded)
}

// wakeForNews ends a read when there is a new master, until stop has returned.
func (s *session) wakeForNews() (stop func()) {
	woken := make(chan struct{})
	cancel := context.AfterFunc(s.heard.outdated, func() {
		_ = s.conn.SetReadDeadline(time.Now()) // if it fails, so does the read
		close(woken)
	})
	return func() {
		if !cancel() {
			<-woken
			s.conn.forgetDeadline()
		}
	}
}

func (s *session) runCommands() {
	data := s.in
	s.caughtUp, s.lagged = catchUp{}, false
	for len(data) > 0 && !s.done {
		args, rest, err := parse(s.args[:0], data)
		if errors.Is(err, errIncomplete) {
			break
		}
		if err != nil {
			s.reply().refusal(err)
			s.done = true // there is no telling where the next command starts
			break
		}
		s.args, data = args, rest
		if len(args) > 0 {
			s.dispatch(args[0], args[1:])
		}
		if len(s.out.data) > maxUnsentBytes {
			s.send()
		}
	}
	s.in = slices.Delete(s.in, 0, len(s.in)-len(data))
}

// reply returns the place for the current command's reply. It first grants the
// increments that came before, since replies go in the order of the commands.
func (s *session) reply() *replies {
	s.batch.grant(s.server, &s.out)
	return &s.out
}

func (s *session) send() {
	out := s.reply()
	if len(out.data) == 0 {
		return
	}
	if _, err := s.conn.Write(out.data); err != nil {
		s.done = true
	}
	out.data = out.data[:0]
}

// authenticate is called for every access, so that revoking a token reaches open connections.
func (s *session) authenticate() (_ service.Caller, err error) {
	s.caller, err = s.server.config.Service.Authenticate(s.server.ctx, s.token)
	return s.caller, err
}

// auditDenial logs an error if it says that the token will not do.
func (s *session) auditDenial(usage string, err error) {
	if s.token != "" && access.IsDenial(err) {
		command, _, _ := strings.Cut(usage, " ")
		s.caller.Audit(access.Act{Action: "redis " + command, Remote: s.conn.RemoteAddr().String()}, err)
	}
}
