package resp

import (
	"bytes"
	"errors"

	"github.com/ticketd/ticketd/internal/problem"
)

// These bound the memory and the time that one command can take to read.
const (
	maxCommandBytes = 32 << 10
	maxArgs         = 256
	maxLengthDigits = 18 // so that a length cannot overflow
)

var (
	errIncomplete = errors.New("the command has not all arrived")
	errProtocol   = problem.New(problem.Invalid, "protocol error: send an array of bulk strings, or words on one line")
	errTooLarge   = problem.New(problem.TooLarge, "a command has at most %d bytes and %d arguments", maxCommandBytes, maxArgs)
)

// parse appends the words of the first command in data to args, and returns
// what follows the command. The words point into data. A blank line has none.
func parse(args [][]byte, data []byte) (_ [][]byte, rest []byte, err error) {
	if len(data) > 0 && data[0] == '*' {
		args, rest, err = parseArray(args, data)
	} else {
		args, rest, err = parseLine(args, data)
	}
	if errors.Is(err, errIncomplete) && len(data) >= maxCommandBytes {
		err = errTooLarge
	}
	return args, rest, err
}

func parseArray(args [][]byte, data []byte) ([][]byte, []byte, error) {
	count, data, err := parseLength(data, '*', maxArgs)
	if err != nil {
		return args, nil, err
	}
	for range count {
		var size int
		size, data, err = parseLength(data, '$', maxCommandBytes)
		if err != nil {
			return args, nil, err
		}
		if len(data) < size+2 {
			return args, nil, errIncomplete
		}
		if data[size] != '\r' || data[size+1] != '\n' {
			return args, nil, errProtocol
		}
		args, data = append(args, data[:size]), data[size+2:]
	}
	return args, data, nil
}

// parseLength reads a line such as "$5\r\n".
func parseLength(data []byte, marker byte, limit int64) (length int, rest []byte, err error) {
	var n int64
	for i, b := range data {
		switch {
		case i == 0 && b == marker:
		case i > 0 && i <= maxLengthDigits && '0' <= b && b <= '9':
			n = n*10 + int64(b-'0')
		case i < 2 || b != '\r':
			return 0, nil, errProtocol
		case n > limit:
			return 0, nil, errTooLarge
		case i+1 == len(data):
			return 0, nil, errIncomplete
		case data[i+1] != '\n':
			return 0, nil, errProtocol
		default:
			return int(n), data[i+2:], nil
		}
	}
	return 0, nil, errIncomplete
}

// parseLine reads a command as typed into nc. No name or token holds a space, so
// quotes around a word are simply dropped.
func parseLine(args [][]byte, data []byte) ([][]byte, []byte, error) {
	line, rest, found := bytes.Cut(data, []byte("\n"))
	if !found {
		return args, nil, errIncomplete
	}
	for word := range bytes.FieldsSeq(bytes.TrimPrefix(line, []byte("\uFEFF"))) {
		if len(args) == maxArgs {
			return args, nil, errTooLarge
		}
		if last := len(word) - 1; last > 0 && word[0] == word[last] && (word[0] == '"' || word[0] == '\'') {
			word = word[1:last]
		}
		args = append(args, word)
	}
	// Any web page can make a browser post to this port, with commands for a body.
	// Hanging up at the request line keeps them from running.
	if len(args) == 3 && bytes.HasPrefix(args[2], []byte("HTTP/")) {
		return args, nil, problem.New(problem.Invalid, "this port speaks the Redis protocol; send HTTP to the node's --http-addr")
	}
	return args, rest, nil
}
