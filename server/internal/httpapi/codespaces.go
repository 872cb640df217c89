package httpapi

import (
	"crypto/rand"
	"net/http"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/codetext"
	"github.com/ticketd/ticketd/server/internal/auth"
)

func init() {
	definition := []string{"alphabet", "characters", "length", "scramble", "filter_words", "blocked_words", "reserved", "keep_keys"}
	register(
		route{method: "POST", path: "/v1/codespaces/{name}/codes", params: []string{"count"}, access: auth.Issue, key: keyRefused, handle: drawCodes},
		route{method: "POST", path: "/v1/codespaces/{name}/aliases", params: []string{"alias"}, access: auth.Issue, key: keyHonoured, handle: claimAlias},
		route{method: "GET", path: "/v1/codespaces/{name}/codes/{code}", access: auth.Issue, handle: lookUpCode},
		route{method: "POST", path: "/v1/codespaces/{name}/imports", params: []string{"column", "separator", "quotes", "from_urls", "skip_invalid"}, key: keyRefused, stream: true, handle: importCodes},
		route{method: "POST", path: "/v1/codespaces/{name}/freeze", handle: setFrozen(true)},
		route{method: "POST", path: "/v1/codespaces/{name}/resume", handle: setFrozen(false)},
		route{method: "PUT", path: "/v1/codespaces/{name}", params: definition, handle: putCodeSpace},
		route{method: "GET", path: "/v1/codespaces/{name}", access: auth.Read, handle: getCodeSpace},
		route{method: "DELETE", path: "/v1/codespaces/{name}", handle: retire(fsm.CodeSpaces)},
		route{method: "GET", path: "/v1/codespaces", params: pageParams, access: auth.Read, handle: listCodeSpaces},
	)
}

type codeSpaceView struct {
	Name         string   `json:"name"`
	Alphabet     string   `json:"alphabet,omitempty"`
	Characters   string   `json:"characters,omitempty"`
	Length       int64    `json:"length"`
	Scramble     bool     `json:"scramble"`
	FilterWords  bool     `json:"filter_words"`
	BlockedWords []string `json:"blocked_words"`
	Reserved     []string `json:"reserved"`
	KeepKeys     int64    `json:"keep_keys"`
	Frozen       bool     `json:"frozen"`
	Retired      bool     `json:"retired"`
	Capacity     uint64   `json:"capacity,string"`
	Used         uint64   `json:"used,string"`
	Remaining    uint64   `json:"remaining,string"`
	Aliases      uint64   `json:"aliases"`
	GuessOdds    float64  `json:"guess_odds"`
}

func viewCodeSpace(info fsm.CodeSpaceInfo) codeSpaceView {
	f := info.Format
	return codeSpaceView{
		Name: info.Name, Alphabet: f.Alphabet, Characters: f.Characters, Length: f.Length, Scramble: f.Scramble, FilterWords: f.FilterWords,
		BlockedWords: info.BlockedWords, Reserved: info.Reserved, KeepKeys: info.KeepKeys, Frozen: info.Frozen, Retired: info.Retired,
		Capacity: info.Capacity, Used: info.Used, Remaining: info.Capacity - info.Used, Aliases: info.Aliases, GuessOdds: info.GuessOdds(),
	}
}

func putCodeSpace(c *call) error {
	put := &fsm.PutCodeSpace{
		Name: c.name,
		Format: fsm.CodeFormat{
			Alphabet:    c.text("alphabet"),
			Characters:  c.text("characters"),
			Length:      c.integer("length", 7, 1, codetext.MaxLength),
			Scramble:    c.boolean("scramble", true),
			FilterWords: c.boolean("filter_words", true),
		},
		Reserved:        c.texts("reserved"),
		BlockedWords:    c.texts("blocked_words"),
		SetBlockedWords: c.given("blocked_words"),
		KeepKeys:        c.keepKeys(),
	}
	if !c.given("alphabet") && !c.given("characters") {
		put.Format.Alphabet = "base58"
	}
	rand.Read(put.Format.Key[:])
	do := c.changeGenerator
	if put.SetBlockedWords {
		do = c.changeEverywhere
	}
	if err := do(put); err != nil {
		return err
	}
	return reply(c, putStatus(put.Created), viewCodeSpace(put.Info))
}

func getCodeSpace(c *call) error {
	get := &fsm.GetCodeSpace{Name: c.name}
	if err := c.do(get); err != nil {
		return err
	}
	return reply(c, http.StatusOK, viewCodeSpace(get.Info))
}

func listCodeSpaces(c *call) error {
	list := &fsm.ListCodeSpaces{Page: c.page()}
	if err := c.do(list); err != nil {
		return err
	}
	return replyPage(c, fsm.CodeSpaces, list.Infos, list.NextPage, viewCodeSpace)
}

func setFrozen(frozen bool) func(*call) error {
	return func(c *call) error {
		freeze := &fsm.Freeze{Name: c.name, Frozen: frozen}
		if err := c.changeEverywhere(freeze); err != nil {
			return err
		}
		return reply(c, http.StatusOK, viewCodeSpace(freeze.Info))
	}
}

func drawCodes(c *call) error {
	count := c.count()
	if c.err != nil {
		return c.err
	}
	var one [1]string // the commonest request allocates no list
	codes, err := c.api.Codes.Draw(c.context(), c.name, int(count), one[:0])
	if err != nil {
		return err
	}
	return replyList(c, "codes", codes, appendText)
}

// checkAlias keeps a malformed alias, which may be a megabyte long, out of the log.
func (c *call) checkAlias(text string) {
	if !codetext.WellFormed(text) {
		c.invalid("%v, and %.80q is not", codetext.ErrAlias, text)
	}
}

func claimAlias(c *call) error {
	c.require("alias")
	claim := &fsm.ClaimAlias{Name: c.name, Key: c.key}
	// For an empty alias too, the error should state the whole rule.
	if p, ok := c.param("alias"); ok && p.scalar() != "" {
		claim.Alias = c.text("alias")
	}
	if c.checkAlias(claim.Alias); c.err != nil {
		return c.err
	}
	if err := c.api.Codes.Claim(c.context(), claim); err != nil {
		return err
	}
	if claim.Replayed {
		c.replayed()
	}
	if c.wantsText() {
		return c.write(http.StatusCreated, textType, []byte(claim.Canonical+"\n"))
	}
	return reply(c, http.StatusCreated, map[string]string{"alias": claim.Alias, "canonical": claim.Canonical})
}

func lookUpCode(c *call) error {
	lookUp := &fsm.LookUpCode{Name: c.name, Code: c.segment("{code}")}
	c.checkAlias(lookUp.Code)
	if err := c.do(lookUp); err != nil {
		return err
	}
	return reply(c, http.StatusOK, struct {
		Code      string `json:"code"`
		Canonical string `json:"canonical"`
		Used      bool   `json:"used"`
	}{lookUp.Code, lookUp.Canonical, lookUp.Used})
}
