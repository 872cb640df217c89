package bugs

import "github.com/ticketd/ticketd/jepsen/internal/build"

func init() {
	register(Bug{
		Name: "keys-lost-at-failover", About: "a new leader starts with no idempotency keys",
		Workloads: []string{"keys"}, Faults: []string{"kill"},
		Patches: []build.Patch{{
			File: "fsm/leader.go",
			Old:  "func (s *State) Lead(holder Holder) *Leader {",
			New: `func (s *State) Lead(holder Holder) *Leader {
				if PLANTED {
					s.mu.Lock()
					defer s.mu.Unlock()
					for _, g := range s.generators[Sequences].byName {
						g.base().keys = keyTable{keep: g.base().keys.keep}
					}
				}`,
		}},
	})
	register(Bug{
		Name: "no-term-probe", About: "the leader serves from its reservation without asking whether it still leads",
		Workloads: []string{"blocks"}, Faults: []string{"pause"},
		Patches: []build.Patch{{File: "cluster/internal/readindex/readindex.go",
			Old: "missing := p.quorum", New: "missing := p.quorum\nif PLANTED { missing = 0 }"}},
	})
	register(Bug{
		Name: "reservation-kept", About: "a reservation outlives its term, and the next leader serves it too",
		Workloads: []string{"blocks"}, Faults: []string{"kill"},
		Patches: []build.Patch{{
			File: "fsm/leader.go",
			Old:  "func (s *State) Lead(holder Holder) *Leader {",
			New:  "func (s *State) Lead(holder Holder) *Leader {\nif PLANTED { holder = Holder{Term: 1} }",
		}},
	})
}
