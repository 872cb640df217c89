package resp

import (
	"errors"
	"regexp"
	"slices"
	"testing"
)

func FuzzParse(f *testing.F) {
	for _, seed := range []string{encode("INCRBY orders 10", "PING"), "INCR 'orders'\r\n", "*0\r\n", "*1\r\n$0\r\n\r\n", "*1\r\n$-1\r\n", "*2\r"} {
		f.Add([]byte(seed))
	}
	leadingZeros := regexp.MustCompile(`([*$])0+`)
	trim := func(data []byte) string { return leadingZeros.ReplaceAllString(string(data), "$1") }
	f.Fuzz(func(t *testing.T, data []byte) {
		args, rest, err := parse(nil, data)
		if err != nil {
			return
		}
		command := data[:len(data)-len(rest)]
		if len(command) == 0 || len(args) > maxArgs {
			t.Fatalf("%d arguments from %d bytes", len(args), len(command))
		}
		for cut := range min(len(command), 200) {
			if _, _, err := parse(nil, command[:cut]); !errors.Is(err, errIncomplete) {
				t.Fatalf("the first %d bytes give %v", cut, err)
			}
		}
		if data[0] == '*' && len(args) > 0 {
			var again replies
			again.array(len(args))
			for _, arg := range args {
				again.bulk(string(arg))
			}
			if trim(again.data) != trim(command) {
				t.Fatalf("got %q from %q", args, command)
			}
		}
	})
}

// FuzzSession checks that the replies do not depend on how TCP cuts up the commands.
func FuzzSession(f *testing.F) {
	for _, script := range conversations {
		var input string
		for pair := range slices.Chunk(script, 2) {
			input += encode(pair[0])
		}
		f.Add(input, uint(len(input)/2))
	}
	f.Add("INCR small\nINCRBY small 8\nHELLO 3 AUTH a b\nINCRBY small 8\nINCRBY small 8\n", uint(3))
	f.Fuzz(func(t *testing.T, input string, cut uint) {
		if len(input) > 600 { // so that the replies fit in one write
			input = input[:600]
		}
		cut %= uint(len(input) + 1)
		if whole, parts := answers(newLog(), input), answers(newLog(), input[:cut], input[cut:]); whole != parts {
			t.Fatalf("whole: %q\nin parts: %q", whole, parts)
		}
	})
}
