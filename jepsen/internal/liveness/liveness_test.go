package liveness

import (
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestAMajorityReachesItselfBothWays(t *testing.T) {
	for _, c := range []struct{ sound, cuts, want string }{
		{"abcde", "", "abcde"},
		{"ab", "", ""},
		{"abc", "ca", ""},
		{"abcd", "ca", "bcd"},
		{"abcde", "ac ad bc bd", "cde"},
		{"abcde", "ab bc cd de ea", ""},
	} {
		got := Majority([]rune(c.sound), func(group []rune) bool { return len(group) >= 3 },
			func(from, to rune) bool { return !slices.Contains(strings.Fields(c.cuts), string([]rune{from, to})) })
		if string(got) != c.want {
			t.Errorf("of %s with the cuts %q: got %q, want %q", c.sound, c.cuts, string(got), c.want)
		}
	}
}

func TestAwait(t *testing.T) {
	const never = time.Hour
	for name, c := range map[string]struct {
		grantTakes, majorityLasts time.Duration
		want                      Outcome
	}{
		"a slow answer counts": {GrantLimit - time.Second, never, Granted},
		"a late one does not":  {GrantLimit + time.Second, never, Stalled},
		"the majority ends":    {never, time.Second, NoMajority},
	} {
		synctest.Test(t, func(t *testing.T) {
			start := time.Now()
			got := Await(func() []string {
				if time.Since(start) > c.majorityLasts {
					return nil
				}
				return []string{"refuses", "grants"}
			}, func(node string, answer func(bool)) {
				if node == "refuses" {
					go answer(false)
				} else {
					time.AfterFunc(c.grantTakes, func() { answer(true) })
				}
			})
			if got != c.want {
				t.Errorf("%s: got outcome %d, want %d", name, got, c.want)
			}
		})
	}
}
