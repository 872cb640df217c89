package snowflake

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const (
	// maxFieldBits keeps every field, and the IDs a second, exact as JSON numbers.
	maxFieldBits = 40
	maxTick      = time.Hour
	// endOfTimeMS is 9999-12-31, the last day that RFC 3339 can write.
	endOfTimeMS = 253402214400000
)

type preset struct{ fields, epoch, tick string }

var (
	defaults = preset{"time:41,worker:10,sequence:12", "2025-01-01", "1ms"}
	presets  = map[string]preset{
		"twitter":   {"time:41,datacenter:5,worker:5,sequence:12", "1288834974657", "1ms"},
		"discord":   {"time:42,worker:5,process:5,sequence:12", "1420070400000", "1ms"},
		"instagram": {"time:41,shard:13,sequence:10", "1314220021721", "1ms"},
		"sonyflake": {"time:39,sequence:8,worker:16", "1409529600000", "10ms"},
	}
	fieldName = regexp.MustCompile(`^[a-z][a-z0-9_]{0,31}$`)
)

// ParseLayout reads a layout as a user writes it.
//
// fields is a preset (twitter, discord, instagram or sonyflake) or a list of
// name:bits from the top. The list starts with time, has a sequence and takes
// at most 64 bits. epoch is RFC 3339, a date or Unix milliseconds. tick is a
// whole number of milliseconds, written like "10ms" or "1s".
//
// An empty argument takes the preset's value, or else the default:
// "time:41,worker:10,sequence:12", "2025-01-01" and "1ms".
func ParseLayout(fields, epoch, tick string) (*Layout, error) {
	fields = strings.ToLower(strings.TrimSpace(fields))
	base, ok := presets[fields]
	if !ok {
		base = defaults
		base.fields = cmp.Or(fields, defaults.fields)
	}
	l, err := parseFields(base.fields)
	if err != nil {
		return nil, err
	}
	l.epochMS, err = parseEpoch(cmp.Or(strings.TrimSpace(epoch), base.epoch))
	if err != nil {
		return nil, err
	}
	l.tickMS, err = parseTick(cmp.Or(strings.TrimSpace(tick), base.tick))
	if err != nil {
		return nil, err
	}
	usableBits := min(l.time.bits, 63-l.time.shift)
	l.ticks = min(int64(1)<<usableBits, (endOfTimeMS-l.epochMS)/l.tickMS)
	return l, nil
}

func parseFields(list string) (*Layout, error) {
	if !strings.Contains(list, ":") {
		return nil, fmt.Errorf("layout %.40q is neither a preset (twitter, discord, instagram, sonyflake) nor a list like %s", list, defaults.fields)
	}
	var (
		fields []field
		parts  []string
		total  int
		seen   = map[string]bool{}
	)
	for item := range strings.SplitSeq(list, ",") {
		f, err := parseField(item)
		if err != nil {
			return nil, err
		}
		if seen[f.name] {
			return nil, fmt.Errorf("layout has two fields named %s", f.name)
		}
		total += f.bits
		if total > 64 {
			return nil, fmt.Errorf("layout takes more than 64 bits: it reaches %d at field %s", total, f.name)
		}
		seen[f.name] = true
		fields = append(fields, f)
		parts = append(parts, fmt.Sprintf("%s:%d", f.name, f.bits))
	}
	if fields[0].name != Time {
		return nil, fmt.Errorf("layout must start with time, or its IDs would not sort by time; it starts with %s", fields[0].name)
	}
	if !seen[Sequence] {
		return nil, fmt.Errorf("layout needs a field named sequence, to count the IDs within a tick, as in %s", defaults.fields)
	}

	l := &Layout{spec: strings.Join(parts, ",")}
	for _, f := range fields {
		total -= f.bits
		f.shift = total
		switch f.name {
		case Time:
			l.time = f
		case Worker:
			l.worker = f
		case Sequence:
			l.sequence = f
		default:
			l.callers = append(l.callers, f)
		}
	}
	return l, nil
}

func parseField(item string) (field, error) {
	name, width, _ := strings.Cut(item, ":")
	name = strings.TrimSpace(name)
	bits, err := strconv.Atoi(strings.TrimSpace(width))
	if err != nil || !fieldName.MatchString(name) {
		return field{}, fmt.Errorf("layout has the field %.40q; write name:bits, as in shard:4, with a name of up to 32 letters, digits and underscores", item)
	}
	widest := maxFieldBits
	if name == Time {
		widest = 63
	}
	if bits < 1 || bits > widest {
		return field{}, fmt.Errorf("layout gives %s %d bits; it may have 1 to %d", name, bits, widest)
	}
	return field{name: name, bits: bits}, nil
}

func parseEpoch(text string) (int64, error) {
	ms, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		format := time.RFC3339
		if len(text) == len(time.DateOnly) {
			format = time.DateOnly
		}
		// RFC 3339 allows a space for the T, and lower case.
		at, err := time.Parse(format, strings.Replace(strings.ToUpper(text), " ", "T", 1))
		if err != nil {
			return 0, fmt.Errorf("epoch %.40q is not a date (2025-01-01), an RFC 3339 time (2025-01-01T00:00:00Z) or Unix milliseconds", text)
		}
		if at.Nanosecond()%int(time.Millisecond) != 0 {
			return 0, fmt.Errorf("epoch %.40q is finer than a millisecond", text)
		}
		ms = at.UnixMilli()
	}
	if ms < 0 || ms >= endOfTimeMS {
		return 0, fmt.Errorf("epoch %.40q is not between the years 1970 and 9999", text)
	}
	return ms, nil
}

func parseTick(text string) (int64, error) {
	tick, err := time.ParseDuration(text)
	if err != nil || tick < time.Millisecond || tick > maxTick || tick%time.Millisecond != 0 {
		return 0, fmt.Errorf("tick %.40q is not a whole number of milliseconds from 1ms to 1h, such as 10ms", text)
	}
	return tick.Milliseconds(), nil
}
