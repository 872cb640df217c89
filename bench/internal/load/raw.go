package load

import (
	"bufio"
	"errors"
	"io"
	"net"
	"net/http"
)

// These clients make floods. They send the same bytes every time, and keep no values.

type rawClient struct {
	net.Conn
	in      *bufio.Reader
	request []byte
	receive func(*bufio.Reader) error
}

func dialRaw(addr string, request []byte, receive func(*bufio.Reader) error) (Client, error) {
	conn, err := net.DialTimeout("tcp", addr, patience)
	if err != nil {
		return nil, err
	}
	return &rawClient{conn, bufio.NewReader(conn), request, receive}, nil
}

func (c *rawClient) Take() (Span, error) {
	if _, err := c.Write(c.request); err != nil {
		return Nothing, err
	}
	return Nothing, c.receive(c.in)
}

// DialRaw returns a client that sends an HTTP request, and takes any other status than the given one for a refusal.
func DialRaw(addr string, request []byte, status int) (Client, error) {
	return dialRaw(addr, request, func(in *bufio.Reader) error {
		reply, err := http.ReadResponse(in, nil)
		if err != nil {
			return err
		}
		defer reply.Body.Close()
		if reply.StatusCode == status {
			_, err = io.Copy(io.Discard, reply.Body)
			return err
		}
		body, err := io.ReadAll(reply.Body)
		if err != nil {
			return err
		}
		if reply.Close {
			return errors.New(string(body)) // the connection is of no more use
		}
		return Refusal(body)
	})
}

// DialPipeline returns a client that writes so many Redis increments before it reads their replies.
func DialPipeline(addr string, pipeline []byte, commands int) (Client, error) {
	return dialRaw(addr, pipeline, func(in *bufio.Reader) (refusal error) {
		for range commands {
			line, err := in.ReadSlice('\n')
			if err != nil {
				return err
			}
			if line[0] != ':' && refusal == nil {
				refusal = Refusal(line)
			}
		}
		return refusal
	})
}
