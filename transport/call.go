package transport

import (
	"context"
	"errors"
	"os"
	"sync"
	"time"

	"github.com/ticketd/ticketd/internal/codec"
)

const (
	idleConnsPerPeer = 2
	maxCallBytes     = 1 << 20
)

// HandleCalls answers each request on a channel with a reply. Call it before Start.
func (m *Mux) HandleCalls(channel Channel, answer func(peer string, request []byte) (reply []byte)) {
	m.Handle(channel, func(conn *Conn) {
		defer conn.Close()
		var message []byte
		fields := func(c *codec.Codec) { c.View(&message) }
		for conn.receive(maxCallBytes, fields) == nil {
			message = answer(conn.Peer, message)
			if conn.send(fields) != nil {
				return
			}
		}
	})
}

// Call sends a request and waits for its reply, for as long as the timeout.
// After an error the connection is of no more use.
func (c *Conn) Call(request []byte, timeout time.Duration) ([]byte, error) {
	if err := c.SetDeadline(time.Now().Add(timeout)); err != nil {
		return nil, err
	}
	message := request
	fields := func(c *codec.Codec) { c.View(&message) }
	if err := c.send(fields); err != nil {
		return nil, err
	}
	err := c.receive(maxCallBytes, fields)
	return message, err
}

// A Caller makes calls on one channel and keeps connections open between them.
type Caller struct {
	mux     *Mux
	channel Channel

	mu         sync.Mutex
	idle       map[string][]*Conn
	roundTrips map[string]*roundTrip
}

// Caller returns a Caller for a channel.
func (m *Mux) Caller(channel Channel) *Caller {
	return &Caller{mux: m, channel: channel, idle: map[string][]*Conn{}, roundTrips: map[string]*roundTrip{}}
}

// Call sends a request to a node. It may arrive twice, since a kept connection that fails is replaced.
//
// What is under way when the timeout passes goes on, so that its connection is kept for the next call. Connecting
// takes up to three round trips and the request a fourth, so a distant peer might otherwise never answer in time.
func (c *Caller) Call(ctx context.Context, to Address, request []byte, timeout time.Duration) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	type outcome struct {
		reply []byte
		err   error
	}
	finished := make(chan outcome, 1)
	go func() {
		reply, err := c.call(ctx, to, request, timeout)
		finished <- outcome{reply, err}
	}()
	var o outcome
	select {
	case o = <-finished:
	case <-ctx.Done():
		o.err = ctx.Err()
	}
	if o.err != nil && !errors.Is(o.err, context.Canceled) {
		id, _ := to.Split()
		c.noteSilence(id)
	}
	return o.reply, o.err
}

// call begins nothing once ctx has ended.
func (c *Caller) call(ctx context.Context, to Address, request []byte, timeout time.Duration) ([]byte, error) {
	id, _ := to.Split()
	for ctx.Err() == nil {
		conn, kept := c.take(id)
		if !kept {
			var err error
			conn, err = c.mux.Dial(c.mux.ctx, c.channel, to)
			if err != nil {
				return nil, err
			}
		}
		if ctx.Err() != nil {
			c.keep(conn)
			break
		}
		asked := time.Now()
		reply, err := conn.Call(request, timeout)
		if err == nil {
			c.noteAnswer(id, time.Since(asked))
			c.keep(conn)
			return reply, nil
		}
		conn.Close()
		if !kept || errors.Is(err, os.ErrDeadlineExceeded) {
			return nil, err
		}
	}
	return nil, ctx.Err()
}

// Forget closes the connections that are kept to a node.
func (c *Caller) Forget(id string) {
	c.mu.Lock()
	delete(c.roundTrips, id)
	c.mu.Unlock()
	for conn, ok := c.take(id); ok; conn, ok = c.take(id) {
		conn.Close()
	}
}

func (c *Caller) take(id string) (*Conn, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	conns := c.idle[id]
	if len(conns) == 0 {
		delete(c.idle, id)
		return nil, false
	}
	c.idle[id] = conns[:len(conns)-1]
	return conns[len(conns)-1], true
}

func (c *Caller) keep(conn *Conn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.idle[conn.Peer]) >= idleConnsPerPeer {
		conn.Close()
		return
	}
	c.idle[conn.Peer] = append(c.idle[conn.Peer], conn)
}
