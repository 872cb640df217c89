package service_test

import (
	"strings"
	"testing"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/problem"
	"github.com/ticketd/ticketd/internal/testkit"
	"github.com/ticketd/ticketd/server/internal/service"
	"github.com/ticketd/ticketd/server/internal/service/servicetest"
)

func TestNoTwoPartitionsOfAFormatPrintAlike(t *testing.T) {
	const composed, decomposed = "M\u00fcller", "Mu\u0308ller"
	const oldComposed, oldDecomposed = "Ren\u00e9", "Rene\u0301"
	log := servicetest.NewLog(
		&fsm.PutSequence{Name: "s", Start: 1, Step: 1, Max: -1, Partitioned: true, Format: "{partition}-{id}"},
		&fsm.PutSequence{Name: "unprinted", Start: 1, Step: 1, Max: -1, Partitioned: true},
		&fsm.Grant{Name: "s", Partition: oldDecomposed},
	)
	issuer, s := issuerOn(t, log, service.Config{})
	caller := testkit.Must(s.Authenticate(t.Context(), ""))(t)
	ways := map[string]func(partition string) error{
		"a block": func(partition string) error {
			_, _, err := issuer.Block(t.Context(), service.BlockRequest{Partition: partition})
			return err
		},
		"an advance": func(partition string) error {
			_, err := testkit.Must(caller.Admin("s"))(t).Advance(t.Context(), service.Advance{Partition: partition, Past: new(int64(5))})
			return err
		},
		"an import's preview": func(partition string) error {
			_, err := testkit.Must(caller.Admin("s"))(t).Advance(t.Context(),
				service.Advance{Partitions: service.LastIDs{partition: 5}, DryRun: true})
			return err
		},
		"a transaction": func(partition string) error {
			return caller.Transact(t.Context(), []fsm.Draw{
				{Counter: fsm.Counter{Name: "unprinted", Partition: decomposed}, Size: 1},
				{Counter: fsm.Counter{Name: "s", Partition: partition}, Size: 1},
			}, false)
		},
	}
	for way, use := range ways {
		for partition, want := range map[string]string{composed: "", decomposed: "NFC", oldDecomposed: "", oldComposed: "prints like"} {
			err := use(partition)
			if want == "" && err != nil || want != "" && (!problem.Is(err, problem.Invalid) || !strings.Contains(err.Error(), want)) {
				t.Errorf("%s of %+q gives %v, want %q", way, partition, err, want)
			}
		}
	}
}
