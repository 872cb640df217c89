package main

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"math"

	"github.com/urfave/cli/v2"

	"github.com/ticketd/ticketd/client"
	"github.com/ticketd/ticketd/id/alphabet"
	"github.com/ticketd/ticketd/id/ff1"
)

func codeSpaceCommand() *cli.Command {
	kind := generatorKind[client.CodeSpace]{
		noun:  "code space",
		route: "codespaces",
		definition: []cli.Flag{
			&cli.StringFlag{Name: "alphabet", Usage: "the `ALPHABET`: base58, base62, base36, crockford32 or digits", DefaultText: "base58"},
			&cli.StringFlag{Name: "characters", Usage: "in place of an alphabet, 2 to 64 `CHARACTERS` out of A-Za-z0-9_-"},
			&cli.IntFlag{Name: "length", Usage: "a code has `N` characters, 20 at most", DefaultText: "7"},
			&cli.BoolFlag{Name: "scramble", Usage: "spread codes over the whole space; turn off with --scramble=false", Value: true},
			&cli.BoolFlag{Name: "filter-words", Usage: "skip codes with an offensive word; turn off with --filter-words=false", Value: true},
			&cli.StringSliceFlag{Name: "blocked-words", Usage: "also skip codes with one of these `WORD,...`"},
			&cli.StringSliceFlag{Name: "reserved", Usage: "count these `ALIAS,...` as used from the start"},
			&cli.Int64Flag{Name: "keep-keys", Usage: "remember the newest `N` idempotency keys", DefaultText: "100000"},
			headroomFlag("codes"),
		},
		define:   defineCodeSpace,
		describe: (*client.Client).CodeSpace,
		all:      (*client.Client).CodeSpaces,
		page:     (*client.Client).CodeSpacePage,
		retire:   (*client.Client).DeleteCodeSpace,
		columns:  []string{"NAME", "STATE", "ALPHABET", "LENGTH", "USED", "CAPACITY", "GUESS ODDS"},
		row:      codeSpaceRow,
		details:  codeSpaceDetails,
	}
	return &cli.Command{
		Name:  "codespace",
		Usage: "short codes that cannot be guessed, and custom aliases",
		Subcommands: kind.commands(
			&cli.Command{
				Name: "next", ArgsUsage: "NAME", Action: remote(codeSpaceNext),
				Usage: "draw codes and print one a line",
				Flags: remoteFlags(countFlag("draw `N` codes")),
			},
			&cli.Command{
				Name: "claim", ArgsUsage: "NAME ALIAS", Action: remote(codeSpaceClaim),
				Usage: "claim an alias for good, and print the form to store",
				Flags: remoteFlags(&cli.StringFlag{Name: "idempotency-key", Usage: "a repeat with this `KEY` succeeds too"}),
			},
			&cli.Command{
				Name: "check", ArgsUsage: "NAME CODE", Action: remote(codeSpaceCheck),
				Usage: "say whether a code or an alias is used",
				Flags: remoteFlags(),
			},
			codeImportCommand(),
			&cli.Command{
				Name: "freeze", ArgsUsage: "NAME", Action: kind.switchAction((*client.Client).FreezeCodeSpace, "is frozen: it takes only imports and lookups until you resume it"),
				Usage: "take only imports and lookups",
				Flags: remoteFlags(),
			},
			&cli.Command{
				Name: "resume", ArgsUsage: "NAME", Action: kind.switchAction((*client.Client).ResumeCodeSpace, "issues codes and takes aliases"),
				Usage: "end a freeze, also the one after a restore",
				Flags: remoteFlags(),
			},
		),
	}
}

func defineCodeSpace(c *cli.Context, api *session, name string) (client.CodeSpace, error) {
	return api.CreateCodeSpace(api.ctx, name, client.CodeSpaceConfig{
		Alphabet: c.String("alphabet"), Characters: c.String("characters"), Length: c.Int("length"),
		Scramble: optional(c, "scramble", c.Bool), FilterWords: optional(c, "filter-words", c.Bool),
		BlockedWords: words(c, "blocked-words"), Reserved: words(c, "reserved"), KeepKeys: c.Int64("keep-keys"), Headroom: c.Int64("headroom"),
	})
}

