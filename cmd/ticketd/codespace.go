package main

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"slices"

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
			&cli.IntFlag{Name: "max-length", Usage: "let codes grow up to `N` characters", DefaultText: "they do not grow"},
			&cli.Float64Flag{Name: "grow-at", Usage: "grow once this `SHARE` of a length is used", DefaultText: "0.5"},
			&cli.StringFlag{Name: "format", Usage: "write codes in a `PATTERN` such as 'SAVE-####-####', with a # for each character, the check character too"},
			&cli.BoolFlag{Name: "check", Usage: "add a character that catches typos"},
			&cli.BoolFlag{Name: "ignore-case", Usage: "read codes and aliases in either case"},
			&cli.BoolFlag{Name: "scramble", Usage: "spread codes over the whole space; turn off with --scramble=false", Value: true},
			&cli.BoolFlag{Name: "filter-words", Usage: "skip codes with an offensive word; turn off with --filter-words=false", Value: true},
			&cli.StringSliceFlag{Name: "blocked-words", Usage: "also skip codes with one of these `WORD,...`"},
			&cli.StringSliceFlag{Name: "reserved", Usage: "count these `ALIAS,...` as used from the start"},
			&cli.Int64Flag{Name: "keep-keys", Usage: "remember the newest `N` idempotency keys", DefaultText: "100000"},
			headroomFlag("codes"),
		},
		define:   defineCodeSpace,
		describe: (*client.Client).CodeSpace,
		page:     (*client.Client).ListCodeSpaces,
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
				Flags: remoteFlags(&cli.IntFlag{Name: "count", Usage: "draw `N` codes; over 10000 are printed as they come", Value: 1}),
			},
			&cli.Command{
				Name: "claim", ArgsUsage: "NAME ALIAS", Action: remote(codeSpaceClaim),
				Usage: "claim an alias for good, and print the form to store",
				Flags: remoteFlags(&cli.StringFlag{Name: "idempotency-key", Usage: "a repeat with this `KEY` succeeds too"}),
			},
			&cli.Command{
				Name: "check", ArgsUsage: "NAME CODE", Action: remote(codeSpaceCheck),
				Usage: "say whether a code or an alias is used, or has a typo",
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
	if share := c.Float64("grow-at"); c.IsSet("grow-at") && !(share > 0 && share <= 1) {
		return client.CodeSpace{}, invalidf("grow_at must be a share from 0.000001 to 1, such as 0.5 for a half, not %v", share)
	}
	headroom, err := headroom(c)
	if err != nil {
		return client.CodeSpace{}, err
	}
	return api.CreateCodeSpace(api.ctx, name, client.CodeSpaceConfig{
		Alphabet: c.String("alphabet"), Characters: c.String("characters"), Length: c.Int("length"),
		Scramble: optional(c, "scramble", c.Bool), FilterWords: optional(c, "filter-words", c.Bool),
		BlockedWords: words(c, "blocked-words"), Reserved: words(c, "reserved"), KeepKeys: c.Int64("keep-keys"), Headroom: headroom,
		Format: c.String("format"), Check: c.Bool("check"), IgnoreCase: c.Bool("ignore-case"), MaxLength: c.Int("max-length"), GrowAt: c.Float64("grow-at"),
	})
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
		switch {
		case status.Used:
			say(c, "%s is used", status.Canonical)
		case !status.Valid && hasCheck(c, api):
			say(c, "%s is free, and is not a valid code: look for a typo", status.Canonical)
		default:
			say(c, "%s is free", status.Canonical)
		}
	})
}

// hasCheck reports whether the space is known to have a check character. In any
// other, a text that is no code is more likely an alias than a typo.
func hasCheck(c *cli.Context, api *session) bool {
	space, err := api.CodeSpace(c.Context, c.Args().First())
	return err == nil && space.Check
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
	if s.MaxLength > s.Length {
		return fmt.Sprintf("%s now, %s once it has grown", oneIn(s.GuessOdds), oneIn(max(s.GrowAt, s.GuessOdds)))
	}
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

// currentLength allows for a node of an earlier release, which does not send it.
func currentLength(s client.CodeSpace) string { return fmt.Sprint(max(s.CurrentLength, s.Length)) }

func codeSpaceRow(s client.CodeSpace) []string {
	return []string{s.Name, codeSpaceState(s), cmp.Or(s.Alphabet, s.Characters), currentLength(s), fmt.Sprint(s.Used), fmt.Sprint(s.Capacity), oneIn(s.GuessOdds)}
}

// shapeDetails has rows only for what was chosen.
func shapeDetails(s client.CodeSpace) (rows [][]string) {
	if s.MaxLength > s.Length {
		rows = append(rows, []string{"Grows", fmt.Sprintf("from %d to %d, when %.6g%% of a length is used", s.Length, s.MaxLength, 100*s.GrowAt)})
	}
	if s.Format != "" {
		rows = append(rows, []string{"Format", s.Format})
	}
	if s.Check {
		rows = append(rows, []string{"Check character", "true"})
	}
	if s.IgnoreCase {
		rows = append(rows, []string{"Ignore case", "true"})
	}
	return rows
}

func codeSpaceDetails(s client.CodeSpace) [][]string {
	return slices.Concat([][]string{
		{"Name", s.Name},
		{"State", codeSpaceState(s)},
		{"Alphabet", cmp.Or(s.Alphabet, s.Characters)},
		{"Length", currentLength(s)},
	}, shapeDetails(s), [][]string{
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
	}, forecastDetails(s.SecondsLeft), horizonDetails(s.Headroom, s.Horizon))
}
