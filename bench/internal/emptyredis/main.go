// Emptyredis is the least that a Go server can do for a Redis client: it answers
// every command with the same integer. It listens on the address that is its argument.
package main

import (
	"bytes"
	"log"
	"net"
	"os"
)

const (
	bufferBytes = 4 << 10
	reply       = ":1000000000\r\n" // about as long as a counter's
)

// replies holds an answer to as many commands as one read could bring.
var replies = bytes.Repeat([]byte(reply), bufferBytes)

func main() {
	listener, err := net.Listen("tcp", os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	for {
		conn, err := listener.Accept()
		if err != nil {
			log.Fatal(err)
		}
		go serve(conn)
	}
}

// serve costs one read and one write for all the commands that arrive together. It does not even
// parse them: each starts with an asterisk, and those of the benchmark hold no other.
func serve(conn net.Conn) {
	defer conn.Close()
	buffer := make([]byte, bufferBytes)
	for {
		n, err := conn.Read(buffer)
		if err != nil {
			return
		}
		commands := bytes.Count(buffer[:n], []byte("*"))
		_, err = conn.Write(replies[:commands*len(reply)])
		if err != nil {
			return
		}
	}
}
