package resp

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/ticketd/ticketd/internal/problem"
)

const (
	// lookEvery is how soon a node notices a change of master that no election announces.
	lookEvery = 250 * time.Millisecond
	// electionGrace is how long a node without a leader waits before it announces itself.
	// Each announcement makes clients reconnect, and an election should cause only one.
	electionGrace = time.Second

	maxSubscriptions = 32 // of each kind, on one connection
	maxChannelBytes  = 128
)

// An announcement is the master as subscribers are told of it. They need only the
// newest, so nothing queues up for one that is slow.
type announcement struct {
	master   string
	outdated context.Context // ends once there is a newer one
}

// watchMaster makes the first announcement, and starts to look for reasons for more.
func (s *Server) watchMaster() {
	nodes, changed := s.config.Nodes.RedisNodes()
	s.connectedAt.Store(new(time.Now()))
	outdate := s.announce(s.master(nodes))
	s.running.Go(func() {
		tick := time.NewTicker(lookEvery)
		defer tick.Stop()
		for ledAt := time.Now(); s.stopping.Err() == nil; {
			select {
			case <-changed:
			case <-tick.C:
			case <-s.stopping.Done():
			}
			nodes, changed = s.config.Nodes.RedisNodes()
			if len(nodes.Lost) == 0 {
				s.connectedAt.Store(new(time.Now()))
			}
			if nodes.Leader != "" {
				ledAt = time.Now()
			} else if time.Since(ledAt) < electionGrace {
				continue
			}
			if master := s.master(nodes); master != s.announced.Load().master {
				next := s.announce(master)
				outdate()
				outdate = next
			}
		}
	})
}

func (s *Server) announce(master string) (outdate context.CancelFunc) {
	outdated, outdate := context.WithCancel(context.Background())
	s.announced.Store(&announcement{master, outdated})
	return outdate
}

// A subscriber is a session that listens to announcements.
type subscriber struct {
	channels, patterns []string
	heard              *announcement // nil while it listens to nothing
	anonymous          bool          // it has a place in Server.anonymous
}

func (s *session) subscribe(names [][]byte) error  { return s.listen("subscribe", &s.channels, names) }
func (s *session) psubscribe(names [][]byte) error { return s.listen("psubscribe", &s.patterns, names) }

func (s *session) unsubscribe(names [][]byte) error {
	return s.stopListening("unsubscribe", &s.channels, names)
}

func (s *session) punsubscribe(names [][]byte) error {
	return s.stopListening("punsubscribe", &s.patterns, names)
}

func (s *session) listen(kind string, list *[]string, names [][]byte) error {
	if len(*list)+len(names) > maxSubscriptions || slices.ContainsFunc(names, func(name []byte) bool { return len(name) > maxChannelBytes }) {
		return problem.New(problem.TooLarge, "a connection has at most %d channels and as many patterns, each of %d bytes", maxSubscriptions, maxChannelBytes)
	}
	if !s.loginBy.IsZero() && !s.anonymous {
		select {
		case s.server.anonymous <- struct{}{}:
			s.anonymous = true
		default:
			return problem.New(problem.Unauthorized, "half of this node's connections are subscribers without a token; give one as the Sentinel's password")
		}
	}
	if s.heard == nil {
		s.heard = s.server.announced.Load()
	}
	for _, name := range names {
		if !slices.Contains(*list, string(name)) {
			*list = append(*list, string(name))
		}
		s.confirm(kind, name)
	}
	return nil
}

// stopListening with no names stops listening to the whole list.
func (s *session) stopListening(kind string, list *[]string, names [][]byte) error {
	if len(names) == 0 {
		for _, name := range *list {
			names = append(names, []byte(name))
		}
	}
	if len(names) == 0 {
		s.confirm(kind, nil)
	}
	for _, name := range names {
		*list = slices.DeleteFunc(*list, func(listed string) bool { return listed == string(name) })
		s.confirm(kind, name)
	}
	if len(s.channels)+len(s.patterns) == 0 {
		s.endSubscriptions()
	}
	return nil
}

func (s *session) endSubscriptions() {
	if s.anonymous {
		<-s.server.anonymous
	}
	s.subscriber = subscriber{}
}

func (s *session) confirm(kind string, name []byte) {
	out := s.reply()
	out.push(3)
	out.bulk(kind)
	if name == nil {
		out.null()
	} else {
		out.bulk(string(name))
	}
	out.integer(int64(len(s.channels) + len(s.patterns)))
}

// passOnNews tells a subscriber of a new master, as a Sentinel does: first the switch,
// and then that the old master is now a replica, which is all that node-redis listens for.
func (s *session) passOnNews() {
	if s.heard == nil || s.heard.outdated.Err() == nil {
		return
	}
	old, name := s.heard.master, s.server.config.SentinelName
	s.heard = s.server.announced.Load()
	if s.heard.master == old {
		return
	}
	oldHost, oldPort := splitAddr(old)
	host, port := splitAddr(s.heard.master)
	s.publish("+switch-master", fmt.Sprintf("%s %s %s %s %s", name, oldHost, oldPort, host, port))
	s.publish("+slave", fmt.Sprintf("slave %s %s %s @ %s %s %s", old, oldHost, oldPort, name, host, port))
}

func (s *session) publish(channel, message string) {
	deliver := func(texts ...string) {
		s.reply().push(len(texts))
		for _, text := range texts {
			s.reply().bulk(text)
		}
	}
	if slices.Contains(s.channels, channel) {
		deliver("message", channel, message)
	}
	for _, pattern := range s.patterns {
		if matches, _ := path.Match(escapeDashes.Replace(pattern), channel); matches {
			deliver("pmessage", pattern, channel, message)
		}
	}
}

// escapeDashes turns a pattern of Redis, such as [-+]slave, into one of Go.
var escapeDashes = strings.NewReplacer("[-", `[\-`, "-]", `\-]`)
