package fsm

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/ticketd/ticketd/internal/problem"
)

func init() {
	verbs["numbered"] = func(s step) (string, error) {
		cmd := &PutSequence{Name: s.name, Start: s.int("start", 1), Step: s.int("step", 1), Max: s.int("max", -1), KeepKeys: s.int("keep_keys", 0),
			Headroom: s.int("headroom", 0), Partitioned: s.args["partitioned"] == "true", Ledger: s.args["ledger"] == "true", Format: s.args["format"]}
		cmd.HiddenParts = s.int("hidden_parts", 0)
		err := s.do(cmd)
		return fmt.Sprintf("format %q, ledger %t, %d rows", cmd.Info.Format, cmd.Info.Ledger, cmd.Info.LedgerRows), err
	}
	verbs["ledger"] = func(s step) (string, error) {
		cmd := &ListLedger{Name: s.name, LedgerQuery: LedgerQuery{
			Partition: s.args["partition"], Prefix: s.args["prefix"], Key: s.args["key"], ID: s.int("id", -1), Limit: s.int("limit", 100),
		}}
		if s.args["ago"] != "" {
			cmd.SinceMS, cmd.UntilMS = s.header.NowMS-s.int("ago", 0), s.header.NowMS
		}
		var all []LedgerRow
		var err error
		for more := true; more; more = cmd.Cursor != 0 {
			cmd.Page = LedgerPage{}
			err = s.do(cmd)
			all, cmd.Cursor = append(all, cmd.Page.Rows...), cmd.Page.Next
		}
		var rows []string
		for _, r := range all {
			rows = append(rows, strings.TrimSpace(fmt.Sprintf("%s %d..%d %s", r.Partition, r.First, r.Last, []string{r.Key, "(start)", "(advance)", "(restore)"}[r.Outcome])))
		}
		return "[" + strings.Join(rows, ", ") + "]", err
	}
}

// ledger reads all the pages of a query of the sequence s.
func (m *machine) ledger(q LedgerQuery) (rows []LedgerRow, pages int) {
	for {
		list := &ListLedger{Name: "s", LedgerQuery: q}
		if q.Partition != "" && problem.Is(m.do(list), problem.NotFound) {
			return nil, 1 // it has never been used
		}
		list.Page = LedgerPage{}
		if m.must(list); int64(len(list.Page.Rows)) > q.Limit {
			m.t.Fatalf("%+v gave %d rows", q, len(list.Page.Rows))
		}
		rows, pages = append(rows, list.Page.Rows...), pages+1
		if q.Cursor = list.Page.Next; q.Cursor == 0 {
			return rows, pages
		}
	}
}

