package service

import (
	"encoding/hex"
	"encoding/json"
	"time"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/id/snowflake"
)

// A Setting is one parameter of a definition.
type Setting struct {
	Name  string `json:"name"`
	Value string `json:"value"` // As JSON text, so that large integers stay exact.
}

// A SettingChange is what would become of one setting. Its values are JSON text.
type SettingChange struct {
	Name string `json:"name"`
	From string `json:"from,omitempty"` // Absent if the generator or token is new.
	To   string `json:"to"`
}

// settings are all those of one definition, in the one form in which the state keeps them.
type settings []storedSetting

type storedSetting struct {
	Setting
	isDefault bool
}

type settingValue interface {
	string | int64 | float64 | bool | []string | map[string]int64
}

// setting describes a value, and what it would be if the definition had left it out.
func setting[V settingValue](name string, value, fallback V) storedSetting {
	text, _ := json.Marshal(value) // these types cannot fail
	fallbackText, _ := json.Marshal(fallback)
	isDefault := string(text) == string(fallbackText) || string(text) == "null" // a nil list or map
	if isDefault {
		text = fallbackText
	}
	return storedSetting{Setting{name, string(text)}, isDefault}
}

func (all settings) chosen() []Setting {
	chosen := []Setting{}
	for _, s := range all {
		if !s.isDefault {
			chosen = append(chosen, s.Setting)
		}
	}
	return chosen
}

// changesTo takes the settings of the same kind of definition.
func (all settings) changesTo(after settings) (changes []SettingChange) {
	for i, s := range all {
		if s.Value != after[i].Value {
			changes = append(changes, SettingChange{s.Name, s.Value, after[i].Value})
		}
	}
	return changes
}

func generatorSettings(put fsm.Command) settings {
	switch put := put.(type) {
	case *fsm.PutSequence:
		return sequenceSettings(put)
	case *fsm.PutCodeSpace:
		return codeSpaceSettings(put)
	case *fsm.PutSnowflake:
		return snowflakeSettings(put)
	}
	panic("a kind of generator has no settings")
}

func sequenceSettings(p *fsm.PutSequence) settings {
	return settings{
		setting("start", p.Start, 1),
		setting("step", p.Step, 1),
		setting("max", p.Max, fsm.DefaultMax(p.Format)),
		setting("max_block", p.MaxBlock, fsm.DefaultMaxBlock),
		setting("partitioned", p.Partitioned, false),
		setting("redis_prefix", p.RedisPrefix, ""),
		setting("format", p.Format, ""),
		setting("hidden_parts", p.HiddenParts, 0),
		setting("ledger", p.Ledger, false),
		setting("keep_keys", p.KeepKeys, fsm.DefaultKeepKeys),
		headroomSetting(p.Headroom),
	}
}

func headroomSetting(headroom int64) storedSetting {
	if headroom == 0 {
		return setting("headroom", "auto", "auto")
	}
	return setting("headroom", headroom, 0)
}

func codeSpaceSettings(p *fsm.PutCodeSpace) settings {
	f := p.Format
	usual := CodeSpaceDefinition{Characters: f.Characters}.command(p.Name).Format
	growAt := p.GrowAt
	if growAt == 0 {
		growAt = fsm.DefaultGrowAt
	}
	return settings{
		setting("alphabet", f.Alphabet, usual.Alphabet),
		setting("characters", f.Characters, ""),
		setting("length", f.Length, usual.Length),
		setting("max_length", p.MaxLength, 0),
		setting("grow_at", float64(growAt)/fsm.GrowAtScale, float64(fsm.DefaultGrowAt)/fsm.GrowAtScale),
		setting("format", f.Pattern, ""),
		setting("check", f.Check, false),
		setting("ignore_case", f.IgnoreCase, false),
		setting("scramble", f.Scramble, usual.Scramble),
		setting("filter_words", f.FilterWords, usual.FilterWords),
		setting("blocked_words", p.BlockedWords, []string{}),
		setting("reserved", p.Reserved, []string{}),
		setting("keep_keys", p.KeepKeys, fsm.DefaultKeepKeys),
		headroomSetting(p.Headroom),
	}
}

// snowflakeSettings spells a preset out, as the state does.
func snowflakeSettings(p *fsm.PutSnowflake) settings {
	d := p.Definition
	layout, _ := d.Layout()                       // the state holds only valid ones
	usual, _ := snowflake.ParseLayout("", "", "") // and so is the default
	return settings{
		setting("layout", d.Bits, usual.String()),
		setting("epoch", timeText(d.EpochMS), timeText(usual.Epoch().UnixMilli())),
		setting("tick", durationText(d.TickMS), durationText(usual.Tick().Milliseconds())),
		setting("max_ttl", durationText(d.MaxTTLMS), durationText(defaultMaxTTL.Milliseconds())),
		setting("workers", p.Workers.String(), fsm.WorkerRange{Count: layout.Size(snowflake.Worker)}.String()),
		setting("fields", d.Fixed, map[string]int64{}),
	}
}

// tokenSettings shows hashes only if they were given. A secret that a node has made belongs to one cluster.
func tokenSettings(token fsm.Token) settings {
	expires := "never"
	if token.ExpiresMS != 0 {
		expires = timeText(token.ExpiresMS)
	}
	var hashes []string
	if token.Declared {
		hashes = viewAll(token.Hashes(), func(hash fsm.TokenHash) string { return hex.EncodeToString(hash[:]) })
	}
	return settings{
		setting("role", string(token.Role), ""),
		setting("prefix", token.Prefix, ""),
		setting("ids_per_hour", token.IDsPerHour, 0),
		setting("expires", expires, "never"),
		setting("sha256", hashes, []string{}),
	}
}

func timeText(ms int64) string { return time.UnixMilli(ms).UTC().Format(time.RFC3339Nano) }
