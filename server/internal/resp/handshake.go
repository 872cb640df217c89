package resp

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/ticketd/ticketd/internal/problem"
)

// redisVersion is the Redis whose handshake this is. Clients read it to choose what to send.
const redisVersion = "7.0.0"

const maxClientName = 256

func is(arg []byte, word string) bool { return strings.EqualFold(string(arg), word) }

func (s *session) auth(args [][]byte) error {
	if s.logIn(string(args[len(args)-1])) {
		s.reply().status("OK")
	}
	return nil
}

// logIn takes a token, or replies why not and keeps the one before.
func (s *session) logIn(token string) bool {
	before := s.token
	s.token = token
	_, err := s.authenticate()
	switch {
	case err == nil:
		s.loginBy = time.Time{}
		return true
	case problem.Is(err, problem.Unauthorized):
		s.auditDenial("AUTH", err)
		s.reply().failure("WRONGPASS unauthorized: " + err.Error())
	default:
		s.reply().refusal(err)
	}
	s.token = before
	return false
}

func (s *session) hello(args [][]byte) error {
	s.introduced = true
	out, protocol := s.reply(), int64(2)
	if len(args) > 0 && is(args[0], "3") || len(args) == 0 && out.resp3 {
		protocol = 3
	} else if len(args) > 0 && !is(args[0], "2") {
		out.failure("NOPROTO the protocol version must be 2 or 3")
		return nil
	}
	for options := args[min(1, len(args)):]; len(options) > 0; {
		switch {
		case is(options[0], "AUTH") && len(options) >= 3:
			if !s.logIn(string(options[2])) {
				return nil
			}
			options = options[3:]
		case is(options[0], "SETNAME") && len(options) >= 2:
			if err := s.setName(options[1]); err != nil {
				return err
			}
			options = options[2:]
		default:
			return problem.New(problem.Invalid, "HELLO takes only AUTH user token and SETNAME name")
		}
	}

	out.resp3 = protocol == 3
	out.pairs(7)
	for _, text := range []string{"server", "ticketd", "version", redisVersion, "proto"} {
		out.bulk(text)
	}
	out.integer(protocol)
	out.bulk("id")
	out.integer(s.id)
	for _, text := range []string{"mode", "standalone", "role", "master", "modules"} {
		out.bulk(text)
	}
	out.array(0)
	return nil
}

func (s *session) ping(args [][]byte) error {
	// Clients test a login with PING. One that has no token may be about to ask the Sentinel, which needs none.
	if s.token != "" {
		if _, err := s.authenticate(); err != nil {
			return err
		}
	}
	switch out := s.reply(); {
	case s.heard != nil && !out.resp3:
		out.texts("pong", string(bytes.Join(args, nil)))
	case len(args) == 0:
		out.status("PONG")
	default:
		out.bulk(string(args[0]))
	}
	return nil
}

func (s *session) selectDatabase(args [][]byte) error {
	if n, err := strconv.Atoi(string(args[0])); err != nil || n != 0 {
		return problem.New(problem.Invalid, "there is only database 0")
	}
	s.reply().status("OK")
	return nil
}

func (s *session) client(args [][]byte) error {
	s.introduced = true
	switch out := s.reply(); {
	case is(args[0], "SETNAME") && len(args) == 2:
		if err := s.setName(args[1]); err != nil {
			return err
		}
		out.status("OK")
	case is(args[0], "GETNAME") && s.name == "":
		out.null()
	case is(args[0], "GETNAME"):
		out.bulk(s.name)
	case is(args[0], "SETINFO"):
		out.status("OK")
	case is(args[0], "ID"):
		out.integer(s.id)
	case is(args[0], "INFO"):
		out.bulk(fmt.Sprintf("id=%d addr=%s laddr=%s name=%s db=0 resp=%d\n", s.id, s.conn.RemoteAddr(), s.conn.LocalAddr(), s.name, out.protocol()))
	default:
		// Clients try out the newer subcommands when they connect, and go on after an ERR.
		out.failure(fmt.Sprintf("ERR unknown subcommand %.40q; CLIENT has SETNAME, GETNAME, SETINFO, ID and INFO", args[0]))
	}
	return nil
}

func (s *session) setName(name []byte) error {
	if len(name) > maxClientName {
		return problem.New(problem.Invalid, "a client's name has at most %d bytes", maxClientName)
	}
	s.name = string(name)
	return nil
}

// describeCommands describes none: clients want it only for hints and for Redis Cluster.
func (s *session) describeCommands(args [][]byte) error {
	s.introduced = true
	switch out := s.reply(); {
	case len(args) > 0 && is(args[0], "DOCS"):
		out.pairs(0)
	case len(args) > 0 && is(args[0], "COUNT"):
		out.integer(0)
	default:
		out.array(0)
	}
	return nil
}

// settings holds the two that redis-benchmark asks for.
var settings = map[string]string{"save": "", "appendonly": "yes"}

func (s *session) config(args [][]byte) error {
	if !is(args[0], "GET") {
		return problem.New(problem.Invalid, "a node is set up by its flags, not by CONFIG")
	}
	out, name := s.reply(), strings.ToLower(string(args[1]))
	if value, ok := settings[name]; ok {
		out.pairs(1)
		out.bulk(name)
		out.bulk(value)
	} else {
		out.pairs(0)
	}
	return nil
}

// info calls every node a master, since every node takes increments.
func (s *session) info([][]byte) error {
	s.reply().bulk("# Server\r\nserver_name:ticketd\r\nredis_version:" + redisVersion + "\r\nredis_mode:standalone\r\n" +
		"\r\n# Persistence\r\nloading:0\r\n\r\n# Replication\r\nrole:master\r\n")
	return nil
}

// role says the same, with no replicas and an offset of 0.
func (s *session) role([][]byte) error {
	out := s.reply()
	out.array(3)
	out.bulk("master")
	out.integer(0)
	out.array(0)
	return nil
}

func (s *session) quit([][]byte) error {
	s.reply().status("OK")
	s.done = true
	return nil
}
