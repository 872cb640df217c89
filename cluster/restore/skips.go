package restore

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ticketd/ticketd/fsm"
)

// Skips are how many IDs or codes the operator tells a restore to burn. A snowflake takes none: it skips time.
type Skips struct {
	// Usual is for every generator that ByPath does not name. With an archive it counts from the horizon.
	Usual    uint64
	HasUsual bool
	// ByPath counts from where the saved state stands, also with an archive.
	ByPath map[string]uint64
}

// Path names a generator as KIND/NAME.
func Path(kind fsm.Kind, name string) string { return string(kind) + "/" + name }

func (s Skips) of(kind fsm.Kind, name string) (count uint64, given bool) {
	switch {
	case kind == fsm.Snowflakes:
		return 0, false
	case s.names(kind, name):
		return s.ByPath[Path(kind, name)], true
	}
	return s.Usual, s.HasUsual
}

func (s Skips) names(kind fsm.Kind, name string) bool {
	_, named := s.ByPath[Path(kind, name)]
	return named
}

// checkNames refuses a mistyped name, which would leave its generator with too small a skip.
func (s Skips) checkNames(skipped []fsm.Skipped) error {
	unknown := maps.Clone(s.ByPath)
	for _, g := range skipped {
		delete(unknown, Path(g.Before.Kind, g.Before.Name))
	}
	if len(unknown) == 0 {
		return nil
	}
	return &Error{
		Cause:  fmt.Errorf("--skip names %s, which the saved state does not hold", strings.Join(slices.Sorted(maps.Keys(unknown)), ", ")),
		Advice: "Nothing was changed. 'ticketd backup inspect' lists the generators.",
	}
}
