package fsm

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"sync"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"

	"github.com/ticketd/ticketd/internal/codec"
)

// changes returns actions that between them change every part of a state.
// Refusals are a part of the mix.
func changes(m *machine) map[string]func(*rapid.T) {
	name, word := rapid.StringMatching("[ab]"), rapid.StringMatching("[a-f]{1,2}(-longer-word)?")
	key := rapid.StringMatching("[a-z]{0,2}")
	define := func(name string) {
		_ = m.do(&PutSequence{Name: name, Start: 1, Step: 1, Max: -1, Partitioned: name == "a", KeepKeys: 4})
		_ = m.do(&PutSequence{Name: "ledger", Start: 5, Step: 1, Max: -1, Partitioned: true, Ledger: true})
		_ = m.do(&PutCodeSpace{Name: name, Format: CodeFormat{Alphabet: "digits", Length: 6}, BlockedWords: []string{fmt.Sprint(m.index)}, SetBlockedWords: true})
		_ = m.do(&PutSnowflake{Name: name, Definition: SnowflakeDefinition{Bits: "time:41,worker:2,sequence:2", TickMS: 1, MaxTTLMS: 1000}})
	}
	define("a")
	m.header.Limits.Keys, m.header.Limits.LedgerRows = 6, 20
	var lease Lease
	return map[string]func(*rapid.T){
		"define": func(t *rapid.T) { define(name.Draw(t, "name")) },
		"retire": func(t *rapid.T) {
			_ = m.do(&Retire{Kind: rapid.SampledFrom([]Kind{Sequences, CodeSpaces, Snowflakes}).Draw(t, "kind"), Name: name.Draw(t, "name")})
		},
		"grant": func(t *rapid.T) {
			for _, key := range rapid.SliceOfN(key, 1, 4).Draw(t, "keys") {
				_ = m.do(&Grant{Name: "a", Partition: word.Draw(t, "partition"), Key: key, RetryKey: rapid.Bool().Draw(t, "retry")})
				_ = m.do(&Grant{Name: "b", Key: key})
				_ = m.do(&Grant{Name: "ledger", Partition: name.Draw(t, "partition"), Key: key})
			}
		},
		"advance": func(t *rapid.T) {
			_ = m.do(&Advance{Name: "ledger", Partition: name.Draw(t, "partition"), Past: int64(m.index)})
		},
		"claim": func(t *rapid.T) {
			_ = m.do(&ClaimAlias{Name: name.Draw(t, "name"), Alias: word.Draw(t, "alias"), Key: key.Draw(t, "key")})
		},
		"import": func(t *rapid.T) {
			_ = m.do(&ImportCodes{Name: name.Draw(t, "name"), Codes: rapid.SliceOfN(rapid.StringMatching("0[0-2][0-9]{4}"), 1, 5).Draw(t, "codes")})
		},
		"draw": func(t *rapid.T) {
			grant := &GrantRange{Name: name.Draw(t, "name"), Node: key.Draw(t, "node")}
			if m.do(grant) == nil {
				_ = m.do(&TakeCodes{Name: grant.Name, First: grant.First, Picks: offsets(0, rapid.Int64Range(1, int64(grant.Size)).Draw(t, "picks"))})
			}
		},
		"lease": func(t *rapid.T) {
			take := &TakeLease{Name: "a", Nonce: word.Draw(t, "nonce")}
			if m.do(take) == nil {
				lease = take.Lease
			}
		},
		"renew":   func(*rapid.T) { m.header.NowMS += 400; _ = m.do(&RenewLease{Name: "a", Secret: lease.Secret}) },
		"release": func(*rapid.T) { _ = m.do(&ReleaseLease{Name: "a", Secret: lease.Secret, LastMS: m.header.NowMS}) },
		"token": func(t *rapid.T) {
			m.must(&RevokeToken{Hash: TokenHash{byte(m.index - 1)}})
			_ = m.do(&PutToken{Token: Token{Name: word.Draw(t, "token"), Role: RoleIssue, Hash: TokenHash{byte(m.index)}}})
		},
		"expel": func(t *rapid.T) { m.must(&Expel{ID: word.Draw(t, "node")}) },
		"skip": func(*rapid.T) {
			for _, state := range []*State{m.state, m.replica} {
				state.SkipAll(func(Kind, string) Skip { return Skip{Count: 1} })
			}
			_ = m.do(&Freeze{Name: "a"})
		},
	}
}

