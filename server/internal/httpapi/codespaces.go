package httpapi

import (
	"math"
	"net/http"
	"strconv"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/codetext"
	"github.com/ticketd/ticketd/server/internal/service"
)

type codeSpaceView struct {
	Name          string   `json:"name"`
	Alphabet      string   `json:"alphabet,omitempty"`
	Characters    string   `json:"characters,omitempty"`
	Length        int64    `json:"length"`
	CurrentLength int64    `json:"current_length"`
	MaxLength     int64    `json:"max_length,omitempty"`
	GrowAt        float64  `json:"grow_at,omitempty"`
	Format        string   `json:"format,omitempty"`
	Check         bool     `json:"check"`
	IgnoreCase    bool     `json:"ignore_case"`
	Scramble      bool     `json:"scramble"`
	FilterWords   bool     `json:"filter_words"`
	BlockedWords  []string `json:"blocked_words"`
	Reserved      []string `json:"reserved"`
	KeepKeys      int64    `json:"keep_keys"`
	Frozen        bool     `json:"frozen"`
	Retired       bool     `json:"retired"`
	Capacity      uint64   `json:"capacity,string"`
	Used          uint64   `json:"used,string"`
	Remaining     uint64   `json:"remaining,string"`
	SecondsLeft   *float64 `json:"seconds_left,omitempty"`
	Aliases       uint64   `json:"aliases"`
	GuessOdds     float64  `json:"guess_odds"`
	Headroom      string   `json:"headroom,omitempty"`
	Horizon       *uint64  `json:"horizon,omitempty,string"` // how many codes lie within it
}

func viewCodeSpace(info fsm.CodeSpaceInfo) codeSpaceView {
	f := info.Format
	view := codeSpaceView{
		Name: info.Name, Alphabet: f.Alphabet, Characters: f.Characters, Length: f.Length, Scramble: f.Scramble, FilterWords: f.FilterWords,
		BlockedWords: info.BlockedWords, Reserved: info.Reserved, KeepKeys: info.KeepKeys, Frozen: info.Frozen, Retired: info.Retired,
		Capacity: info.Capacity, Used: info.Used, Remaining: info.Capacity - info.Used, Aliases: info.Aliases, GuessOdds: info.GuessOdds(),
		Headroom: viewHeadroom(info.HorizonInfo), Format: f.Pattern, Check: f.Check, IgnoreCase: f.IgnoreCase,
		CurrentLength: info.CurrentLength(), MaxLength: info.MaxLength, GrowAt: float64(info.GrowAt) / fsm.GrowAtScale,
		SecondsLeft: viewSecondsLeft(info.Forecast),
	}
	if info.Bounded {
		view.Horizon = &info.Horizon
	}
	return view
}

func putCodeSpace(c *call, admin service.Admin) error {
	return define(c, service.CodeSpaceConfig{
		Alphabet:     c.text("alphabet"),
		Characters:   c.text("characters"),
		Length:       c.positive("length", codetext.MaxLength),
		MaxLength:    c.positive("max_length", codetext.MaxLength),
		GrowAt:       c.growAt(),
		Format:       c.text("format"),
		Check:        c.flag("check"),
		IgnoreCase:   c.flag("ignore_case"),
		Scramble:     c.boolean("scramble"),
		FilterWords:  c.boolean("filter_words"),
		Reserved:     c.texts("reserved", service.MaxWords),
		BlockedWords: c.texts("blocked_words", service.MaxWords),
		KeepKeys:     c.positive("keep_keys", fsm.MaxKeepKeys),
		Headroom:     c.headroom(),
	}, admin.DefineCodeSpace, viewCodeSpace)
}

// growAt returns millionths, or 0 if the parameter is left out.
func (c *call) growAt() int64 {
	p, ok := c.param("grow_at")
	if !ok {
		return 0
	}
	share, err := strconv.ParseFloat(p.scalar(), 64)
	if inRange := share >= 1.0/fsm.GrowAtScale && share <= 1; err != nil || !inRange {
		c.invalid("grow_at must be a share from 0.000001 to 1, such as 0.5 for a half, not %.60q", p.scalar())
		return 0
	}
	return int64(math.Round(share * fsm.GrowAtScale))
}

func getCodeSpace(c *call, reader service.Reader) error {
	return show(c, viewCodeSpace)(reader.CodeSpace(c.context()))
}

func freezeCodeSpace(frozen bool) handler[service.Admin] {
	return setFrozen(service.Admin.SetFrozen, viewCodeSpace, frozen)
}

func drawCodes(c *call, issuer service.Issuer) error {
	count := c.count()
	if c.err != nil {
		return c.err
	}
	var one [1]string // the commonest request allocates no list
	codes, err := issuer.Codes(c.context(), int(count), one[:0])
	if err != nil {
		return err
	}
	return replyList(c, "codes", codes, appendText)
}

func claimAlias(c *call, issuer service.Issuer) error {
	c.require("alias")
	var alias string
	// For an empty alias too, the error should be the service's, which states the whole rule.
	if p, ok := c.param("alias"); ok && p.scalar() != "" {
		alias = c.text("alias")
	}
	if c.err != nil {
		return c.err
	}
	canonical, replayed, err := issuer.ClaimAlias(c.context(), alias, c.key)
	if err != nil {
		return err
	}
	if c.markReplayed(replayed); c.wantsText() {
		return c.write(http.StatusCreated, textType, []byte(canonical+"\n"))
	}
	return reply(c, http.StatusCreated, map[string]string{"alias": alias, "canonical": canonical})
}

func lookUpCode(c *call, issuer service.Issuer) error {
	status, err := issuer.LookUpCode(c.context(), c.segment("{code}"))
	if err != nil {
		return err
	}
	return reply(c, http.StatusOK, struct {
		Code      string `json:"code"`
		Canonical string `json:"canonical"`
		Used      bool   `json:"used"`
		Valid     *bool  `json:"valid,omitempty"`
	}{status.Code, status.Canonical, status.Used, status.Valid})
}
