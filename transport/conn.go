package transport

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"net"

	"github.com/ticketd/ticketd/internal/codec"
)

const (
	maxFrameBytes = 64 << 20
	// keptBufferBytes is the largest write buffer that a connection holds on to.
	keptBufferBytes = 64 << 10
)

// A Conn is a connection to a peer. It carries frames, each a length and that
// many bytes. One goroutine may send while another receives.
type Conn struct {
	net.Conn
	// Peer is the ID of the node at the other end.
	Peer string

	reader  *bufio.Reader
	out     []byte
	release func()
}

// Read serves Raft, which frames its own messages.
func (c *Conn) Read(p []byte) (int, error) { return c.reader.Read(p) }

// Close ends the connection at once, whatever is under way.
func (c *Conn) Close() error {
	c.release()
	return nil
}

func (c *Conn) send(fields func(*codec.Codec)) error {
	frame := codec.Append(append(c.out[:0], 0, 0, 0, 0), fields)
	binary.BigEndian.PutUint32(frame, uint32(len(frame)-4))
	if cap(frame) <= keptBufferBytes {
		c.out = frame
	}
	_, err := c.Write(frame)
	return err
}

// receive reads one frame into memory of its own, so fields may keep views of it.
func (c *Conn) receive(limit uint32, fields func(*codec.Codec)) error {
	header, err := c.reader.Peek(4)
	if err != nil {
		return err
	}
	size := binary.BigEndian.Uint32(header)
	if size > limit {
		return fmt.Errorf("a frame of %d bytes is past the limit of %d: %w", size, limit, codec.ErrMalformed)
	}
	frame := make([]byte, 4+size)
	if _, err := io.ReadFull(c.reader, frame); err != nil {
		return err
	}
	return codec.Read(frame[4:], fields)
}