// Each view is written twice: at once, beside the entries that follow, and after the last of them.
func TestAViewStaysAsTheStateWasAtItsIndex(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := newMachineOfAnyFormat(t)
		var writing sync.WaitGroup
		defer writing.Wait()
		type taken struct {
			view        *View
			want        []byte
			early, late bytes.Buffer
		}
		var views []*taken
		actions := changes(m)
		actions[""] = func(t *rapid.T) {
			if rapid.IntRange(0, 2).Draw(t, "view") > 0 {
				return
			}
			// The replica is encoded in place, so it never forks anything.
			v := &taken{view: m.state.View(), want: codec.Append(nil, m.replica.fields)}
			views = append(views, v)
			writing.Go(func() { _, _ = v.view.WriteTo(&v.early) })
		}
		t.Repeat(actions)
		writing.Wait()
		for _, v := range views {
			size, err := v.view.WriteTo(&v.late)
			if err != nil || size != int64(len(v.want)) || !bytes.Equal(v.early.Bytes(), v.want) || !bytes.Equal(v.late.Bytes(), v.want) {
				t.Fatalf("the view at index %d is not the state at that index; it has %d bytes of %d, and the error is %v", v.view.Index(), size, len(v.want), err)
			}
			loaded := New()
			if err := loaded.Load(iotest.OneByteReader(&v.late)); err != nil || !bytes.Equal(codec.Append(nil, loaded.fields), v.want) {
				t.Fatalf("the view at index %d changed on its way through Load: %v", v.view.Index(), err)
			}
		}
		m.restart()
	})
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func TestAStateThatIsBeingReplacedHoldsNoTablesAndGivesNoAnswers(t *testing.T) {
	m := newMachine(t)
	m.must(&PutSequence{Name: "s", Start: 1, Step: 1, Max: -1, Partitioned: true})
	m.must(&Grant{Name: "s", Partition: "p", Key: "k"})
	m.must(&Retire{Kind: Sequences, Name: "s"})
	m.must(&PutCodeSpace{Name: "c", Format: CodeFormat{Alphabet: "digits", Length: 6}, Reserved: []string{"taken"}})
	want, _ := m.state.Snapshot()
	earlier, snapshot := m.state.View(), bytes.NewReader(want)
	entry, _ := m.leader.Propose(m.header, nil)

	err := m.state.Install(readerFunc(func(p []byte) (int, error) {
		s, c := m.state.generators[Sequences].byName["s"].(*sequence), m.state.generators[CodeSpaces].byName["c"].(*codeSpace)
		if held := s.keys.Len() + s.partitions.Len() + c.words.short.Len(); held > 0 {
			t.Errorf("the old state still has %d entries", held)
		}
		if _, dropAll := m.state.SequenceFloor("s"); !dropAll {
			t.Error("a retired sequence may be served again")
		}
		if _, ok := m.leader.Serve(Parse(Encode(&LookUpCode{Name: "c", Code: "taken"})), 0); ok {
			t.Error("a former leader answered")
		}
		if _, _, err := m.state.Partitions("s", Page{Limit: 1}); !errors.Is(err, errIncomplete) {
			t.Errorf("a list of partitions gave %v", err)
		}
		_, viewErr := m.state.View().WriteTo(io.Discard)
		if _, err := m.state.Apply(9, entry); !errors.Is(err, errIncomplete) || !errors.Is(viewErr, errIncomplete) {
			t.Errorf("Apply gave %v, and a view %v", err, viewErr)
		}
		return snapshot.Read(p)
	}))
	var old bytes.Buffer
	_, _ = earlier.WriteTo(&old)
	if got, _ := m.state.Snapshot(); err != nil || !bytes.Equal(got, want) || !bytes.Equal(old.Bytes(), want) {
		t.Errorf("the new state or an earlier view is not whole: %v", err)
	}
}