func TestALedgerAccountsForEveryNumber(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := newMachine(t)
		m.must(&RaiseFormat{To: NewestFormat})
		put := &PutSequence{Name: "s", Start: rapid.Int64Range(1, 9).Draw(t, "start"), Step: rapid.Int64Range(1, 3).Draw(t, "step"), Max: -1,
			KeepKeys: 1, Partitioned: rapid.Bool().Draw(t, "partitioned"), Ledger: true}
		m.must(put)
		m.header.Limits.Keys, m.header.Limits.LedgerRows = 1, rapid.Int64Range(5, 200).Draw(t, "rows")
		partitions := []string{""}
		if put.Partitioned {
			partitions = []string{"a", "b", "c"}
		}
		partition, key, past := rapid.SampledFrom(partitions), rapid.StringMatching("[a-z]"), rapid.Int64Range(0, 150)
		granted := map[[2]string]Block{}
		query := func(t *rapid.T, partition, key string, id int64) []LedgerRow {
			rows, _ := m.ledger(LedgerQuery{Partition: partition, Key: key, ID: id, Limit: rapid.Int64Range(1, 8).Draw(t, "limit")})
			return rows
		}
		restore := func(skip Skip) {
			for _, state := range []*State{m.state, m.replica} {
				state.lookUp(generatorID{Sequences, "s"}).base().horizon += 3
				state.SkipAll(func(Kind, string) Skip { return skip })
			}
		}

		t.Repeat(map[string]func(*rapid.T){
			"grant": func(t *rapid.T) {
				for _, key := range rapid.SliceOfN(key, 1, 12).Draw(t, "keys") {
					g := &Grant{Name: "s", Partition: partition.Draw(t, "partition"), Key: key, Size: 1 + int64(key[0]%3)}
					err := m.do(g)
					first, known := granted[[2]string{g.Partition, key}]
					if !known && problem.Is(err, problem.LimitReached) && m.state.totals.ledgerRows*10 >= m.header.Limits.LedgerRows*9 {
						continue
					}
					if err != nil || g.Replayed != known || known && g.Block != first {
						t.Fatalf("%+v gave %v; the key had %+v", g, err, first)
					}
					granted[[2]string{g.Partition, key}] = g.Block
				}
			},
			"advance": func(t *rapid.T) {
				m.must(&Advance{Name: "s", Partition: partition.Draw(t, "partition"), Past: past.Draw(t, "past")})
			},
			"import": func(t *rapid.T) {
				_ = m.do(&AdvancePartitions{Name: "s", Past: []LastID{{"a", past.Draw(t, "a")}, {"b", past.Draw(t, "b")}}})
			},
			"restore": func(t *rapid.T) {
				restore(Skip{Count: rapid.Uint64Range(0, 4).Draw(t, "count"), ToHorizon: rapid.Bool().Draw(t, "archive"), NowMS: 1})
			},
			"restart": func(*rapid.T) { m.restart() },
			"": func(t *rapid.T) {
				keyed := 0
				for _, p := range partitions {
					next := (put.Start-1)%put.Step + 1
					for _, r := range query(t, p, "", -1) {
						if r.First != next || r.Last < r.First || r.Partition != p {
							t.Fatalf("%+v comes where %d of %q should", r, next, p)
						}
						if next = r.Last + put.Step; r.Outcome == Granted {
							if b := granted[[2]string{p, r.Key}]; b.First != r.First || b.Last() != r.Last {
								t.Fatalf("the ledger has %+v, and the caller got %+v", r, b)
							}
							keyed++
						}
					}
					get := &GetSequence{Name: "s", Partition: p}
					m.must(get)
					unused := p != "" && get.Info.Used == 0 // its ledger is refused
					if want, _ := get.Info.Next(); next != want && !unused {
						t.Fatalf("the rows of %q end before %d, and it goes on at %d", p, next, want)
					}
				}
				if keyed != len(granted) || m.state.totals.ledgerRows != m.state.lookUp(generatorID{Sequences, "s"}).(*sequence).ledgerRows() {
					t.Fatalf("the ledger has %d of %d grants, and the total of rows is %d", keyed, len(granted), m.state.totals.ledgerRows)
				}

				// Every filter selects from the unfiltered rows.
				p := rapid.SampledFrom(append(partitions, "")).Draw(t, "partition")
				k, id := rapid.OneOf(rapid.Just(""), key).Draw(t, "key"), rapid.OneOf(rapid.Just[int64](-1), past).Draw(t, "id")
				want := slices.DeleteFunc(query(t, p, "", -1), func(r LedgerRow) bool {
					return k != "" && r.Key != k || id >= 0 && (id < r.First || id > r.Last || (id-r.First)%put.Step != 0)
				})
				got := query(t, p, k, id)
				for _, rows := range [][]LedgerRow{got, want} {
					slices.SortStableFunc(rows, func(a, b LedgerRow) int { return cmp.Compare(a.Partition, b.Partition) })
				}
				if !slices.Equal(got, want) {
					t.Fatalf("partition %q, key %q and ID %d gave %v, want %v", p, k, id, got, want)
				}
			},
		})
	})
}

func TestAPageOfALedgerLooksAtFewRowsAndMissesNone(t *testing.T) {
	m := newMachine(t)
	m.must(&RaiseFormat{To: NewestFormat})
	m.must(&PutSequence{Name: "s", Start: 1, Step: 1, Max: -1, Partitioned: true, Ledger: true})
	const partitions = 2*MaxPageLimit + 1
	key := strings.Repeat("k", maxKeyLength)
	for i := range partitions {
		m.must(&Grant{Name: "s", Partition: fmt.Sprintf("%0256d", i), Key: key, Size: int64(1 + i/(partitions-1))})
	}
	for _, q := range []LedgerQuery{{ID: 2}, {ID: 2, Key: key}} {
		q.Limit = MaxPageLimit
		if rows, pages := m.ledger(q); len(rows) != 1 || pages != 3 {
			t.Errorf("the one partition with an ID 2 gave %d rows in %d pages", len(rows), pages)
		}
	}
	list := &ListLedger{Name: "s", LedgerQuery: LedgerQuery{ID: -1, Limit: MaxPageLimit}}
	m.must(list)
	if rows, _ := m.ledger(list.LedgerQuery); len(rows) != partitions || len(list.Page.Rows) == MaxPageLimit {
		t.Errorf("there are %d rows, and %d large ones on a page", len(rows), len(list.Page.Rows))
	}
}

func TestAGrantInDoubtIsInTheLedgerWithoutItsKey(t *testing.T) {
	m := newMachine(t)
	m.must(&RaiseFormat{To: NewestFormat})
	m.must(&PutSequence{Name: "s", Start: 1, Step: 1, Max: -1, Ledger: true})
	grant := &Grant{Name: "s", Key: "k", Size: 1}
	entry, _ := m.leader.Propose(m.header, ParseAll(Encode(grant)))
	m.index++
	if err := m.state.ApplyInDoubt(m.index, entry); err != nil {
		t.Fatal(err)
	}
	m.copyToReplica()
	m.must(grant)
	want := []LedgerRow{{"", 1, 1, SkippedByRestore, "", m.header.NowMS}, {"", 2, 2, Granted, "k", m.header.NowMS}}
	if rows, _ := m.ledger(LedgerQuery{ID: -1, Limit: 9}); !slices.Equal(rows, want) {
		t.Errorf("got %v", rows)
	}
}
