package pgfeed

import (
	"math"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/ticketd/ticketd/client"
)

func FuzzNamesAreValidAndDistinct(f *testing.F) {
	long := strings.Repeat("注", 21)
	for _, seed := range [][4]string{
		{"a.b", "c", "a", "b.c"}, {"_x", "y", "pg::_x", "y"}, {"é", "s", ":C3:A9", "s"},
		{long, long + "a", long, long + "b"}, {"A", "s", "a", "s"},
	} {
		f.Add(seed[0], seed[1], seed[2], seed[3])
	}
	valid := regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._:-]{0,127}$`)
	f.Fuzz(func(t *testing.T, schema, name, otherSchema, otherName string) {
		one, other := generatorName("", schema, name), generatorName("", otherSchema, otherName)
		if !valid.MatchString(one) || (one == other) != (schema == otherSchema && name == otherName) {
			t.Errorf("the names are %q and %q", one, other)
		}
	})
}

func FuzzAFormulaHasALimit(f *testing.F) {
	const call = "nextval('s'::regclass)"
	for _, seed := range []string{"lpad((" + call + ")::text, 0, '0'::text)", call + " * 0", call + " << 99999999999999999999"} {
		f.Add(seed, 10)
	}
	f.Fuzz(func(t *testing.T, expression string, modifier int) {
		if got := (formula{expression, "character varying", modifier}).largest(); got < 0 {
			t.Errorf("the limit is %d", got)
		}
	})
}

func FuzzARecordLeavesTheUsersCommentAsItWas(f *testing.F) {
	for _, seed := range []string{"", "plain", "two\nlines\n", "\n", "ticketd: {}", "ticketd: ["} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, comment string) {
		if existing, _ := parseComment(comment); existing != nil {
			t.Skip()
		}
		want := record{Name: "n", Owner: "o", First: 1, Last: math.MaxInt64}
		got, rest := parseComment(withRecord(withRecord(comment, &record{Name: "old", Owner: "o"}), &want))
		if got == nil || *got != want || rest != comment {
			t.Errorf("got %+v and %q", got, rest)
		}
	})
}

func TestABlockLastsForTheReserveAndIsASmallShareOfWhatIsLeft(t *testing.T) {
	for _, c := range []struct {
		name, column                   string
		used, seconds, increment, next int64
		want                           int64
	}{
		{"idle", "bigint", 0, 1, 1, 1, 8_640_000},
		{"idle, pooled", "bigint", 0, 1, 50, 1, 432_000_000},
		{"busy", "bigint", 40_000_000, 40_000, 1, 1, 86_400_000},
		{"after a bulk load", "bigint", 7_000_000, 7, 1, 1, 56_000_000},
		{"past max_block", "bigint", 8e9, 8000, 1, 1, maxBlock},
		{"idle integer", "integer", 0, 1, 1, 1, math.MaxInt32 / 1000},
		{"busy integer", "integer", 20_000_000, 20_000, 1, 1, math.MaxInt32 / 100},
		{"nearly full", "integer", 1000, 1, 1, math.MaxInt32 - 99, tightestBlock},
		{"full", "integer", 1000, 1, 1, math.MaxInt32 - 3, 0},
		{"past its column", "integer", 1000, 1, 1, math.MaxInt32 + 100, 0},
	} {
		s := &sequence{
			Type: "bigint", Columns: []column{{Type: c.column}}, Increment: c.increment, Cache: 1,
			view: &view{NowMS: 1000 * c.seconds}, record: &record{First: 1, From: 1}, position: 1 + c.used, located: true,
		}
		if got := s.blockSize(24*time.Hour, client.Sequence{Next: &c.next, Max: math.MaxInt64, MaxBlock: maxBlock}); got != c.want {
			t.Errorf("%s: got %d, want %d", c.name, got, c.want)
		}
	}
}

func TestOnlyARefusalByTheServerShowsThatAMoveWasNotCommitted(t *testing.T) {
	for _, c := range []struct{ severity, code, want string }{{"ERROR", "55P03", "55P03"}, {"FATAL", "57P01", ""}, {"ERROR", "08P01", ""}} {
		if got := errorCode(&pgconn.PgError{SeverityUnlocalized: c.severity, Code: c.code}); got != c.want {
			t.Errorf("%v: got %q", c, got)
		}
	}
}

func TestNoPasswordIsShown(t *testing.T) {
	for _, url := range []string{
		"postgres://app:hunter2@127.0.0.1/shop", "postgres://app:hun@ter2@127.0.0.1/shop", "postgres://app:12/hunter2@127.0.0.1/shop",
		"postgres://app:hunter2%@127.0.0.1/shop", "postgres://127.0.0.1/shop?password=hunter2&sslmode=nonsense", "postgres://app:hunter2",
		"host=127.0.0.1 password='hunter2", "host=127.0.0.1 password=hunter2", "app:hunter2@127.0.0.1/shop",
	} {
		var shown string
		if db, err := Open(url); err != nil {
			shown = err.Error()
		} else {
			shown = db.String()
		}
		if strings.Contains(shown, "ter2") {
			t.Errorf("%s is shown as %s", url, shown)
		}
	}
}
