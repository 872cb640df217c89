package fsm

import (
	"fmt"
	"strconv"
	"strings"
)

func init() {
	verbs["advance-all"] = func(s step) (string, error) {
		cmd := &AdvancePartitions{Name: s.name}
		for pair := range strings.SplitSeq(s.args["past"], ",") {
			partition, text, _ := strings.Cut(pair, "@")
			id, _ := strconv.ParseInt(text, 10, 64)
			cmd.Past = append(cmd.Past, LastID{partition, id})
		}
		err := s.do(cmd)
		return fmt.Sprintf("%d partitions, ahead %v", cmd.Info.Partitions, cmd.Ahead), err
	}
	verbs["partitions"] = func(s step) (string, error) {
		infos, next, err := s.replica.Partitions(s.name, Page{Prefix: s.args["prefix"], After: s.args["after"], Limit: s.int("limit", 100)})
		return fmt.Sprintf("%v next page %q", infos, next), err
	}
}
