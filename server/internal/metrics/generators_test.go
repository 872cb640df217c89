package metrics

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/ticketd/ticketd/fsm"
)

func TestAHundredThousandGeneratorsGiveFewSeriesAndHideNoTrouble(t *testing.T) {
	now := time.UnixMilli(1_000_000)
	var usages []fsm.Usage
	for i := range 50_000 {
		usages = append(usages,
			fsm.Usage{Kind: fsm.Sequences, Name: fmt.Sprint("s", i), Share: 0.1, Forecast: fsm.Forecast{Known: i%2 == 0, SecondsLeft: 1e6}},
			fsm.Usage{Kind: fsm.Snowflakes, Name: fmt.Sprint("f", i), ExpiresMS: 9_000_000, Workers: 8, FreeWorkers: 8})
	}
	usages = append(usages,
		fsm.Usage{Kind: fsm.Sequences, Name: "z-full", Share: 0.9},
		fsm.Usage{Kind: fsm.Sequences, Name: "z-fast", Share: 0.01, Forecast: fsm.Forecast{Known: true, SecondsLeft: 90}},
		fsm.Usage{Kind: fsm.Sequences, Name: "retired", Share: 1, Retired: true},
		fsm.Usage{Kind: fsm.Snowflakes, Name: "z-busy", ExpiresMS: 9_000_000, Workers: 8, FreeWorkers: 1},
		fsm.Usage{Kind: fsm.Snowflakes, Name: "z-no-workers", ExpiresMS: 1_002_000})
	set := New()
	visit := func(_ int64, read func(fsm.Usage)) {
		for _, u := range usages {
			read(u)
		}
	}
	set.Registry.MustRegister(&generators{visit: visit, now: func() time.Time { return now }})

	reply := httptest.NewRecorder()
	set.ServeHTTP(reply, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/metrics", nil))
	text := reply.Body.String()
	for want, count := range map[string]int{
		`ticketd_generators{kind="sequences"} 50002`:                             1,
		`ticketd_generator_used_ratio{kind="sequences",name="z-full"} 0.9`:       1,
		`ticketd_snowflake_free_workers{name="z-busy"} 1`:                        1,
		`ticketd_snowflake_time_left_seconds{name="z-no-workers"} 2`:             1,
		`ticketd_snowflake_free_workers{name="z-no-workers"}`:                    0,
		`ticketd_generator_time_left_seconds{kind="sequences",name="z-fast"} 90`: 1,
		`ticketd_generator_time_left_seconds{kind="sequences",name="z-full"}`:    0,
		`name="retired"`: 0,
		`name="`:         5 * maxNamed,
	} {
		if got := strings.Count(text, want); got != count {
			t.Errorf("%s occurs %d times, want %d", want, got, count)
		}
	}
}
