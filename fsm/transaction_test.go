package fsm

import (
	"fmt"
	"strconv"
	"strings"
)

// "transact a:2,b/p:0" takes two IDs of a, and reads the partition p of b.
func init() {
	verbs["transact"] = func(s step) (string, error) {
		cmd := &GrantAll{RetryKey: fmt.Sprint(s.int("retry", int64(s.index)+100))}
		for draw := range strings.SplitSeq(s.name, ",") {
			counter, count, _ := strings.Cut(draw, ":")
			name, partition, _ := strings.Cut(counter, "/")
			size, _ := strconv.ParseInt(count, 10, 64)
			cmd.Draws = append(cmd.Draws, Draw{Counter: Counter{name, partition}, Size: size})
		}
		err := s.do(cmd)
		var replies []string
		for _, d := range cmd.Draws {
			if d.Size == 0 {
				replies = append(replies, fmt.Sprint("at ", d.Before))
			} else {
				replies = append(replies, fmt.Sprintf("%d..%d after %d", d.Block.First, d.Block.Last(), d.Before))
			}
		}
		return strings.Join(replies, ", "), err
	}
}