func codeSpaceNext(c *cli.Context, api *session) error {
	codes, err := api.Codes(api.ctx, c.Args().First(), c.Int("count"))
	return api.print(err, func() { sayEach(c, codes) })
}

func codeSpaceClaim(c *cli.Context, api *session) error {
	// With no key, a second run would find the alias taken by the first.
	key := cmp.Or(c.String("idempotency-key"), rand.Text())
	canonical, err := api.ClaimAlias(api.ctx, c.Args().First(), client.AliasRequest{Alias: c.Args().Get(1), IdempotencyKey: key})
	if errors.Is(err, client.ErrOutcomeUnknown) {
		return adviseKey(err, key)
	}
	return api.print(err, func() { say(c, "%s", canonical) })
}

func codeSpaceCheck(c *cli.Context, api *session) error {
	status, err := api.LookUpCode(api.ctx, c.Args().First(), c.Args().Get(1))
	return api.print(err, func() {
		if status.Used {
			say(c, "%s is used", status.Canonical)
		} else {
			say(c, "%s is free", status.Canonical)
		}
	})
}

func codeSpaceState(s client.CodeSpace) string {
	switch {
	case s.Retired:
		return "retired"
	case s.Frozen:
		return "frozen"
	case s.Remaining == 0:
		return "exhausted"
	default:
		return "active"
	}
}

// oneIn spells a chance as people say it.
func oneIn(chance float64) string {
	switch {
	case chance == 0:
		return "0"
	case chance > 0.1:
		return fmt.Sprintf("1 in %.2g", 1/chance)
	case chance > 1e-15:
		return fmt.Sprintf("1 in %.0f", 1/chance)
	default:
		return fmt.Sprintf("1 in %.1e", 1/chance)
	}
}

// guessOdds adds what the odds will become, since those of a new space say nothing.
func guessOdds(s client.CodeSpace) string {
	texts := float64(s.Capacity)
	if s.Scramble && s.Capacity == 1<<63 {
		texts = allTexts(s)
	}
	text := oneIn(s.GuessOdds) + " now"
	for later := uint64(1e9); later >= 10; later /= 100 {
		if later > s.Used && later <= s.Capacity/10 {
			text += fmt.Sprintf(", %s at %d codes", oneIn(float64(later)/texts), later)
			break
		}
	}
	if !s.Scramble && s.Capacity >= ff1.MinDomain {
		text += "; far higher near a known code, without the scramble"
	}
	return text
}

// allTexts is the capacity without its ceiling of 2^63.
func allTexts(s client.CodeSpace) float64 {
	radix := len(s.Characters)
	if a, err := alphabet.Named(s.Alphabet); err == nil {
		radix = a.Radix()
	}
	return math.Pow(float64(radix), float64(s.Length))
}

func codeSpaceRow(s client.CodeSpace) []string {
	return []string{s.Name, codeSpaceState(s), cmp.Or(s.Alphabet, s.Characters), fmt.Sprint(s.Length), fmt.Sprint(s.Used), fmt.Sprint(s.Capacity), oneIn(s.GuessOdds)}
}

func codeSpaceDetails(s client.CodeSpace) [][]string {
	return append([][]string{
		{"Name", s.Name},
		{"State", codeSpaceState(s)},
		{"Alphabet", cmp.Or(s.Alphabet, s.Characters)},
		{"Length", fmt.Sprint(s.Length)},
		{"Scramble", fmt.Sprint(s.Scramble)},
		{"Filter words", fmt.Sprint(s.FilterWords)},
		{"Blocked words", listSome(s.BlockedWords)},
		{"Reserved", listSome(s.Reserved)},
		{"Keep keys", fmt.Sprint(s.KeepKeys)},
		{"Capacity", fmt.Sprint(s.Capacity)},
		{"Used", fmt.Sprintf("%d (%.1f%%)", s.Used, 100*float64(s.Used)/float64(s.Capacity))},
		{"Remaining", fmt.Sprint(s.Remaining)},
		{"Aliases", fmt.Sprint(s.Aliases)},
		{"Guess odds", guessOdds(s)},
	}, horizonDetails(s.Headroom, s.Horizon)...)
}
