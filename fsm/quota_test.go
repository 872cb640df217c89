package fsm

import (
	"fmt"
	"strings"
)

func init() {
	verbs["warnings"] = func(s step) (string, error) { return strings.Join(s.state.QuotaWarnings(s.header.Limits), " | "), nil }
	// fill takes one number under each of so many keys, and stops at the first refusal.
	verbs["fill"] = func(s step) (string, error) {
		for i := range s.int("keys", 0) {
			if err := s.do(&Grant{Name: s.name, Partition: s.args["partition"], Key: fmt.Sprint("k-", i)}); err != nil {
				return "", err
			}
		}
		return "ok", nil
	}
}
