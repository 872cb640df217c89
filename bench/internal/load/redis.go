package load

import (
	"bufio"
	"bytes"
	"fmt"
	"net"
	"strconv"
)

type redisClient struct {
	net.Conn
	in      *bufio.Reader
	request []byte
	size    int64
}

// DialRedis returns a client that takes blocks with INCRBY.
func DialRedis(addr, key string, size int64) (Client, error) {
	conn, err := net.DialTimeout("tcp", addr, patience)
	if err != nil {
		return nil, err
	}
	request := []byte("*3\r\n")
	for _, word := range []string{"INCRBY", key, strconv.FormatInt(size, 10)} {
		request = fmt.Appendf(request, "$%d\r\n%s\r\n", len(word), word)
	}
	return &redisClient{Conn: conn, in: bufio.NewReader(conn), request: request, size: size}, nil
}

func (c *redisClient) Take() (Span, error) {
	if _, err := c.Write(c.request); err != nil {
		return Span{}, err
	}
	line, err := c.in.ReadSlice('\n')
	if err != nil {
		return Span{}, err
	}
	text := bytes.TrimSpace(line[1:])
	if line[0] != ':' {
		return Span{}, Refusal(text)
	}
	last, err := strconv.ParseInt(string(text), 10, 64)
	return Span{First: last - c.size + 1, Last: last}, err
}
