package service_test

import (
	"strings"
	"testing"

	"github.com/ticketd/ticketd/client"
	"github.com/ticketd/ticketd/internal/testkit"
	"github.com/ticketd/ticketd/server/servertest"
)

func TestAListStaysWithinBothItsPrefixAndTheTokens(t *testing.T) {
	t.Parallel()
	cluster := servertest.Start(t, 1, servertest.Secure(t))
	admin := cluster.Client()
	for _, name := range []string{"a.x", "b.x", "b.y", "bb", "c.x"} {
		testkit.Must(admin.CreateSequence(t.Context(), name, client.SequenceConfig{}))(t)
	}
	token := testkit.Must(admin.CreateToken(t.Context(), "b", client.TokenConfig{Role: "issue", Prefix: "b."}))(t)
	tenant := cluster.Client(client.WithToken(token.Secret))

	for prefix, want := range map[string]string{"": "b.x b.y", "b": "b.x b.y", "b.y": "b.y", "a": "", "bb": "", "c.x": ""} {
		for _, fullest := range []bool{false, true} {
			listing := testkit.Must(tenant.ListSequences(t.Context(), client.ListOptions{Prefix: prefix, Fullest: fullest}))(t)
			var names []string
			for _, s := range listing.Items {
				names = append(names, s.Name)
			}
			if strings.Join(names, " ") != want || fullest && listing.Total != len(names) {
				t.Errorf("prefix %q, fullest %v: %v of %d, want %q", prefix, fullest, names, listing.Total, want)
			}
		}
	}
}
