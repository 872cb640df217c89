package fsm

import (
	"fmt"
	"testing"
)

func TestABusyGeneratorOutranksFullerOnesThatAreIdle(t *testing.T) {
	m := newMachine(t)
	m.must(&PutSequence{Name: "Tickets", Start: 1, Step: 1, Max: 100_000})
	for i := range 2 * namedInTrouble {
		m.must(&PutSequence{Name: fmt.Sprint("idle", i), Start: 1, Step: 1, Max: 100})
		m.must(&Advance{Name: fmt.Sprint("idle", i), Past: 96})
	}
	m.must(&Grant{Name: "Tickets", Size: 1, Key: "first"})
	m.header.NowMS += 30 * 60 * 1000
	m.must(&Grant{Name: "Tickets", Size: 20_000, Key: "second"})

	groups := m.state.Troubles("", m.header.NowMS)
	if len(groups) != 1 || groups[0].Count != 2*namedInTrouble+1 || len(groups[0].Worst) != namedInTrouble {
		t.Fatalf("the troubles are %+v", groups)
	}
	if first := groups[0].Worst[0]; first.Name != "Tickets" || first.SecondsLeft != 7200 {
		t.Errorf("the worst is %+v, want the one that lasts two hours", first)
	}
	for page, want := range map[Page]string{
		{Limit: 1}: "idle0", {Limit: 1, Urgent: true}: "Tickets", {Limit: 1, Contains: "tICK"}: "Tickets",
	} {
		listing, err := m.state.FullestSequences(page, m.header.NowMS)
		if err != nil || listing.Infos[0].Name != want {
			t.Errorf("%+v: %+v, want %s: %v", page, listing.Infos, want, err)
		}
	}
}

func TestAFullPartitionIsStillNamedAfterARestart(t *testing.T) {
	m := newMachine(t)
	m.must(&PutSequence{Name: "bills", Start: 1, Step: 1, Max: 10, Partitioned: true})
	for partition, size := range map[string]int64{"acme": 3, "bolt": 10, "core": 9} {
		m.must(&Grant{Name: "bills", Partition: partition, Size: size})
	}
	for range 2 {
		groups := m.state.Troubles("", m.header.NowMS)
		if len(groups) != 1 || groups[0].Trouble != TroubleExhausted || groups[0].Worst[0].Partition != "bolt" {
			t.Errorf("the troubles are %+v", groups)
		}
		m.restart()
	}
}

func TestAClosedPartitionIsNoTrouble(t *testing.T) {
	m := newMachine(t)
	m.must(&RaiseFormat{To: NewestFormat})
	m.must(&PutSequence{Name: "bills", Start: 1, Step: 1, Max: 10, Partitioned: true})
	m.must(&Grant{Name: "bills", Partition: "2025", Size: 9})
	m.header.NowMS += 30 * 60 * 1000
	for _, step := range []struct {
		cmd  Command
		want string
	}{
		{&Grant{Name: "bills", Partition: "2026", Size: 10}, "exhausted 2026"},
		{&ClosePartitions{Name: "bills", Prefix: "2026", Closed: true}, "running_out 2025"},
		{&ClosePartitions{Name: "bills", Prefix: "2025", Closed: true}, ""},
		{&ClosePartitions{Name: "bills", Prefix: "2026"}, "exhausted 2026"},
		{&ClosePartitions{Name: "bills", Prefix: "2026", Closed: true}, ""},
		{&Forget{Name: "bills", Prefix: "2026"}, ""},
		{&Advance{Name: "bills", Partition: "2025", Past: 10}, ""},
		{&Grant{Name: "bills", Partition: "2027", Size: 2}, ""},
		{&Grant{Name: "bills", Partition: "2027", Size: 6}, "running_out 2027"},
	} {
		m.must(step.cmd)
		for range 2 {
			got := ""
			for _, group := range m.state.Troubles("", m.header.NowMS) {
				got = fmt.Sprint(group.Trouble, " ", group.Worst[0].Partition)
			}
			if got != step.want {
				t.Errorf("after %+v, the trouble is %q, want %q", step.cmd, got, step.want)
			}
			m.restart()
		}
	}
}
